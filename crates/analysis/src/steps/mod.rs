//! How many steps the job made in each bin: by its own marks if it has any, and else by the calls or kernels that repeat.

mod beat;
mod kernels;
mod marks;
mod period;
pub mod slowdowns;

use std::ops::Range;

use anyhow::Result;
use perfmpi_dataset::Name;

use crate::axis::{Axis, Span, seconds};
use crate::history::History;
use crate::report::{StepSource, Steps};
use crate::scope::Scope;

/// How far the file of a living rank may be behind.
const LONGEST_LAG_NS: i64 = 5_000_000_000;

#[derive(Default)]
pub struct Progress {
    pub steps: Steps,
    pub by_bin: Vec<f64>,
    /// Where they are known: times, each with the number of steps that have ended since the one before.
    pub ends: Vec<(i64, f64)>,
    /// Whether a bin has only the steps that ended in it, and no part of the next.
    in_whole_steps: bool,
    /// The whole bins from the first step's end to the last one's. What lies outside is start-up and shutdown.
    pub active: Range<usize>,
}

/// Some neighbouring bins.
#[derive(Clone)]
pub struct Stretch {
    pub bins: Range<usize>,
    pub span: Span,
    pub seconds: f64,
    /// A stretch without steps counts as one.
    pub steps: f64,
}

impl Stretch {
    pub fn step_s(&self) -> f64 {
        self.seconds / self.steps
    }
}

impl Progress {
    pub fn find(scope: &Scope, history: &History) -> Result<Self> {
        Self::find_like(scope, history, None)
    }

    /// With `like`, the calls that count the steps are not searched for.
    pub fn find_like(scope: &Scope, history: &History, like: Option<&Steps>) -> Result<Self> {
        if let Some((steps, ends)) = marks::read(scope)? {
            return Ok(Self::from_ends(&history.axis, steps, &ends));
        }
        let given = |source| like.filter(|like| like.source == Some(source)).and_then(|like| like.counted_by);
        let by_kernels = || {
            Ok(Self::from_kernels(scope, history, given(StepSource::Kernels))?
                .unwrap_or_else(|| Self::unknown(history)))
        };
        if given(StepSource::Kernels).is_some() {
            return by_kernels();
        }
        let given_call = given(StepSource::Calls).zip(like.map(|like| like.calls_per_step));
        let Some(beat) = beat::find(scope, history, given_call)? else { return by_kernels() };
        let function = &history.functions[&beat.function];
        let count = function.by_row[beat.row].0 / beat.calls_per_step;
        let steps = Steps {
            count: Some(count.round() as u64),
            median_s: None,
            mean_s: None,
            source: Some(StepSource::Calls),
            counted_by: Some(beat.function),
            per_call: count / function.calls.iter().sum::<f64>(),
            calls_per_step: beat.calls_per_step,
        };
        Ok(match &beat.ends_ns {
            Some(ends_ns) => {
                let ends: Vec<(i64, f64)> =
                    ends_ns.iter().step_by(beat.calls_per_step as usize).map(|&at| (at, 1.0)).collect();
                let lengths = ends.windows(2).map(|pair| (seconds(pair[1].0 - pair[0].0), 1.0));
                Self::from_ends(&history.axis, Steps { median_s: weighted_median(lengths), ..steps }, &ends)
            }
            None => Self::from_calls(scope, history, steps, &function.calls),
        })
    }

    /// For part of a run, whose steps must be the same thing as those of the whole.
    pub fn counted_like(steps: &Steps, scope: &Scope, history: &History) -> Result<Self> {
        let found = match steps.counted_by {
            Some(beat) if steps.source == Some(StepSource::Kernels) => Self::from_kernels(scope, history, Some(beat))?,
            Some(beat) => history.functions.get(&beat).map(|it| Self::from_calls(scope, history, *steps, &it.calls)),
            None => marks::read(scope)?.map(|(steps, ends)| Self::from_ends(&history.axis, steps, &ends)),
        };
        let mut progress = found.unwrap_or_else(|| Self::unknown(history));
        // Inside the run, the edges are no start-up or shutdown.
        let ((from_ns, to_ns), bins) = (scope.axis.span, history.axis.bins);
        if progress.in_whole_steps && from_ns > 0 && progress.active.start == 1 {
            progress.active.start = 0;
        }
        if progress.active.end + 1 == bins && scope.members.iter().all(|member| member.life.1 > to_ns) {
            progress.active.end += usize::from(progress.in_whole_steps);
        }
        Ok(progress)
    }

    fn unknown(history: &History) -> Self {
        Self { by_bin: vec![0.0; history.axis.bins], active: history.all_bins(), ..Self::default() }
    }

    fn from_kernels(scope: &Scope, history: &History, given: Option<Name>) -> Result<Option<Self>> {
        Ok(kernels::read(scope, given)?.map(|(steps, ends)| Self::from_ends(&history.axis, steps, &ends)))
    }

    fn from_calls(scope: &Scope, history: &History, steps: Steps, calls: &[f64]) -> Self {
        let (by_bin, mut active) = spread_back(calls.iter().map(|calls| calls * steps.per_call).collect());
        active.end = active.end.min(bins_that_all_wrote(scope, &history.axis)).max(active.start);
        let lengths = by_bin.iter().map(|&steps| (seconds(history.axis.bin_ns) / steps, steps));
        let mean_s = mean_s(history.axis.bin_ns * active.len() as i64, by_bin[active.clone()].iter().sum());
        Self {
            steps: Steps { median_s: weighted_median(lengths), mean_s, ..steps },
            by_bin,
            ends: Vec::new(),
            in_whole_steps: true,
            active,
        }
    }

    fn from_ends(axis: &Axis, steps: Steps, ends: &[(i64, f64)]) -> Self {
        let mut by_bin = vec![0.0; axis.bins];
        for pair in ends.windows(2) {
            axis.spread((pair[0].0, pair[1].0)).for_each(|(bin, share)| by_bin[bin] += pair[1].1 * share);
        }
        let (first_ns, last_ns) = (ends[0].0, ends[ends.len() - 1].0);
        let start = (0..axis.bins).take_while(|&bin| axis.bin(bin).0 < first_ns).count();
        let end = (0..axis.bins).take_while(|&bin| axis.bin(bin).1 <= last_ns).count();
        let steps = Steps { mean_s: mean_s(last_ns - first_ns, ends[1..].iter().map(|end| end.1).sum()), ..steps };
        Self { steps, by_bin, ends: ends.to_vec(), in_whole_steps: false, active: start..end.max(start) }
    }

    /// The step time in a bin. A few whole steps measure it too coarsely, so then the bins around it help.
    pub fn step_s_at(&self, axis: &Axis, bin: usize) -> Option<f64> {
        const ENOUGH_STEPS: f64 = 12.0;
        const FARTHEST: usize = 4;
        let around = |reach: usize| {
            self.stretch(axis, bin.saturating_sub(reach).max(self.active.start)..(bin + reach + 1).min(self.active.end))
        };
        (self.active.contains(&bin) && self.by_bin[bin] > 0.0).then(|| {
            let is_enough = |near: &Stretch| !self.in_whole_steps || near.steps >= ENOUGH_STEPS;
            (0..FARTHEST).map(around).find(is_enough).unwrap_or_else(|| around(FARTHEST)).step_s()
        })
    }

    pub fn is_known(&self) -> bool {
        self.steps.count.is_some()
    }

    pub fn beat(&self) -> Option<Name> {
        self.steps.counted_by.filter(|_| self.steps.source == Some(StepSource::Calls))
    }

    pub fn stretch(&self, axis: &Axis, bins: Range<usize>) -> Stretch {
        let span = (axis.bin(bins.start).0, axis.bin(bins.end.max(1) - 1).1.max(axis.bin(bins.start).0));
        let steps: f64 = self.by_bin[bins.clone()].iter().sum();
        Stretch { span, seconds: seconds(span.1 - span.0), steps: if steps > 0.0 { steps } else { 1.0 }, bins }
    }
}

/// The files of a running or killed job end at different moments, which must not look like fewer steps.
fn bins_that_all_wrote(scope: &Scope, axis: &Axis) -> usize {
    let ends_ns = scope.members.iter().filter(|member| !member.has_left()).map(|member| member.life.1);
    let first_ns = ends_ns.filter(|end_ns| end_ns + LONGEST_LAG_NS >= axis.span.1).min().unwrap_or(i64::MAX);
    (0..axis.bins).take_while(|&bin| axis.bin(bin).1 <= first_ns).count()
}

/// A step that ends after empty bins took those too. Returns the bins between the first and last with a step.
fn spread_back(mut by_bin: Vec<f64>) -> (Vec<f64>, Range<usize>) {
    let ends: Vec<usize> = (0..by_bin.len()).filter(|&bin| by_bin[bin] > 0.0).collect();
    for pair in ends.windows(2).filter(|pair| pair[1] > pair[0] + 1) {
        let carried = by_bin[pair[1]].min(1.0);
        by_bin[pair[1]] -= carried;
        by_bin[pair[0] + 1..=pair[1]].iter_mut().for_each(|steps| *steps += carried / (pair[1] - pair[0]) as f64);
    }
    let start = ends.first().map_or(0, |first| first + 1);
    (by_bin, start..ends.last().copied().unwrap_or(0).max(start))
}

fn mean_s(length_ns: i64, steps: f64) -> Option<f64> {
    (steps > 0.0).then(|| seconds(length_ns) / steps)
}

fn weighted_median(values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut values: Vec<(f64, f64)> = values.filter(|&(_, weight)| weight > 0.0).collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|&(_, weight)| weight).sum::<f64>() / 2.0;
    let is_middle = |(_, weight): &&(f64, f64)| {
        left -= weight;
        left <= 0.0
    };
    values.iter().find(is_middle).map(|&(value, _)| value)
}
