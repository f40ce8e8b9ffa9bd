//! The stretch of a run in which it makes steps, cut into batches whose scatter shows the noise.

use anyhow::Result;

use crate::axis::{Axis, Span};
use crate::history::History;
use crate::scope::Scope;
use crate::steps::Progress;
use crate::totals::Steps;

pub const MAX_BATCHES: usize = 16;

pub struct Pace {
    pub steps: Steps,
    /// Times, each with the number of steps up to it.
    marks: Vec<(i64, f64)>,
}

impl Pace {
    /// `None` without steps. With `like`, they are counted as those were.
    pub fn find(scope: &Scope, like: Option<&Steps>) -> Result<Option<Self>> {
        let history = History::read(scope)?;
        let progress = Progress::find_like(scope, &history, like)?;
        let axis = &history.axis;
        let of_bins = progress.active.iter().map(|bin| (axis.bin(bin).1, progress.by_bin[bin]));
        let ends = match progress.ends.is_empty() {
            true => [(axis.bin(progress.active.start).0, 0.0)].into_iter().chain(of_bins).collect(),
            false => progress.ends.clone(),
        };
        let warm = progress.changes(axis).warm;
        let has_warm_up = scope.has_the_start() && warm > progress.active.start && warm < progress.active.end;
        let first_ns = if has_warm_up { axis.bin(warm).0 } else { i64::MIN };
        let mut so_far = 0.0;
        let counted = |(at_ns, steps): (i64, f64)| {
            so_far += steps;
            (at_ns, so_far)
        };
        let marks = ends.into_iter().map(counted).filter(|&(at_ns, _)| at_ns >= first_ns).collect();
        let pace = Self { steps: progress.steps, marks };
        let has_length = |span: Span| span.0 < span.1 && pace.steps_in(span) > 0.0;
        Ok((progress.is_known() && pace.marks.len() > 1 && has_length(pace.span())).then_some(pace))
    }

    /// All of the time as one step.
    pub fn of_whole(scope: &Scope) -> Self {
        Self { steps: Steps::default(), marks: vec![(scope.axis.span.0, 0.0), (scope.axis.span.1, 1.0)] }
    }

    pub fn span(&self) -> Span {
        (self.marks[0].0, self.marks[self.marks.len() - 1].0)
    }

    pub fn steps_in(&self, span: Span) -> f64 {
        let until = |at_ns: i64| {
            let next = self.marks.partition_point(|mark| mark.0 <= at_ns).clamp(1, self.marks.len() - 1);
            let (from_ns, before) = self.marks[next - 1];
            let (to_ns, after) = self.marks[next];
            if at_ns >= to_ns {
                after
            } else {
                before + (after - before) * (at_ns - from_ns) as f64 / (to_ns - from_ns).max(1) as f64
            }
        };
        until(span.1) - until(span.0)
    }

    /// The first bin of each batch. They begin with a step, as nearly as the bins allow.
    pub fn batches(&self, axis: &Axis) -> Vec<usize> {
        let count = (self.marks.len() - 1).min(MAX_BATCHES);
        let nearest_bin = |at_ns: i64| ((at_ns - axis.span.0 + axis.bin_ns / 2) / axis.bin_ns) as usize;
        let marks = (0..count).map(|batch| self.marks[batch * (self.marks.len() - 1) / count].0);
        let mut firsts: Vec<usize> = marks.map(nearest_bin).filter(|&bin| bin < axis.bins).collect();
        firsts.dedup();
        firsts
    }
}
