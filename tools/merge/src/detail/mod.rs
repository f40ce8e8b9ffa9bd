//! The third pass: single calls, in batches that advance through time on all processes together.
//!
//! In each batch the processes are translated in parallel, and then their halves of messages and collectives are
//! matched in parallel shards. What is still unmatched waits for the next batch, up to a bound.

mod collectives;
mod coverage;
mod messages;
mod translate;
mod waits;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::Draft;
use perfmpi_format::reader::Frame;
use rayon::prelude::*;

use self::collectives::{CollectiveMatcher, Participation};
use self::messages::{Half, MessageMatcher};
use self::translate::{DetailTables, Translator};
use self::waits::Waits;
use crate::counters::Counted;
use crate::job::{Job, Process};

/// Decompressed bytes in a batch: about half a million calls.
const BATCH_BYTES: u64 = 8 << 20;

/// Fixed, so that the dataset does not depend on the number of cores.
const SHARDS: usize = 8;

pub struct Detailed {
    /// By process.
    pub damaged_bytes: Vec<u64>,
    /// Messages whose two ends had the same ticket, but not the same size or a possible order.
    pub doubtful_messages: u64,
}

/// What some processes hand to the matchers, by shard.
#[derive(Default)]
pub struct Outbox {
    messages: [Vec<Half>; SHARDS],
    collectives: [Vec<Participation>; SHARDS],
}

pub struct Batch {
    /// By index of the process, and then in the order of its file.
    pub frames: Vec<(usize, Frame)>,
    /// No event of a later batch starts before this.
    horizon_ns: i64,
}

pub fn plan_batches(processes: &[Process]) -> Vec<Batch> {
    let mut frames = Vec::new();
    for (at, process) in processes.iter().enumerate() {
        let mut latest = i64::MIN;
        frames.extend(process.detail_frames.iter().map(|frame| {
            latest = latest.max(process.clock.at(frame.header.end_ns));
            (latest, at, *frame)
        }));
    }
    frames.sort_by_key(|&(end_ns, at, frame)| (end_ns, at, frame.offset));
    let (mut batches, mut horizon_ns) = (Vec::new(), i64::MAX);
    loop {
        let (mut batch, mut bytes) = (Batch { frames: Vec::new(), horizon_ns }, 0);
        while let Some((_, at, frame)) = frames.pop_if(|_| bytes < BATCH_BYTES) {
            bytes += u64::from(frame.header.raw_len);
            horizon_ns = horizon_ns.min(processes[at].clock.at(frame.header.start_ns));
            batch.frames.push((at, frame));
        }
        batch.frames.sort_by_key(|&(at, frame)| (at, frame.offset));
        batches.push(batch);
        if frames.is_empty() {
            return batches.into_iter().rev().collect();
        }
    }
}

pub fn write_all(job: &Job, counted: &[Counted], draft: &Draft, progress: &ProgressBar) -> Result<Detailed> {
    let mut translators: Vec<Translator> = job.processes.iter().map(Translator::new).collect();
    let mut shards: [(MessageMatcher, CollectiveMatcher); SHARDS] = Default::default();
    let mut waits = Waits::new(draft);
    let group_size = translators.len().div_ceil(SHARDS);

    for (number, batch) in plan_batches(&job.processes).iter().enumerate() {
        let is_last = batch.horizon_ns == i64::MAX;
        let translate = |(group, translators): (usize, &mut [Translator])| {
            let (mut tables, mut outbox) = (DetailTables::new(draft, number * SHARDS + group), Outbox::default());
            for (at, translator) in (group * group_size..).zip(translators) {
                let first = batch.frames.partition_point(|&(process, _)| process < at);
                let frames: Vec<Frame> =
                    batch.frames[first..].iter().take_while(|entry| entry.0 == at).map(|entry| entry.1).collect();
                translator.translate(&frames, &mut tables, &mut outbox)?;
                if is_last {
                    translator.finish(&counted[at], &mut tables)?;
                }
                progress.inc(frames.iter().map(|frame| frame.header.frame_len()).sum());
            }
            tables.finish().map(|()| outbox)
        };
        let outboxes = translators.par_chunks_mut(group_size).enumerate().map(translate).collect::<Result<Vec<_>>>()?;

        let is_whole = |process: u32| job.find(process).is_some_and(|at| translators[at].is_whole());
        let match_shard = |(shard, (messages, collectives)): (usize, &mut (MessageMatcher, CollectiveMatcher))| {
            let (part, mut delays) = (number * SHARDS + shard, Vec::new());
            let halves = outboxes.iter().flat_map(|outbox| &outbox.messages[shard]);
            draft.write(part, messages.absorb(halves, batch.horizon_ns, &is_whole, &mut delays))?;
            let participations = outboxes.iter().flat_map(|outbox| &outbox.collectives[shard]);
            draft.write(
                part,
                collectives.absorb(participations, batch.horizon_ns, &job.members_in_world, &mut delays),
            )?;
            Ok(delays)
        };
        let delays = shards.par_iter_mut().enumerate().map(match_shard).collect::<Result<Vec<_>>>()?;
        waits.absorb(delays.into_iter().flatten(), batch.horizon_ns)?;
    }
    waits.finish()?;
    Ok(Detailed {
        damaged_bytes: translators.iter().map(|translator| translator.damaged_bytes).collect(),
        doubtful_messages: shards.iter().map(|(messages, _)| messages.doubtful).sum(),
    })
}

/// When more than `limit` entries are open, the time before which they are given up on. After the last batch, all are.
fn give_up_before(times: impl ExactSizeIterator<Item = i64>, limit: usize, horizon_ns: i64) -> Option<i64> {
    if horizon_ns == i64::MAX {
        return Some(horizon_ns);
    }
    (times.len() > limit).then(|| {
        let mut times: Vec<i64> = times.collect();
        let excess = times.len() - limit / 2;
        horizon_ns.min(*times.select_nth_unstable(excess - 1).1)
    })
}
