//! Finds constraints among the single calls. Of every message between hosts that was kept at both ends, the send began
//! before the receive ended.

use anyhow::Result;
use perfmpi_format::detail::{Role, UNNUMBERED};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::collectives::{self, CollectiveCall, CollectiveCalls, SyncSamples};
use super::constraints::{Constraints, LocalTime};
use crate::batches::{self, Batch};
use crate::detail_index::FrameRun;
use crate::job::Process;
use crate::workers::Workers;

/// Ends of messages that wait for their other end. Two such generations are kept.
const MAX_OPEN: usize = 300_000;

/// The detail is gone through in chunks of about this size, decompressed, so that tasks can share them.
const CHUNK_BYTES: u64 = 200_000_000;
const MAX_CHUNKS: u64 = 256;

/// Collectives give constraints too, and samples for an estimate.
pub fn read(processes: &[Process], workers: &Workers) -> Result<(Constraints, SyncSamples)> {
    let batches = batches::plan(processes);
    let chunks = batches::total_bytes(processes).div_ceil(CHUNK_BYTES).clamp(1, MAX_CHUNKS) as usize;
    let first_batch = |chunk: usize| chunk * batches.len() / chunks;
    // Each begins early, for the messages that are under way at its edge.
    let overlap = first_batch(1) / 8;
    let read_chunk =
        |chunk| read_batches(processes, &batches[first_batch(chunk).saturating_sub(overlap)..first_batch(chunk + 1)]);
    let mut constraints = Constraints::default();
    let mut samples = SyncSamples::new();
    for (own_constraints, own_samples) in workers.map(chunks, read_chunk)? {
        constraints.append(own_constraints);
        for (segment, pairs) in own_samples {
            samples.entry(segment).or_insert(pairs);
        }
    }
    Ok((constraints, samples))
}

fn read_batches(processes: &[Process], batches: &[Batch]) -> Result<(Constraints, SyncSamples)> {
    let mut constraints = Constraints::default();
    let mut samples = SyncSamples::new();
    let mut young = FxHashMap::default();
    let mut old = FxHashMap::default();
    for batch in batches {
        let read = |(at, runs): &(usize, Vec<FrameRun>)| ends_in(processes, &processes[*at], runs);
        let ends = batch.runs.par_iter().map(read).collect::<Result<Vec<_>>>()?;
        let (ends, calls): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
        collectives::compare(calls.concat(), &mut constraints, &mut samples);
        for End { message, is_send, at } in ends.into_iter().flatten() {
            let other_end = (message, !is_send);
            match young.remove(&other_end).or_else(|| old.remove(&other_end)) {
                Some(other) if is_send => constraints.add(at, other),
                Some(other) => constraints.add(other, at),
                None => _ = young.insert((message, is_send), at),
            }
        }
        if young.len() > MAX_OPEN {
            old = std::mem::take(&mut young);
        }
    }
    Ok((constraints, samples))
}

struct End {
    /// Sender, receiver, communicator, tag, sequence number and size.
    message: (u32, u32, u32, i32, u64, u64),
    is_send: bool,
    at: LocalTime,
}

fn ends_in(processes: &[Process], process: &Process, runs: &[FrameRun]) -> Result<(Vec<End>, Vec<CollectiveCall>)> {
    let Process { id: me, clock, detail, file, ids, world, .. } = process;
    let is_elsewhere = |peer: &u32| {
        processes.binary_search_by_key(peer, |it| it.id).is_ok_and(|at| processes[at].clock.number != clock.number)
    };
    let mut ends = Vec::new();
    let mut calls = CollectiveCalls::default();
    detail.read(file, runs, |event, parts| {
        ends.extend(parts.iter().filter(|part| part.number != UNNUMBERED).filter_map(|part| {
            if matches!(part.role, Role::Collective | Role::CollectiveBegun | Role::CollectiveDone) {
                calls.see(process, event, part);
                return None;
            }
            let peer = world.process(part.peer).filter(is_elsewhere)?;
            let (is_send, (src, dst), at_ns) = match part.role {
                Role::Sent | Role::SendBegun => (true, (*me, peer), event.start_ns),
                Role::Received | Role::ReceivedWildcard => (false, (peer, *me), event.end_ns),
                _ => return None,
            };
            let message = (src, dst, ids.communicator(part.communicator)?, part.tag, part.number, part.bytes);
            Some(End { message, is_send, at: (clock.number, at_ns) })
        }));
        Ok(())
    })?;
    Ok((ends, calls.ended))
}
