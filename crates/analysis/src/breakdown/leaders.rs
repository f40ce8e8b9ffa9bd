//! Keeps whom or what each rank spent the most time on.

use crate::ids::{Bin, Rank};
use crate::scope::Scope;

/// For each rank and bin, the candidate that took the most time.
pub struct Leaders<T> {
    bins: usize,
    best: Vec<Option<(f32, T)>>,
}

impl<T: Copy> Leaders<T> {
    pub fn new(scope: &Scope) -> Self {
        Self { bins: scope.axis.bins, best: vec![None; scope.members.len() * scope.axis.bins] }
    }

    pub fn offer(&mut self, scope: &Scope, rank: Rank, span: (i64, i64), time_ns: u64, candidate: T) {
        for (bin, share) in scope.axis.spread(span) {
            let best = &mut self.best[rank.index() * self.bins + bin.index()];
            let time = (time_ns as f64 * share) as f32;
            if time > best.map_or(0.0, |(most, _)| most) {
                *best = Some((time, candidate));
            }
        }
    }

    pub fn get(&self, rank: Rank, bin: Bin) -> Option<T> {
        self.best[rank.index() * self.bins + bin.index()].map(|(_, candidate)| candidate)
    }
}
