//! How far each rank is behind the others in a communicator's collectives.
//!
//! The sender of a small broadcast or reduction returns before anything is received, so it can run ahead without limit.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{CallClass, Name, tables};

use super::{History, Usage};
use crate::axis::{Axis, Span};
use crate::counters::Calls;
use crate::ids::{Bin, Rank};
use crate::scope::Scope;

/// The communicator on which ranks were furthest behind.
pub struct RunAhead {
    /// Its most called rooted collective.
    pub function: Name,
    /// In order.
    pub members: Vec<Rank>,
    /// When one of them was furthest behind, and by how many collectives.
    pub peak: Bin,
    pub behind: u64,
    /// The share of its collectives that the rank in front had still to call then.
    pub share_to_come: f64,
}

/// What one member's counters say of its count of collectives. Each entry holds from the end of its bin on.
#[derive(Default)]
struct Position {
    at_least: Vec<(Bin, u64)>,
    at_most: Vec<(Bin, u64)>,
}

impl Position {
    /// The calls fell somewhere in `span`. Both bounds are kept, so that a lead never comes of when counters were read.
    fn note(&mut self, axis: &Axis, span: Span, sequence: u64) {
        for (entries, at_ns) in [(&mut self.at_most, span.0), (&mut self.at_least, span.1)] {
            let bins_before = at_ns.saturating_sub(axis.span.0).max(0) / axis.bin_ns;
            let bin = Bin::new(axis.bins.min(bins_before as usize));
            match entries.last_mut() {
                Some((last_bin, count)) if *last_bin >= bin => *count = sequence.max(*count),
                _ => entries.push((bin, sequence)),
            }
        }
    }
}

/// `None` before the first entry.
fn count_at(entries: &[(Bin, u64)], bin: Bin) -> Option<u64> {
    let (_, count) = entries[..entries.partition_point(|entry| entry.0 <= bin)].last()?;
    Some(*count)
}

#[derive(Default)]
struct Communicator {
    members: BTreeMap<Rank, Position>,
    rooted_calls: BTreeMap<Name, u64>,
}

impl Communicator {
    /// How many collectives each member is behind at the least, in the bins in which any is called.
    fn behind(&self) -> impl Iterator<Item = (Rank, Bin, u64)> {
        let bins = self.members.values().flat_map(|position| &position.at_most).map(|&(bin, _)| bin);
        let bins = bins.clone().min().unwrap_or_default().index()..=bins.max().unwrap_or_default().index();
        bins.map(Bin::new).flat_map(move |bin| {
            let front = self.front(bin);
            self.members.iter().filter_map(move |(&rank, position)| {
                Some((rank, bin, front?.checked_sub(count_at(&position.at_most, bin)?)?))
            })
        })
    }

    /// How many collectives the member in front has finished.
    fn front(&self, bin: Bin) -> Option<u64> {
        self.members.values().filter_map(|position| count_at(&position.at_least, bin)).max()
    }

    fn run_ahead(&self, peak: Bin, behind: u64) -> Option<RunAhead> {
        let (&function, _) = self.rooted_calls.iter().max_by_key(|&(_, calls)| calls)?;
        let counts = self.members.values().flat_map(|position| &position.at_least).map(|&(_, count)| count);
        let (first, last) = (counts.clone().min()?, counts.max()?);
        let share_to_come = (last - self.front(peak)?) as f64 / (last - first).max(1) as f64;
        Some(RunAhead { function, members: self.members.keys().copied().collect(), peak, behind, share_to_come })
    }
}

impl History {
    pub(super) fn read_backlog(&mut self, scope: &Scope) -> Result<()> {
        let is_rooted = |function| {
            matches!(scope.function(function).class, CallClass::OneToAll | CallClass::AllToOne | CallClass::Prefix)
        };
        if !self.functions.keys().any(|&function| is_rooted(function)) {
            return Ok(());
        }
        let mut communicators: BTreeMap<u32, Communicator> = BTreeMap::new();
        scope.inside().scan(|counter: &tables::CollectiveCounter| {
            let Some(rank) = scope.rank(counter.process) else { return };
            let communicator = communicators.entry(counter.communicator).or_default();
            let span = (counter.start_ns, counter.end_ns);
            communicator.members.entry(rank).or_default().note(&self.axis, span, counter.last_sequence);
            if is_rooted(counter.function) {
                *communicator.rooted_calls.entry(counter.function).or_default() += counter.calls;
            }
        })?;
        let rooted = communicators.values().filter(|communicator| !communicator.rooted_calls.is_empty());
        let run_ahead = rooted.filter_map(|communicator| self.add_backlog(scope, communicator));
        self.run_ahead = run_ahead.max_by_key(|run_ahead| run_ahead.behind);
        Ok(())
    }

    fn add_backlog(&mut self, scope: &Scope, communicator: &Communicator) -> Option<RunAhead> {
        let mut furthest = None;
        for (rank, bin, behind) in communicator.behind() {
            // A rank whose recording has ended only seems to stand still.
            if bin.index() < self.axis.bins && self.axis.bin(bin).1 <= scope.members[rank].life.1 {
                let alive_s = self.calls.get(rank, Calls::Alive, bin);
                self.usage.add_in_bin(rank, Usage::CollectivesBehind, bin, behind as f64 * alive_s);
                furthest = furthest.max(Some((behind, bin)));
            }
        }
        let (behind, peak) = furthest?;
        communicator.run_ahead(peak, behind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The furthest that each of two ranks is behind, given its calls a second and when in each second it reads them.
    fn furthest(ranks: [(u64, i64); 2]) -> [u64; 2] {
        let axis = Axis::even((0, 10_000), 40);
        let mut communicator = Communicator::default();
        for (rank, (rate, offset)) in Rank::enumerate(ranks) {
            let position = communicator.members.entry(rank).or_default();
            for end in (1000 + offset..=11_000).step_by(1000) {
                position.note(&axis, (end - 1000, end), rate * end as u64 / 1000);
            }
        }
        let inside = || communicator.behind().filter(|it| it.1.index() < axis.bins);
        [0, 1].map(|rank| inside().filter(|it| it.0 == Rank(rank)).map(|it| it.2).max().unwrap_or(0))
    }

    #[test]
    fn ranks_that_only_read_their_counters_at_other_moments_are_not_behind() {
        assert_eq!(furthest([(1000, 0), (1000, 700)]), [0, 0]);
        assert_eq!(furthest([(2000, 0), (1000, 0)]), [0, 8000]);
    }
}
