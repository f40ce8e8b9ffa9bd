//! How the run went, before any rule has looked at it: its steps, slowdowns and phases.

use anyhow::Result;

use crate::axis::{Span, clip, seconds};
use crate::counters::Calls;
use crate::efficiency;
use crate::history::History;
use crate::ids::{Bin, Bins, Rank};
use crate::job::{Job, Member};
use crate::replay::Replay;
use crate::scope::Scope;
use crate::steps::{Progress, Slowdown, Window};
use crate::totals::{Phase, PhaseKind, Spread};

/// Start-up and shutdown are phases of their own if they take this share of the run, and so many bins.
const MIN_PHASE_SHARE: f64 = 0.05;
const MIN_PHASE_BINS: usize = 3;

pub struct RunModel {
    pub history: History,
    pub progress: Progress,
    /// The steps after warm-up.
    pub steady: Window,
    pub slowdowns: Vec<Slowdown>,
    pub replay: Replay,
    phases: Vec<(PhaseKind, Window)>,
}

impl RunModel {
    pub fn read(scope: &Scope) -> Result<Self> {
        let history = History::read(scope)?;
        let progress = Progress::find(scope, &history)?;
        let mut model = Self::new(history, progress);
        let spans: Vec<Span> = model.phases.iter().map(|(_, phase)| phase.span).collect();
        model.replay = Replay::read(scope, &model.history, &spans)?;
        Ok(model)
    }

    /// Without single calls to replay.
    pub fn new(history: History, progress: Progress) -> Self {
        let axis = &history.axis;
        let (warm, slowdowns) = progress.find_slowdowns(axis);
        let has_steady_steps = progress.is_known() && warm < progress.active.end;
        let steady = if has_steady_steps { Bins::new(warm, progress.active.end) } else { axis.whole() };
        let phases = cut(axis.whole(), steady, &slowdowns);
        let phases = phases.into_iter().map(|(kind, bins)| (kind, progress.window(axis, bins))).collect();
        let steady = progress.window(axis, steady);
        Self { history, progress, steady, slowdowns, replay: Replay::default(), phases }
    }

    pub fn phases(&self, job: &Job) -> Vec<Phase> {
        self.phases.iter().map(|(kind, window)| self.describe(job, *kind, window)).collect()
    }

    fn describe(&self, job: &Job, kind: PhaseKind, window: &Window) -> Phase {
        let outside = |(rank, member): (Rank, &Member)| {
            (member.number, self.history.calls.sum(rank, Calls::Outside, window.bins))
        };
        let compute = Spread::of(job.selected().map(outside).collect(), 0.0);
        let has_steps = self.progress.is_known() && matches!(kind, PhaseKind::Steady | PhaseKind::Slowed);
        let stepping = clip(window.span, self.steady.span);
        let bins = Bins::new(window.bins.start.max(self.steady.bins.start), window.bins.end.min(self.steady.bins.end));
        let step_s = || self.progress.window(&self.history.axis, bins).step_s();
        Phase {
            kind,
            from_s: seconds(window.span.0),
            to_s: seconds(window.span.1),
            steps: has_steps.then(|| window.steps.round() as u64),
            step_s: (has_steps && stepping.0 < stepping.1).then(step_s),
            efficiency: efficiency::of(job, &compute, window.seconds, self.replay.on_ideal_network(window.span)),
        }
    }
}

fn cut(all: Bins, steady: Bins, slowdowns: &[Slowdown]) -> Vec<(PhaseKind, Bins)> {
    let is_phase = |bins: Bins| bins.len() >= MIN_PHASE_BINS && bins.len() as f64 >= MIN_PHASE_SHARE * all.len() as f64;
    let start = if is_phase(Bins::new(all.start, steady.start)) { steady.start } else { all.start };
    let end = if is_phase(Bins::new(steady.end, all.end)) { steady.end } else { all.end };
    let inner = slowdowns
        .iter()
        .flat_map(|slowdown| [slowdown.whole.bins.start, slowdown.whole.bins.end])
        .filter(|&edge| steady.start < edge && edge < steady.end);
    let mut edges: Vec<Bin> = inner.chain([all.start, start, end, all.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let kind = |bins: Bins| match bins.start.max(steady.start) {
        _ if bins.end <= start => PhaseKind::StartUp,
        _ if bins.start >= end => PhaseKind::AfterSteps,
        first if slowdowns.iter().any(|slowdown| slowdown.whole.bins.contains(first)) => PhaseKind::Slowed,
        _ => PhaseKind::Steady,
    };
    edges.windows(2).map(|pair| Bins::new(pair[0], pair[1])).map(|bins| (kind(bins), bins)).collect()
}
