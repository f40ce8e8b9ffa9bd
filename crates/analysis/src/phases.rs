//! Cuts the run into phases at its slowdowns, and gives each its efficiencies.

use std::ops::Range;

use anyhow::Result;

use crate::axis::{Axis, Span, clip, seconds};
use crate::diagnosis::Run;
use crate::history::{Calls, History};
use crate::ranks;
use crate::replay::Replay;
use crate::report::{Phase, PhaseKind, Spread};
use crate::scope::Scope;
use crate::steps::slowdowns::{self, Slowdown};
use crate::steps::{Progress, Stretch};

/// The steps that a slowdown is compared with take this share of the run, or this long, but no fewer bins than this.
const SHORTEST_PAST: f64 = 0.06;
const LONG_ENOUGH_S: f64 = 600.0;
const FEWEST_BINS: usize = 3;

/// Start-up and shutdown are phases of their own if they take this share of the run.
const NOTABLE: f64 = 0.05;

/// How the run went, before any rule has looked at it.
pub struct Course {
    pub history: History,
    pub progress: Progress,
    pub steady: Stretch,
    pub slowdowns: Vec<Slowdown>,
    pub replay: Replay,
    phases: Vec<(PhaseKind, Stretch)>,
}

impl Course {
    pub fn read(scope: &Scope) -> Result<Self> {
        let history = History::read(scope)?;
        let (progress, axis) = (Progress::find(scope, &history)?, &history.axis);
        let (warm, slowdowns) = slowdowns::find(&progress.by_bin, progress.active.clone(), shortest_past(axis));
        let steady = if progress.is_known() && warm < progress.active.end {
            warm..progress.active.end
        } else {
            history.all_bins()
        };
        let phases: Vec<_> = cut(axis.bins, &steady, &slowdowns)
            .into_iter()
            .map(|(kind, bins)| (kind, progress.stretch(axis, bins)))
            .collect();
        let spans: Vec<Span> = phases.iter().map(|(_, phase)| phase.span).collect();
        let (replay, steady) = (Replay::read(scope, &history, &spans)?, progress.stretch(axis, steady));
        Ok(Self { history, progress, steady, slowdowns, replay, phases })
    }

    pub fn phases(&self, run: &Run) -> Vec<Phase> {
        let phase = |(kind, stretch): &(PhaseKind, Stretch)| {
            let outside =
                run.scope.selected().map(|(row, member)| (member.rank, run.sum(row, Calls::Outside, stretch)));
            let has_steps = self.progress.is_known() && matches!(kind, PhaseKind::Steady | PhaseKind::Slowed);
            let stepping = clip(stretch.span, self.steady.span);
            let bins = stretch.bins.start.max(self.steady.bins.start)..stretch.bins.end.min(self.steady.bins.end);
            Phase {
                kind: *kind,
                from_s: seconds(stretch.span.0),
                to_s: seconds(stretch.span.1),
                steps: has_steps.then(|| stretch.steps.round() as u64),
                step_s: (has_steps && stepping.0 < stepping.1).then(|| run.stretch(bins).step_s()),
                efficiency: ranks::efficiency(
                    run.scope,
                    &Spread::of(outside.collect(), 0.0),
                    stretch.seconds,
                    self.replay.on_ideal_network(stretch.span),
                ),
            }
        };
        self.phases.iter().map(phase).collect()
    }
}

/// In bins.
pub fn shortest_past(axis: &Axis) -> usize {
    ((SHORTEST_PAST * axis.bins as f64).min(LONG_ENOUGH_S / seconds(axis.bin_ns)) as usize).max(FEWEST_BINS)
}

fn cut(bins: usize, steady: &Range<usize>, slowdowns: &[Slowdown]) -> Vec<(PhaseKind, Range<usize>)> {
    let is_notable = |length: usize| length >= FEWEST_BINS && length as f64 >= NOTABLE * bins as f64;
    let start = if is_notable(steady.start) { steady.start } else { 0 };
    let end = if is_notable(bins - steady.end) { steady.end } else { bins };
    let inner = slowdowns
        .iter()
        .flat_map(|it| [it.during.start, it.during.end])
        .filter(|edge| (steady.start + 1..steady.end).contains(edge));
    let mut edges: Vec<usize> = inner.chain([0, start, end, bins]).collect();
    edges.sort_unstable();
    edges.dedup();
    let kind = |bins: &Range<usize>| match bins.start.max(steady.start) {
        _ if bins.end <= start => PhaseKind::StartUp,
        _ if bins.start >= end => PhaseKind::AfterSteps,
        first if slowdowns.iter().any(|slowdown| slowdown.during.contains(&first)) => PhaseKind::Slowed,
        _ => PhaseKind::Steady,
    };
    edges.windows(2).map(|pair| pair[0]..pair[1]).map(|bins| (kind(&bins), bins)).collect()
}
