//! A constraint says that a time on one clock came before a time on another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::{Clock, SEGMENT_BITS};

/// A clock's number, and a time on it.
pub type LocalTime = (usize, u64);

#[derive(Clone, Copy)]
pub struct Constraint {
    pub before: LocalTime,
    pub after: LocalTime,
}

impl Constraint {
    /// Negative if the clocks have the two the wrong way round.
    pub fn slack_ns(&self, clocks: &[Clock]) -> i64 {
        clocks[self.after.0].at(self.after.1).wrapping_sub(clocks[self.before.0].at(self.before.1))
    }
}

/// The times of constraints, by the clock and segment of either end. Clocks are linear within a segment, so whatever
/// satisfies the lower convex hull of a cell satisfies all of it, and no more need be kept.
#[derive(Default, Serialize, Deserialize)]
pub struct Constraints(BTreeMap<[LocalTime; 2], Vec<(u64, u64)>>);

impl Constraints {
    pub fn add(&mut self, before: LocalTime, after: LocalTime) {
        let times = self.0.entry([before, after].map(|(clock, ns)| (clock, ns >> SEGMENT_BITS))).or_default();
        if times.len() == times.capacity() && times.len() >= 16 {
            keep_lower_hull(times);
            times.reserve(times.len());
        }
        times.push((before.1, after.1));
    }

    pub fn into_tightest(self) -> Vec<Constraint> {
        let of_cell = |([(from, _), (to, _)], mut times): ([LocalTime; 2], Vec<(u64, u64)>)| {
            keep_lower_hull(&mut times);
            times.into_iter().map(move |(before, after)| Constraint { before: (from, before), after: (to, after) })
        };
        self.0.into_iter().flat_map(of_cell).collect()
    }

    pub fn append(&mut self, other: Self) {
        for (cell, times) in other.0 {
            self.0.entry(cell).or_default().extend(times);
        }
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
