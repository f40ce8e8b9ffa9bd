//! Who is to blame for waits where only counters were kept.
//!
//! From a waiting rank, go to the partner that it depends on: the busiest member of its main communicator, or the
//! peer that it was blocked on longest. Go on while the next rank computes more. The last one is blamed, but for no
//! more than it computed beyond the waiting rank; the rest of the wait belongs to no single rank.

use std::ops::RangeInclusive;

use anyhow::Result;
use perfmpi_dataset::{Name, ranges, tables};
use rustc_hash::FxHashMap;

use crate::activity::Activity;
use crate::axis::{clip, seconds};
use crate::pairs::Traffic;
use crate::scope::{Member, Scope};

/// For each row and bin, the candidate that took the most time.
pub struct Leaders<T> {
    bins: usize,
    best: Vec<Option<(f32, T)>>,
}

impl<T: Copy> Leaders<T> {
    pub fn new(scope: &Scope) -> Self {
        Self { bins: scope.axis.bins, best: vec![None; scope.members.len() * scope.axis.bins] }
    }

    pub fn offer(&mut self, scope: &Scope, row: usize, span: (i64, i64), time_ns: u64, candidate: T) {
        for (bin, share) in scope.axis.spread(span) {
            let (best, time) = (&mut self.best[row * self.bins + bin], (time_ns as f64 * share) as f32);
            if time > best.map_or(0.0, |(most, _)| most) {
                *best = Some((time, candidate));
            }
        }
    }

    fn get(&self, row: usize, bin: usize) -> Option<T> {
        self.best[row * self.bins + bin].map(|(_, candidate)| candidate)
    }
}

pub fn attribute_waits(scope: &Scope, traffic: &Traffic, activity: &mut Activity) -> Result<()> {
    if activity.traced.iter().all(|&traced| traced) {
        return Ok(());
    }
    let communicators = scope.dataset.rows::<tables::Communicator>()?;
    let members_of: FxHashMap<u32, Name> = communicators.iter().map(|row| (row.communicator, row.members)).collect();
    let mut groups: Leaders<Name> = Leaders::new(scope);
    scope.inside().scan(|counter: &tables::CollectiveCounter| {
        if let Some((row, &members)) = scope.row(counter.process).zip(members_of.get(&counter.communicator)) {
            // A call that is longer than its interval was under way before it.
            let start_ns = counter.start_ns.min(counter.end_ns - counter.time_ns as i64);
            groups.offer(scope, row, (start_ns, counter.end_ns), counter.time_ns, members);
        }
    })?;
    let mut peers = Leaders::new(scope);
    let mut has_left: Vec<bool> = scope.members.iter().map(Member::has_left).collect();
    scope.after_first_end().scan(|call: &tables::OpenCall| {
        let Some(row) = scope.row(call.process) else { return };
        let (span, time_ns) = ((call.since_ns, call.at_ns), (call.at_ns - call.since_ns) as u64);
        has_left[row] |= call.function.0 == "MPI_Finalize";
        // A call that never returns is in no other table.
        if call.at_ns >= scope.members[row].life.1 {
            call.sequence
                .and(call.communicator)
                .and_then(|id| members_of.get(&id))
                .inspect(|&&members| groups.offer(scope, row, span, time_ns, members));
            call.peer.and_then(|peer| scope.row(peer)).inspect(|&peer| peers.offer(scope, row, span, time_ns, peer));
        }
    })?;

    let mut parsed: FxHashMap<Name, Vec<RangeInclusive<u32>>> = FxHashMap::default();
    for bin in (0..scope.axis.bins).filter(|&bin| !activity.traced[bin]).collect::<Vec<_>>() {
        let splits: Vec<_> = (0..scope.members.len()).map(|row| activity.split(scope, row, bin)).collect();
        // A rank that has left the job keeps the others waiting just as one that computes does.
        let gone_s = |row: usize| {
            let (start, end) = clip((scope.members[row].life.1, i64::MAX), scope.axis.bin(bin));
            if has_left[row] { seconds(end - start) } else { 0.0 }
        };
        let away: Vec<f64> = splits.iter().enumerate().map(|(row, split)| split.compute() + gone_s(row)).collect();
        let mut busiest: FxHashMap<Name, Option<usize>> = FxHashMap::default();
        let mut partner = |row: usize| {
            let member = groups.get(row, bin).and_then(|members| {
                *busiest.entry(members).or_insert_with(|| {
                    let processes =
                        parsed.entry(members).or_insert_with(|| ranges::parse(members.0).unwrap_or_default());
                    let rows = processes.iter().cloned().flatten().filter_map(|process| scope.row(process));
                    rows.max_by(|&a, &b| away[a].total_cmp(&away[b]))
                })
            });
            let (peer, cell) = (peers.get(row, bin).or(traffic.blocked_on.get(row, bin)), activity.cell(row, bin));
            let by_importance = if cell.estimated_collective_wait >= cell.estimated_other_wait {
                [member, peer]
            } else {
                [peer, member]
            };
            by_importance.into_iter().flatten().find(|&next| away[next] > away[row])
        };
        let partners: Vec<Option<usize>> = (0..splits.len()).map(&mut partner).collect();
        // Each link leads to a busier rank, so going from the busiest down finds every chain's end in one step.
        let mut order: Vec<usize> = (0..splits.len()).collect();
        order.sort_by(|&a, &b| away[b].total_cmp(&away[a]));
        let mut ends: Vec<usize> = (0..splits.len()).collect();
        for row in order {
            ends[row] = partners[row].map_or(row, |next| ends[next]);
            if scope.members[row].selected {
                activity.cell_mut(ends[row], bin).blamed += splits[row].wait.min(away[ends[row]] - away[row]);
            }
        }
    }
    Ok(())
}
