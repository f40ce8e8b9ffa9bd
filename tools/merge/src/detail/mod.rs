//! The third pass: single calls, in batches that advance through time on all processes together.
//!
//! In each batch the processes are translated in parallel, and then their halves of messages and collectives are
//! matched in parallel shards. What is still unmatched waits for the next batch, up to a bound.

pub mod batches;
pub mod choice;
pub mod collectives;
mod coverage;
mod held;
pub mod index;
mod messages;
mod translate;
pub mod waits;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, TableWriter, tables};
use rayon::prelude::*;

use self::batches::Batch;
use self::collectives::{CollectiveMatcher, Participation};
use self::messages::{Channel, Half, MessageMatcher, Received};
use self::translate::{DetailTables, Translator};
use self::waits::Waits;
use crate::counters::{Counted, table_set};
use crate::job::Job;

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
    /// Those of one process, until they are in order.
    receives: Vec<(Channel, u64, Received)>,
}

/// Some of the processes, and the tables that they write to.
struct Group<'a> {
    first: usize,
    translators: Vec<Translator<'a>>,
    tables: DetailTables,
    outbox: Outbox,
}

impl Group<'_> {
    fn translate(&mut self, batch: &Batch) -> Result<()> {
        self.outbox.messages.iter_mut().for_each(Vec::clear);
        self.outbox.collectives.iter_mut().for_each(Vec::clear);
        let own = self.first..self.first + self.translators.len();
        for (at, runs) in batch.runs.iter().filter(|(at, _)| own.contains(at)) {
            self.translators[at - self.first].translate(runs, &mut self.tables, &mut self.outbox)?;
        }
        Ok(())
    }

    fn finish(mut self, counted: &[Counted]) -> Result<Vec<u64>> {
        let mut own = self.translators.iter_mut().zip(&counted[self.first..]);
        own.try_for_each(|(translator, counted)| translator.finish(counted, &mut self.tables))?;
        self.tables.finish()?;
        Ok(self.translators.iter().map(|translator| translator.damaged_bytes).collect())
    }
}

/// The messages and collectives that hash to one number.
struct Shard {
    messages: MessageMatcher,
    collectives: CollectiveMatcher,
    tables: MatchedTables,
}

table_set!(MatchedTables { messages: Message, collectives: Collective });

pub fn write_all(job: &Job, counted: &[Counted], draft: &Draft, progress: &ProgressBar) -> Result<Detailed> {
    let group_size = job.processes.len().div_ceil(SHARDS);
    let groups = job.processes.chunks(group_size).enumerate().map(|(number, processes)| Group {
        first: number * group_size,
        translators: processes.iter().map(Translator::new).collect(),
        tables: DetailTables::new(draft, number),
        outbox: Outbox::default(),
    });
    let mut groups: Vec<Group> = groups.collect();
    let mut shards: [Shard; SHARDS] = std::array::from_fn(|number| Shard {
        messages: MessageMatcher::default(),
        collectives: CollectiveMatcher::default(),
        tables: MatchedTables::new(draft, number),
    });
    let (mut waits, mut delays, mut horizon_ns) = (Waits::new(draft), Vec::new(), i64::MIN);

    let batches = batches::plan(&job.processes);
    progress.set_length(batches.len() as u64);
    for batch in progress.wrap_iter(batches.into_iter()) {
        let (translated, waited) = rayon::join(
            || groups.par_iter_mut().try_for_each(|group| group.translate(&batch)),
            || waits.absorb(std::mem::take(&mut delays), horizon_ns),
        );
        translated.and(waited)?;
        horizon_ns = batch.horizon_ns;

        let translators: Vec<&[Translator]> = groups.iter().map(|group| &group.translators[..]).collect();
        let outboxes: Vec<&Outbox> = groups.iter().map(|group| &group.outbox).collect();
        let is_whole =
            |process| job.find(process).is_some_and(|at| translators[at / group_size][at % group_size].is_whole());
        let match_shard = |(number, Shard { messages, collectives, tables }): (usize, &mut Shard)| {
            let (halves, mut delays) = (outboxes.iter().flat_map(|outbox| &outbox.messages[number]), Vec::new());
            messages
                .absorb(halves, horizon_ns, &is_whole, &mut delays)
                .try_for_each(|row| tables.messages.push(row))?;
            let calls = outboxes.iter().flat_map(|outbox| &outbox.collectives[number]);
            let settled = collectives.absorb(calls, horizon_ns, &job.members_in_world, &mut delays);
            settled.into_iter().try_for_each(|row| tables.collectives.push(row)).map(|()| delays)
        };
        delays = shards.par_iter_mut().enumerate().map(match_shard).collect::<Result<Vec<_>>>()?;
    }
    waits.absorb(delays, horizon_ns)?;
    waits.finish()?;
    let doubtful_messages = shards.iter().map(|shard| shard.messages.settled.doubtful).sum();
    shards.into_par_iter().try_for_each(|shard| shard.tables.finish())?;
    let damaged_bytes = groups.into_par_iter().map(|group| group.finish(counted)).collect::<Result<Vec<_>>>()?;
    Ok(Detailed { damaged_bytes: damaged_bytes.concat(), doubtful_messages })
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
