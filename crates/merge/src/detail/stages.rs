//! The third pass over several tasks. Each group, then each shard, and then the waits go through all the batches,
//! and so meet the same things in the same order as in one process.

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;

use super::collectives::Participation;
use super::messages::Half;
use super::spill::{Lane, Spill};
use super::waits::{Delay, Waits};
use super::{Detailed, Pass};
use crate::crew::Crew;

pub fn run(pass: &Pass, crew: &Crew, folder: &Path, progress: &ProgressBar) -> Result<Detailed> {
    let batches = || pass.batches.iter().enumerate();
    progress.set_length(3);
    let groups = crew.map(pass.groups(), |number| {
        let (mut group, mut spill) =
            (pass.group(number), Spill::new(folder.join(format!("group-{number}")), pass.width)?);
        // By process: in how many batches it had missed no message.
        let mut whole_for = vec![0; group.translators.len()];
        for (at, batch) in batches() {
            group.translate(batch)?;
            let shares = group.outbox.messages.iter().zip(&group.outbox.collectives).enumerate();
            for (shard, share) in shares.filter(|(_, share)| !share.0.is_empty() || !share.1.is_empty()) {
                spill.push(shard, at, &share)?;
            }
            whole_for.iter_mut().zip(&group.translators).for_each(|(count, it)| *count += usize::from(it.is_whole()));
        }
        Ok((spill.finish()?, whole_for, group.finish(pass.counted)?))
    })?;
    let whole_for: Vec<usize> = groups.iter().flat_map(|group| group.1.iter().copied()).collect();
    progress.inc(1);

    let shards = crew.map(pass.width, |number| {
        let (mut shard, mut spill) = (pass.shard(number), Spill::new(folder.join(format!("shard-{number}")), 1)?);
        let mut lanes: Vec<Lane<(Vec<Half>, Vec<Participation>)>> =
            groups.iter().map(|it| Lane::new(&it.0, number)).collect();
        for (at, batch) in batches() {
            let shares = lanes.iter_mut().map(|lane| lane.take(at)).collect::<Result<Vec<_>>>()?;
            let shares = shares.iter().map(|(halves, calls)| (halves, calls));
            spill.push(0, at, &shard.absorb(pass.job, shares, batch.horizon_ns, |place| at < whole_for[place])?)?;
        }
        Ok((spill.finish()?, shard.finish()?))
    })?;
    progress.inc(1);

    if crew.leads() {
        let mut lanes: Vec<Lane<Vec<Delay>>> = shards.iter().map(|it| Lane::new(&it.0, 0)).collect();
        let mut waits = Waits::new(pass.draft);
        for (at, batch) in batches() {
            waits.absorb(lanes.iter_mut().map(|lane| lane.take(at)).collect::<Result<_>>()?, batch.horizon_ns)?;
        }
        waits.finish()?;
    }
    let damaged_bytes = groups.into_iter().flat_map(|group| group.2).collect();
    Ok(Detailed { damaged_bytes, doubtful_messages: shards.iter().map(|shard| shard.1).sum() })
}
