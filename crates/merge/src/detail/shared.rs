//! The third pass over several tasks. Each group, then each shard, and then the waits go through all the batches,
//! and so meet the same things in the same order as in one process.

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use super::outbox::Share;
use super::pass::{DetailSummary, Pass};
use super::spill::{Lane, Spill, Spilled};
use crate::matching::waits::{Delay, Waits};
use crate::workers::Workers;

#[derive(Serialize, Deserialize)]
struct GroupResult {
    /// A lane for each shard.
    outboxes: Spilled,
    /// By process: in how many batches it had missed no message.
    whole_batches: Vec<usize>,
    damaged_bytes: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct ShardResult {
    /// In one lane.
    delays: Spilled,
    doubtful_messages: u64,
}

pub fn run(pass: &Pass, workers: &Workers, folder: &Path, progress: &ProgressBar) -> Result<DetailSummary> {
    progress.set_length(3);
    let groups = workers.map(pass.groups(), |number| translate_group(pass, number, folder))?;
    progress.inc(1);
    let shards = workers.map(pass.width, |number| match_shard(pass, number, &groups, folder))?;
    progress.inc(1);
    if workers.is_first() {
        write_waits(pass, &shards)?;
    }
    Ok(DetailSummary {
        damaged_bytes: groups.into_iter().flat_map(|group| group.damaged_bytes).collect(),
        doubtful_messages: shards.iter().map(|shard| shard.doubtful_messages).sum(),
    })
}

fn translate_group(pass: &Pass, number: usize, folder: &Path) -> Result<GroupResult> {
    let mut group = pass.group(number);
    let mut spill = Spill::new(folder.join(format!("group-{number}")), pass.width)?;
    let mut whole_batches = vec![0; group.translators.len()];
    for (at, batch) in pass.batches.iter().enumerate() {
        group.translate(batch)?;
        for (shard, share) in group.outbox.shares.iter().enumerate() {
            if !share.is_empty() {
                spill.push(shard, at, share)?;
            }
        }
        for (count, translator) in whole_batches.iter_mut().zip(&group.translators) {
            *count += usize::from(translator.is_whole());
        }
    }
    Ok(GroupResult { outboxes: spill.finish()?, whole_batches, damaged_bytes: group.finish(pass.counters)? })
}

fn match_shard(pass: &Pass, number: usize, groups: &[GroupResult], folder: &Path) -> Result<ShardResult> {
    let whole_batches: Vec<usize> = groups.iter().flat_map(|group| &group.whole_batches).copied().collect();
    let mut shard = pass.shard(number);
    let mut spill = Spill::new(folder.join(format!("shard-{number}")), 1)?;
    let mut lanes: Vec<Lane<Share>> = groups.iter().map(|group| Lane::new(&group.outboxes, number)).collect();
    for (at, batch) in pass.batches.iter().enumerate() {
        let shares = lanes.iter_mut().map(|lane| lane.take(at)).collect::<Result<Vec<_>>>()?;
        let delays = shard.absorb(pass.job, shares.iter(), batch.horizon_ns, |place| at < whole_batches[place])?;
        spill.push(0, at, &delays)?;
    }
    Ok(ShardResult { delays: spill.finish()?, doubtful_messages: shard.finish()? })
}

fn write_waits(pass: &Pass, shards: &[ShardResult]) -> Result<()> {
    let mut lanes: Vec<Lane<Vec<Delay>>> = shards.iter().map(|shard| Lane::new(&shard.delays, 0)).collect();
    let mut waits = Waits::new(pass.draft);
    for (at, batch) in pass.batches.iter().enumerate() {
        let delays = lanes.iter_mut().map(|lane| lane.take(at)).collect::<Result<_>>()?;
        waits.absorb(delays, batch.horizon_ns)?;
    }
    waits.finish()
}
