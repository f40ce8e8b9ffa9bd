//! What must have happened before what, on two different clocks.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_format::detail::{Role, UNNUMBERED};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::collectives::{self, Attendance, Attendances, Samples};
use super::{Clock, STRETCH_BITS};
use crate::crew::Crew;
use crate::detail::batches::{self, Batch};
use crate::detail::index::Run;
use crate::job::Process;

/// Ends of messages that wait for their other end. Two such generations are kept.
const MAX_OPEN: usize = 300_000;

/// The detail is gone through in segments of about this size, decompressed, so that tasks can share them.
const SEGMENT_BYTES: u64 = 200_000_000;
const MOST_SEGMENTS: u64 = 256;

/// A clock's number, and a time on it.
pub type Reading = (usize, u64);

#[derive(Clone, Copy)]
pub struct Order {
    pub before: Reading,
    pub after: Reading,
}

impl Order {
    /// Negative if the clocks have the two the wrong way round.
    pub fn slack_ns(&self, clocks: &[Clock]) -> i64 {
        clocks[self.after.0].at(self.after.1).wrapping_sub(clocks[self.before.0].at(self.before.1))
    }
}

/// The times of orders, by the clock and stretch of either end. Clocks are linear within a stretch, so whatever
/// satisfies the lower convex hull of a cell satisfies all of it, and no more need be kept.
#[derive(Default, Serialize, Deserialize)]
pub struct Orders(BTreeMap<[Reading; 2], Vec<(u64, u64)>>);

impl Orders {
    pub fn add(&mut self, before: Reading, after: Reading) {
        let times = self.0.entry([before, after].map(|(clock, ns)| (clock, ns >> STRETCH_BITS))).or_default();
        if times.len() == times.capacity() && times.len() >= 16 {
            keep_lower_hull(times);
            times.reserve(times.len());
        }
        times.push((before.1, after.1));
    }

    pub fn into_tightest(self) -> Vec<Order> {
        let of_cell = |([(from, _), (to, _)], mut times): ([Reading; 2], Vec<(u64, u64)>)| {
            keep_lower_hull(&mut times);
            times.into_iter().map(move |(before, after)| Order { before: (from, before), after: (to, after) })
        };
        self.0.into_iter().flat_map(of_cell).collect()
    }

    /// Of every message between hosts that was kept at both ends, the send began before the receive ended.
    /// Collectives give orders too, and samples for a guess.
    pub fn of_detail(processes: &[Process], crew: &Crew) -> Result<(Self, Samples)> {
        let batches = batches::plan(processes);
        let segments = batches::total_bytes(processes).div_ceil(SEGMENT_BYTES).clamp(1, MOST_SEGMENTS) as usize;
        let edge = |segment: usize| segment * batches.len() / segments;
        // Each begins early, for the messages that are under way at its edge.
        let of_segment =
            |at: usize| Self::of_batches(processes, &batches[edge(at).saturating_sub(edge(1) / 8)..edge(at + 1)]);
        let (mut orders, mut samples) = (Self::default(), Samples::new());
        for (own_orders, own_samples) in crew.map(segments, of_segment)? {
            own_orders.0.into_iter().for_each(|(cell, times)| orders.0.entry(cell).or_default().extend(times));
            own_samples.into_iter().for_each(|(stretch, pairs)| _ = samples.entry(stretch).or_insert(pairs));
        }
        Ok((orders, samples))
    }

    fn of_batches(processes: &[Process], batches: &[Batch]) -> Result<(Self, Samples)> {
        let mut samples = Samples::new();
        let (mut orders, mut young, mut old) = (Self::default(), FxHashMap::default(), FxHashMap::default());
        for batch in batches {
            let read = |(at, runs): &(usize, Vec<Run>)| ends_in(processes, &processes[*at], runs);
            let ends = batch.runs.par_iter().map(read).collect::<Result<Vec<_>>>()?;
            let (ends, attendances): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
            collectives::compare(attendances.concat(), &mut orders, &mut samples);
            for End { message, is_send, at } in ends.into_iter().flatten() {
                match young.remove(&(message, !is_send)).or_else(|| old.remove(&(message, !is_send))) {
                    Some(other) if is_send => orders.add(at, other),
                    Some(other) => orders.add(other, at),
                    None => drop(young.insert((message, is_send), at)),
                }
            }
            if young.len() > MAX_OPEN {
                old = std::mem::take(&mut young);
            }
        }
        Ok((orders, samples))
    }
}

impl FromIterator<Orders> for Orders {
    /// Of parts that have no pair of clocks in common.
    fn from_iter<I: IntoIterator<Item = Orders>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

fn keep_lower_hull(points: &mut Vec<(u64, u64)>) {
    points.sort_unstable();
    let mut hull: Vec<(u64, u64)> = Vec::new();
    for &point in points.iter() {
        // Within a cell, times differ by less than 2^32.
        let from =
            |a: (u64, u64), b: (u64, u64)| (i128::from(b.0) - i128::from(a.0), i128::from(b.1) - i128::from(a.1));
        while let [.., a, b] = hull[..]
            && from(a, b).0 * from(a, point).1 <= from(a, b).1 * from(a, point).0
        {
            hull.pop();
        }
        hull.push(point);
    }
    points.clear();
    points.extend(hull);
}

struct End {
    /// Sender, receiver, communicator, tag, ticket and size.
    message: (u32, u32, u32, i32, u64, u64),
    is_send: bool,
    at: Reading,
}

fn ends_in(processes: &[Process], process: &Process, runs: &[Run]) -> Result<(Vec<End>, Vec<Attendance>)> {
    let Process { id: me, clock, detail, file, ids, world, .. } = process;
    let is_elsewhere = |peer: &u32| {
        processes.binary_search_by_key(peer, |it| it.id).is_ok_and(|at| processes[at].clock.number != clock.number)
    };
    let (mut ends, mut attendances) = (Vec::new(), Attendances::default());
    detail.read(file, runs, |event, parts| {
        ends.extend(parts.iter().filter(|part| part.number != UNNUMBERED).filter_map(|part| {
            if matches!(part.role, Role::Collective | Role::CollectiveBegun | Role::CollectiveDone) {
                attendances.see(process, event, part);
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
    Ok((ends, attendances.ended))
}
