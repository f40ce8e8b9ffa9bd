//! Measured waits, and who is to blame for them.
//!
//! At each moment of a wait, the blame goes to the late partner, unless that partner is itself waiting: then it goes
//! on to whoever the partner waits for. So it comes to rest on a rank that is working.

use std::cell::Cell;

use anyhow::Result;
use perfmpi_dataset::tables::WaitTime;

use crate::activity::Activity;
use crate::axis::{Span, clip, seconds};
use crate::scope::Scope;

/// The table is in order of time, so it is read in chunks, each of which needs only its neighbours.
const CHUNK: usize = 1 << 18;

/// A longer chain ends where it has got to.
const LONGEST_CHAIN: u32 = 64;

#[derive(Clone, Copy)]
struct Waiting {
    span: Span,
    late_row: usize,
    /// The share of the span that was spent inside MPI: less than 1 for a loop of polls.
    density: f64,
    chunk: usize,
}

struct Chains<'a> {
    scope: &'a Scope<'a>,
    /// By row: in order of time, and not overlapping.
    waits: Vec<Vec<Waiting>>,
    /// By row: where the last search of its waits ended.
    last_found: Vec<Cell<usize>>,
}

pub fn attribute_waits(scope: &Scope, activity: &mut Activity) -> Result<()> {
    if !activity.traced.contains(&true) {
        return Ok(());
    }
    let rows = scope.members.len();
    let mut chains = Chains { scope, waits: vec![Vec::new(); rows], last_found: vec![Cell::new(0); rows] };
    let mut seen = 0;
    scope.inside().scan(|wait: &WaitTime| {
        let Some((row, late_row)) = scope.row(wait.process).zip(scope.row(wait.late_process)) else { return };
        let density = wait.wait_ns as f64 / (wait.end_ns - wait.start_ns).max(1) as f64;
        chains.waits[row].push(Waiting { span: (wait.start_ns, wait.end_ns), late_row, density, chunk: seen / CHUNK });
        seen += 1;
        if seen % CHUNK == 0 && seen >= 2 * CHUNK {
            chains.settle(seen / CHUNK - 2, activity);
        }
    })?;
    ((seen / CHUNK).saturating_sub(1)..=seen / CHUNK).for_each(|chunk| chains.settle(chunk, activity));
    Ok(())
}

impl Chains<'_> {
    fn settle(&mut self, chunk: usize, activity: &mut Activity) {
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
        for (row, waits) in self.waits.iter().enumerate() {
            for wait in waits.iter().filter(|wait| wait.chunk == chunk) {
                let mut is_traced = false;
                self.in_traced_bins(wait.span, wait.density, activity, |activity, bin, time| {
                    activity.cell_mut(row, bin).traced_wait += time;
                    is_traced = true;
                });
                if is_traced && self.scope.members[row].selected {
                    self.blame(wait.late_row, wait.span, wait.density, LONGEST_CHAIN, activity);
                }
            }
        }
    }

    /// Searches outwards from the last place found, which is seldom far.
    #[inline]
    fn first_to_end_after(&self, row: usize, at_ns: i64) -> usize {
        let (waits, has_ended) = (&self.waits[row], |wait: &Waiting| wait.span.1 <= at_ns);
        let (mut low, mut step) = (self.last_found[row].get().min(waits.len()), 1);
        let mut high = low;
        while low > 0 && !has_ended(&waits[low - 1]) {
            (high, low, step) = (low - 1, low.saturating_sub(step), 2 * step);
        }
        while waits.get(high).is_some_and(has_ended) {
            (low, high, step) = (high + 1, (high + step).min(waits.len()), 2 * step);
        }
        self.last_found[row].set(low + waits[low..high].partition_point(has_ended));
        self.last_found[row].get()
    }

    fn blame(&self, row: usize, span: Span, density: f64, links_left: u32, activity: &mut Activity) {
        let keep = |activity: &mut Activity, span: Span, density: f64| {
            if span.0 < span.1 && density > 0.0 {
                self.in_traced_bins(span, density, activity, |activity, bin, time| {
                    activity.cell_mut(row, bin).blamed += time
                });
            }
        };
        let (waits, mut reached) = (&self.waits[row], span.0);
        let overlapping = waits[self.first_to_end_after(row, span.0)..].iter().take_while(|wait| wait.span.0 < span.1);
        for own in overlapping.take_while(|_| links_left > 0) {
            let shared = clip(own.span, span);
            keep(activity, (reached, shared.0), density);
            keep(activity, shared, density * (1.0 - own.density));
            self.blame(own.late_row, shared, density * own.density, links_left - 1, activity);
            reached = shared.1;
        }
        keep(activity, (reached, span.1), density);
    }

    #[inline(always)]
    fn in_traced_bins(
        &self,
        span: Span,
        density: f64,
        activity: &mut Activity,
        mut add: impl FnMut(&mut Activity, usize, f64),
    ) {
        for (bin, share) in self.scope.axis.spread(span) {
            if activity.traced[bin] {
                add(activity, bin, seconds(span.1 - span.0) * density * share);
            }
        }
    }
}
