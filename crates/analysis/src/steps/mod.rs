//! How many steps the job made in each bin: by its own marks if it has any, and else by the calls or kernels that repeat.

mod kernels;
mod marker_call;
mod marks;
mod median;
mod period;
mod slowdowns;

use anyhow::Result;
use perfmpi_dataset::Name;

use self::median::weighted_median;
pub use self::slowdowns::Shape;
use self::slowdowns::SlowBins;
use crate::axis::{Axis, Span, seconds};
use crate::history::History;
use crate::ids::{Bin, Bins};
use crate::scope::Scope;
use crate::totals::{StepSource, Steps};

/// How far the file of a living rank may be behind.
const MAX_LAG_NS: i64 = 5_000_000_000;

/// A slowdown's baseline takes this share of the run, or this long, but no fewer bins than this.
const MIN_BASELINE_SHARE: f64 = 0.06;
const ENOUGH_BASELINE_S: f64 = 600.0;
const MIN_BASELINE_BINS: usize = 3;

#[derive(Default)]
pub struct Progress {
    pub steps: Steps,
    pub by_bin: Vec<f64>,
    /// Where they are known: times, each with the number of steps that have ended since the one before.
    pub ends: Vec<(i64, f64)>,
    /// Whether a bin has only the steps that ended in it, and no part of the next.
    pub in_whole_steps: bool,
    /// The whole bins from the first step's end to the last one's. What lies outside is start-up and shutdown.
    pub active: Bins,
}

/// Some neighbouring bins.
#[derive(Clone, Copy)]
pub struct Window {
    pub bins: Bins,
    pub span: Span,
    pub seconds: f64,
    /// A window without steps counts as one.
    pub steps: f64,
}

impl Window {
    pub fn step_s(&self) -> f64 {
        self.seconds / self.steps
    }
}

pub struct Slowdown {
    /// What it is compared with. Only for creep from the very start does that overlap it.
    pub baseline: Window,
    pub whole: Window,
    /// The start of that, up to where another slowdown comes on top of it.
    pub own: Window,
    /// The part of that which shows it best.
    pub clearest: Window,
    pub shape: Shape,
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
        let Some(marker) = marker_call::find(scope, history, given_call)? else { return by_kernels() };
        let function = &history.functions[&marker.function];
        let count = function.by_rank[marker.rank].calls / marker.calls_per_step;
        let steps = Steps {
            count: Some(count.round() as u64),
            median_s: None,
            mean_s: None,
            source: Some(StepSource::Calls),
            counted_by: Some(marker.function),
            per_call: count / function.calls.iter().sum::<f64>(),
            calls_per_step: marker.calls_per_step,
        };
        Ok(match &marker.ends_ns {
            Some(ends_ns) => {
                let ends: Vec<(i64, f64)> =
                    ends_ns.iter().step_by(marker.calls_per_step as usize).map(|&at| (at, 1.0)).collect();
                let lengths = ends.windows(2).map(|pair| (seconds(pair[1].0 - pair[0].0), 1.0));
                Self::from_ends(&history.axis, Steps { median_s: weighted_median(lengths), ..steps }, &ends)
            }
            None => Self::from_calls(scope, history, steps, &function.calls),
        })
    }

    /// For part of a run, whose steps must be the same thing as those of the whole.
    pub fn counted_like(steps: &Steps, scope: &Scope, history: &History) -> Result<Self> {
        let found = match steps.counted_by {
            Some(marker) if steps.source == Some(StepSource::Kernels) => {
                Self::from_kernels(scope, history, Some(marker))?
            }
            Some(marker) => {
                history.functions.get(&marker).map(|it| Self::from_calls(scope, history, *steps, &it.calls))
            }
            None => marks::read(scope)?.map(|(steps, ends)| Self::from_ends(&history.axis, steps, &ends)),
        };
        let mut progress = found.unwrap_or_else(|| Self::unknown(history));
        // Inside the run, the edges are no start-up or shutdown.
        let (from_ns, to_ns) = scope.axis.span;
        let bins = history.axis.bins;
        if progress.in_whole_steps && from_ns > 0 && progress.active.start == Bin(1) {
            progress.active.start = Bin(0);
        }
        if progress.in_whole_steps
            && progress.active.end.index() + 1 == bins
            && scope.members.iter().all(|member| member.life.1 > to_ns)
        {
            progress.active.end = Bin::new(bins);
        }
        Ok(progress)
    }

    fn unknown(history: &History) -> Self {
        Self { by_bin: vec![0.0; history.axis.bins], active: history.axis.whole(), ..Self::default() }
    }

    fn from_kernels(scope: &Scope, history: &History, given: Option<Name>) -> Result<Option<Self>> {
        Ok(kernels::read(scope, given)?.map(|(steps, ends)| Self::from_ends(&history.axis, steps, &ends)))
    }

    fn from_calls(scope: &Scope, history: &History, steps: Steps, calls: &[f64]) -> Self {
        let (by_bin, mut active) = spread_back(calls.iter().map(|calls| calls * steps.per_call).collect());
        active.end = active.end.min(bins_that_all_wrote(scope, &history.axis)).max(active.start);
        let lengths = by_bin.iter().map(|&steps| (seconds(history.axis.bin_ns) / steps, steps));
        let mean_s = mean_s(history.axis.bin_ns * active.len() as i64, by_bin[active.indices()].iter().sum());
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
        let first_ns = ends[0].0;
        let last_ns = ends[ends.len() - 1].0;
        let start = axis.all_bins().take_while(|&bin| axis.bin(bin).0 < first_ns).count();
        let end = axis.all_bins().take_while(|&bin| axis.bin(bin).1 <= last_ns).count();
        let steps = Steps { mean_s: mean_s(last_ns - first_ns, ends[1..].iter().map(|end| end.1).sum()), ..steps };
        Self { steps, by_bin, ends: ends.to_vec(), in_whole_steps: false, active: Bins::from(start..end.max(start)) }
    }

    /// The step time in a bin. A few whole steps measure it too coarsely, so then the bins around it help.
    pub fn step_s_at(&self, axis: &Axis, bin: Bin) -> Option<f64> {
        const ENOUGH_STEPS: f64 = 12.0;
        const FARTHEST: usize = 4;
        let around = |reach: usize| {
            let start = (bin - reach).max(self.active.start);
            let end = (bin + reach + 1).min(self.active.end);
            self.window(axis, Bins::new(start, end))
        };
        (self.active.contains(bin) && self.by_bin[bin] > 0.0).then(|| {
            let is_enough = |near: &Window| !self.in_whole_steps || near.steps >= ENOUGH_STEPS;
            (0..FARTHEST).map(around).find(is_enough).unwrap_or_else(|| around(FARTHEST)).step_s()
        })
    }

    /// Returns the bin at which warm-up ends, and the slowdowns in order of time.
    pub fn find_slowdowns(&self, axis: &Axis) -> (Bin, Vec<Slowdown>) {
        let by_share = MIN_BASELINE_SHARE * axis.bins as f64;
        let by_time = ENOUGH_BASELINE_S / seconds(axis.bin_ns);
        let min_baseline = (by_share.min(by_time) as usize).max(MIN_BASELINE_BINS);
        let (warm, found) = slowdowns::find(&self.by_bin, self.active.indices(), min_baseline);
        let window = |bins: std::ops::Range<usize>| self.window(axis, bins.into());
        let slowdown = |slow: SlowBins| Slowdown {
            clearest: window(slow.clearest_part(&self.by_bin)),
            baseline: window(slow.before),
            whole: window(slow.during),
            own: window(slow.own),
            shape: slow.shape,
        };
        (Bin::new(warm), found.into_iter().map(slowdown).collect())
    }

    pub fn is_known(&self) -> bool {
        self.steps.count.is_some()
    }

    /// The function whose calls count the steps, if one does.
    pub fn marker(&self) -> Option<Name> {
        self.steps.counted_by.filter(|_| self.steps.source == Some(StepSource::Calls))
    }

    pub fn window(&self, axis: &Axis, bins: Bins) -> Window {
        let span = (axis.bin(bins.start).0, axis.bin(bins.last()).1.max(axis.bin(bins.start).0));
        let steps: f64 = self.by_bin[bins.indices()].iter().sum();
        Window { span, seconds: seconds(span.1 - span.0), steps: if steps > 0.0 { steps } else { 1.0 }, bins }
    }
}

/// The files of a running or killed job end at different moments, which must not look like fewer steps.
fn bins_that_all_wrote(scope: &Scope, axis: &Axis) -> Bin {
    let ends_ns = scope.members.iter().filter(|member| !member.has_left()).map(|member| member.life.1);
    let first_ns = ends_ns.filter(|end_ns| end_ns + MAX_LAG_NS >= axis.span.1).min().unwrap_or(i64::MAX);
    Bin::new(axis.all_bins().take_while(|&bin| axis.bin(bin).1 <= first_ns).count())
}

/// A step that ends after empty bins took those too. Returns the bins between the first and last with a step.
fn spread_back(mut by_bin: Vec<f64>) -> (Vec<f64>, Bins) {
    let ends: Vec<usize> = (0..by_bin.len()).filter(|&bin| by_bin[bin] > 0.0).collect();
    for pair in ends.windows(2).filter(|pair| pair[1] > pair[0] + 1) {
        let carried = by_bin[pair[1]].min(1.0);
        by_bin[pair[1]] -= carried;
        by_bin[pair[0] + 1..=pair[1]].iter_mut().for_each(|steps| *steps += carried / (pair[1] - pair[0]) as f64);
    }
    let start = ends.first().map_or(0, |first| first + 1);
    (by_bin, Bins::from(start..ends.last().copied().unwrap_or(0).max(start)))
}

fn mean_s(length_ns: i64, steps: f64) -> Option<f64> {
    (steps > 0.0).then(|| seconds(length_ns) / steps)
}
