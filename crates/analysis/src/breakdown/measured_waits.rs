//! Measured waits, and who is to blame for them.
//!
//! At each moment of a wait, the blame goes to the late partner, unless that partner is itself waiting: then it goes
//! on to whoever the partner waits for. So it comes to rest on a rank that is working.

use std::cell::Cell;

use anyhow::Result;
use perfmpi_dataset::tables::WaitTime;

use crate::axis::{Span, clip, seconds};
use crate::breakdown::activity::Times;
use crate::grid::Grid;
use crate::ids::{Bin, Rank};
use crate::scope::Scope;

/// The table is in order of time, so it is read in chunks, each of which needs only its neighbours.
const CHUNK: usize = 1 << 18;

/// A longer chain ends where it has got to.
const MAX_CHAIN: u32 = 64;

#[derive(Clone, Copy)]
struct Waiting {
    span: Span,
    late_rank: Rank,
    /// The share of the span that was spent inside MPI: less than 1 for a loop of polls.
    density: f64,
    chunk: usize,
}

struct Chains<'a> {
    scope: &'a Scope<'a>,
    traced: &'a [bool],
    /// By rank: in order of time, and not overlapping.
    waits: Vec<Vec<Waiting>>,
    /// By rank: where the last search of its waits ended.
    last_found: Vec<Cell<usize>>,
}

pub fn attribute_waits(scope: &Scope, traced: &[bool]) -> Result<Grid<Times>> {
    let mut times = Grid::new(&scope.axis, scope.members.len());
    if !traced.contains(&true) {
        return Ok(times);
    }
    let ranks = scope.members.len();
    let mut chains = Chains { scope, traced, waits: vec![Vec::new(); ranks], last_found: vec![Cell::new(0); ranks] };
    let mut seen = 0;
    scope.inside().scan(|wait: &WaitTime| {
        let Some((rank, late_rank)) = scope.rank(wait.process).zip(scope.rank(wait.late_process)) else { return };
        let density = wait.wait_ns as f64 / (wait.end_ns - wait.start_ns).max(1) as f64;
        chains.waits[rank].push(Waiting {
            span: (wait.start_ns, wait.end_ns),
            late_rank,
            density,
            chunk: seen / CHUNK,
        });
        seen += 1;
        if seen % CHUNK == 0 && seen >= 2 * CHUNK {
            chains.settle(seen / CHUNK - 2, &mut times);
        }
    })?;
    ((seen / CHUNK).saturating_sub(1)..=seen / CHUNK).for_each(|chunk| chains.settle(chunk, &mut times));
    Ok(times)
}

impl Chains<'_> {
    fn settle(&mut self, chunk: usize, times: &mut Grid<Times>) {
        for waits in &mut self.waits {
            waits.sort_by_key(|wait| wait.span);
            // Threads that wait at the same time count once.
            let mut reached = i64::MIN;
            waits.retain_mut(|wait| {
                wait.span.0 = wait.span.0.max(reached);
                reached = reached.max(wait.span.1);
                wait.span.0 < wait.span.1 && wait.chunk + 1 >= chunk
            });
        }
        for (rank, waits) in Rank::enumerate(&self.waits) {
            for wait in waits.iter().filter(|wait| wait.chunk == chunk) {
                let mut is_traced = false;
                self.in_traced_bins(wait.span, wait.density, times, |times, bin, time| {
                    times.add_in_bin(rank, Times::TracedWait, bin, time);
                    is_traced = true;
                });
                if is_traced && self.scope.members[rank].selected {
                    self.blame(wait.late_rank, wait.span, wait.density, MAX_CHAIN, times);
                }
            }
        }
    }

    /// Searches outwards from the last place found, which is seldom far.
    #[inline]
    fn first_to_end_after(&self, rank: Rank, at_ns: i64) -> usize {
        let waits = &self.waits[rank];
        let has_ended = |wait: &Waiting| wait.span.1 <= at_ns;
        let mut low = self.last_found[rank].get().min(waits.len());
        let mut step = 1;
        let mut high = low;
        while low > 0 && !has_ended(&waits[low - 1]) {
            high = low - 1;
            low = low.saturating_sub(step);
            step *= 2;
        }
        while waits.get(high).is_some_and(has_ended) {
            low = high + 1;
            high = (high + step).min(waits.len());
            step *= 2;
        }
        self.last_found[rank].set(low + waits[low..high].partition_point(has_ended));
        self.last_found[rank].get()
    }

    fn blame(&self, rank: Rank, span: Span, density: f64, links_left: u32, times: &mut Grid<Times>) {
        let keep = |times: &mut Grid<Times>, span: Span, density: f64| {
            if span.0 < span.1 && density > 0.0 {
                self.in_traced_bins(span, density, times, |times, bin, time| {
                    times.add_in_bin(rank, Times::Blamed, bin, time)
                });
            }
        };
        let waits = &self.waits[rank];
        let mut reached = span.0;
        let overlapping = waits[self.first_to_end_after(rank, span.0)..].iter().take_while(|wait| wait.span.0 < span.1);
        for own in overlapping.take_while(|_| links_left > 0) {
            let shared = clip(own.span, span);
            keep(times, (reached, shared.0), density);
            keep(times, shared, density * (1.0 - own.density));
            self.blame(own.late_rank, shared, density * own.density, links_left - 1, times);
            reached = shared.1;
        }
        keep(times, (reached, span.1), density);
    }

    #[inline(always)]
    fn in_traced_bins(
        &self,
        span: Span,
        density: f64,
        times: &mut Grid<Times>,
        mut add: impl FnMut(&mut Grid<Times>, Bin, f64),
    ) {
        for (bin, share) in self.scope.axis.spread(span) {
            if self.traced[bin] {
                add(times, bin, seconds(span.1 - span.0) * density * share);
            }
        }
    }
}
