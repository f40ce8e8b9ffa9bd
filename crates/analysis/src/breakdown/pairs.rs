//! Point-to-point traffic between ranks.

use anyhow::Result;
use perfmpi_dataset::tables;
use rustc_hash::FxHashMap;

use crate::axis::{Axis, part_of};
use crate::breakdown::leaders::Leaders;
use crate::ids::Rank;
use crate::keyed_series::KeyedSeries;
use crate::scope::Scope;
use crate::totals::{Matrix, Pair};

const LARGEST_MATRIX: u32 = 128;

/// Cells times bins of the matrix through time.
const MAX_CELLS: usize = 200_000;

pub struct Traffic {
    pub pairs: Vec<Pair>,
    /// The peer that each rank was blocked on longest.
    pub blocked_on: Leaders<Rank>,
    /// Messages and bytes, by the matrix's row and column.
    pub by_bin: KeyedSeries<(u32, u32), 2>,
}

/// How many ranks share a row of the matrix, and how many rows it has.
pub fn grid(scope: &Scope) -> (u32, u32) {
    let group = scope.world.size.div_ceil(LARGEST_MATRIX).max(1);
    (group, scope.world.size.div_ceil(group))
}

/// Keeps the pairs that have a selected rank at either end.
pub fn read(scope: &Scope) -> Result<Traffic> {
    let mut blocked_on = Leaders::new(scope);
    let (group, size) = grid(scope);
    let max_bins = (MAX_CELLS / (size * size).max(1) as usize).min(scope.axis.bins);
    let mut by_bin = KeyedSeries::new(&Axis::even(scope.axis.span, max_bins));
    // Messages and bytes, as the sender and as the receiver counted them.
    let mut totals: FxHashMap<(u32, u32), [(u64, u64); 2]> = FxHashMap::default();
    scope.inside().scan(|pair: &tables::Pair| {
        let Some(rank) = scope.rank(pair.process) else { return };
        let span = scope.within_life(rank, (pair.start_ns, pair.end_ns));
        scope.rank(pair.peer).inspect(|&peer| blocked_on.offer(scope, rank, span, pair.blocked_ns, peer));
        if scope.selected_rank(pair.process).or(scope.selected_rank(pair.peer)).is_none() {
            return;
        }
        let ends = [
            ((pair.process, pair.peer), pair.messages_sent, pair.bytes_sent),
            ((pair.peer, pair.process), pair.messages_received, pair.bytes_received),
        ];
        let share = scope.axis.share(span);
        for (end, (key, messages, bytes)) in
            ends.into_iter().enumerate().filter(|(_, end)| end.1 + end.2 > 0 && share > 0.0)
        {
            let total = &mut totals.entry(key).or_default()[end];
            *total = (total.0 + part_of(messages, share), total.1 + part_of(bytes, share));
            let is_the_one_counted = (end == 0) == scope.rank(key.0).is_some();
            if let Some((src, dst)) = scope.world.rank_of(key.0).zip(scope.world.rank_of(key.1))
                && is_the_one_counted
            {
                by_bin.add((src / group, dst / group), span, [messages as f64, bytes as f64]);
            }
        }
    })?;
    let pair = |((src, dst), [sent, received]): ((u32, u32), [(u64, u64); 2])| {
        let (messages, bytes) = if scope.rank(src).is_some() { sent } else { received };
        let (messages_received, bytes_received) = scope.rank(dst).map(|_| received).unzip();
        let [src, dst] = [src, dst].map(|process| scope.world.rank_of(process).unwrap_or(process));
        Pair { src, dst, messages, bytes, messages_received, bytes_received }
    };
    let mut pairs: Vec<Pair> = totals.into_iter().map(pair).collect();
    pairs.sort_by_key(|pair| (pair.src, pair.dst));
    Ok(Traffic { pairs, blocked_on, by_bin })
}

pub fn matrix(scope: &Scope, pairs: &[Pair]) -> Matrix {
    let ranks = scope.world.size;
    let cells = pairs.iter().map(|pair| (pair.src, pair.dst, pair.messages, pair.bytes)).collect();
    Matrix { group: 1, size: ranks, cells }.at_most(LARGEST_MATRIX)
}
