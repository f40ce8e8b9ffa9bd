//! Measures intervals that overlap, in bounded memory. They may come in any order.

use std::collections::BinaryHeap;

use anyhow::Result;
use perfmpi_sorter::Sorter;

use crate::axis::{Span, seconds};

const KINDS: usize = 5;

/// A single bit, of the lowest [`KINDS`].
pub type Kind = u8;

/// For each entity, how long each combination of kinds was under way.
#[derive(Default)]
pub struct Cover(Sorter<(u32, i64), (i64, Kind)>);

/// Nanoseconds, by combination.
#[derive(Clone, Copy, Default)]
pub struct Covered([i64; 1 << KINDS]);

impl Covered {
    /// The seconds in which any of the first kinds was under way, and none of the second.
    pub fn any(&self, of: Kind, without: Kind) -> f64 {
        let matching = (0..).zip(self.0).filter(|(kinds, _): &(Kind, i64)| kinds & of != 0 && kinds & without == 0);
        seconds(matching.map(|(_, time_ns)| time_ns).sum::<i64>())
    }

    /// Counts from `cursor_ns` up to `to_ns`, given until when each kind lasts.
    fn advance(&mut self, mut cursor_ns: i64, to_ns: i64, until_ns: &[i64; KINDS]) {
        while let Some(next_ns) =
            until_ns.iter().copied().filter(|&end_ns| end_ns > cursor_ns && cursor_ns < to_ns).min()
        {
            let kinds: usize = (0..KINDS).filter(|&kind| until_ns[kind] > cursor_ns).map(|kind| 1 << kind).sum();
            self.0[kinds] += next_ns.min(to_ns) - cursor_ns;
            cursor_ns = next_ns;
        }
    }
}

impl Cover {
    pub fn add(&mut self, entity: usize, (start_ns, end_ns): Span, kind: Kind) {
        self.0.push((entity as u32, start_ns), &(end_ns, kind));
    }

    pub fn measure(self, entities: usize) -> Result<Vec<Covered>> {
        let mut all = vec![(Covered::default(), i64::MAX, [i64::MIN; KINDS]); entities];
        self.0.drain(|(entity, start_ns), (end_ns, kind)| {
            let (covered, cursor_ns, until_ns) = &mut all[entity as usize];
            covered.advance(std::mem::replace(cursor_ns, start_ns), start_ns, until_ns);
            let own = &mut until_ns[kind.trailing_zeros() as usize];
            *own = end_ns.max(*own);
            Ok(())
        })?;
        let finish = |(mut covered, cursor_ns, until_ns): (Covered, i64, _)| {
            covered.advance(cursor_ns, i64::MAX, &until_ns);
            covered
        };
        Ok(all.into_iter().map(finish).collect())
    }
}

/// Gives each moment of an entity to one interval: that of the highest priority, and of those the last to begin.
#[derive(Default)]
pub struct Exclusive(Sorter<(u32, i64), (i64, u8, u32)>);

impl Exclusive {
    pub fn add(&mut self, entity: usize, (start_ns, end_ns): Span, priority: u8, name: u32) {
        self.0.push((entity as u32, start_ns), &(end_ns, priority, name));
    }

    /// Visits each name with the stretches that are its own.
    pub fn share_out(self, mut visit: impl FnMut(u32, Span)) -> Result<()> {
        // Priority, start, negated end and name.
        let mut open = BinaryHeap::<(u8, i64, i64, u32)>::new();
        let mut cursor = (0, i64::MIN);
        let mut advance = |open: &mut BinaryHeap<(u8, i64, i64, u32)>, mut cursor_ns: i64, to_ns: i64| {
            while let Some(&(_, _, negated_end_ns, name)) = open.peek() {
                let end_ns = (-negated_end_ns).min(to_ns);
                if end_ns > cursor_ns {
                    visit(name, (std::mem::replace(&mut cursor_ns, end_ns), end_ns));
                }
                if -negated_end_ns > to_ns {
                    break;
                }
                open.pop();
            }
        };
        self.0.drain(|(entity, start_ns), (end_ns, priority, name)| {
            advance(&mut open, cursor.1, if entity == cursor.0 { start_ns } else { i64::MAX });
            cursor = (entity, start_ns);
            open.push((priority, start_ns, -end_ns, name));
            Ok(())
        })?;
        advance(&mut open, cursor.1, i64::MAX);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Entity, start, end and one of three kinds.
    fn intervals() -> impl Iterator<Item = (usize, i64, i64, u8)> + Clone {
        (0..90i64).map(|n| (n as usize % 2, n * 37 % 400, n * 37 % 400 + n * 13 % 23, (n % 3) as u8))
    }

    fn under_way(entity: usize, at: i64) -> impl Iterator<Item = (usize, i64, i64, u8)> {
        intervals().filter(move |&(own, start, end, _)| own == entity && (start..end).contains(&at))
    }

    #[test]
    fn a_cover_agrees_with_counting_each_nanosecond() {
        let mut cover = Cover::default();
        intervals().for_each(|(entity, start, end, kind)| cover.add(entity, (start, end), 1 << kind));
        for (entity, covered) in cover.measure(2).unwrap().into_iter().enumerate() {
            let mut expected = Covered::default();
            (0..500).for_each(|at| expected.0[under_way(entity, at).fold(0, |all, it| all | 1 << it.3)] += 1);
            assert_eq!(covered.0[1..], expected.0[1..]);
        }
    }

    #[test]
    fn each_moment_goes_to_one_interval() {
        let mut exclusive = Exclusive::default();
        let mut found = [0; 3];
        let mut expected = [0; 3];
        intervals().for_each(|(entity, start, end, kind)| exclusive.add(entity, (start, end), kind / 2, kind.into()));
        exclusive.share_out(|name, (start, end)| found[name as usize] += end - start).unwrap();
        let winners = (0..1000).filter_map(|n| under_way(n % 2, n as i64 / 2).max_by_key(|it| (it.3 / 2, it.1, -it.2)));
        winners.for_each(|winner| expected[winner.3 as usize] += 1);
        assert_eq!(found, expected);
    }
}
