//! Cuts the job's detail into batches that advance through time on all processes together.

use perfmpi_format::detail::target_payload;

use super::index::Run;
use crate::job::Process;

/// Decompressed bytes in a batch, at least: about 50,000 calls, which stay in the processor's cache.
const LEAST_BATCH_BYTES: u64 = 400_000;

/// A round is a run of every process. About that much is open at any time, and each batch looks through it.
const MOST_BATCHES_PER_ROUND: u64 = 8;

/// One call or region that lasts for hours must not keep everything since its start open. So the horizon is at most
/// this far behind, or three rounds.
const MOST_LAG_BYTES: u64 = 24 << 20;

pub struct Batch {
    /// Indices of processes, in order, each with its runs.
    pub runs: Vec<(usize, Vec<Run>)>,
    /// No event of a later batch starts before this, unless it is very long.
    pub horizon_ns: i64,
}

pub fn plan(processes: &[Process]) -> Vec<Batch> {
    let mut runs = Vec::new();
    for (at, Process { clock, detail, .. }) in processes.iter().enumerate() {
        let mut reached_ns = i64::MIN;
        runs.extend(detail.runs.iter().map(|run| {
            reached_ns = reached_ns.max(clock.at(run.first_end_ns));
            (reached_ns, at, run)
        }));
    }
    runs.sort_by_key(|&(reached_ns, at, _)| (reached_ns, at));

    let round_bytes: usize = processes.iter().map(|process| target_payload(process.world.size)).sum();
    let batch_bytes = LEAST_BATCH_BYTES.max(round_bytes as u64 / MOST_BATCHES_PER_ROUND);

    // From the last to the first.
    let (mut batches, mut horizon_ns) = (Vec::new(), i64::MAX);
    while batches.is_empty() || !runs.is_empty() {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while let Some(entry) = runs.pop_if(|_| bytes < batch_bytes) {
            bytes += entry.2.raw_bytes;
            taken.push(entry);
        }
        let reached_ns = taken.last().map_or(i64::MIN, |&(reached_ns, ..)| reached_ns);
        taken.reverse();
        taken.sort_by_key(|&(_, at, _)| at);
        let by_process = taken.chunk_by(|a, b| a.1 == b.1).map(|own| (own[0].1, own.iter().map(|it| *it.2).collect()));
        batches.push((reached_ns, Batch { runs: by_process.collect(), horizon_ns }));
        horizon_ns = taken.iter().map(|&(_, at, run)| processes[at].clock.at(run.start_ns)).fold(horizon_ns, i64::min);
    }
    let lag = (MOST_LAG_BYTES.max(3 * round_bytes as u64) / batch_bytes) as usize;
    for at in 0..batches.len().saturating_sub(lag) {
        batches[at].1.horizon_ns = batches[at].1.horizon_ns.max(batches[at + lag].0);
    }
    batches.into_iter().rev().map(|(_, batch)| batch).collect()
}
