//! Closer looks at a report's run: finer timelines, single events, and the plots that prove its findings.

mod columns;
mod events;
mod proof;
mod stacks;

use anyhow::Result;
use perfmpi_analysis::Selection;
use perfmpi_analysis::breakdown::Breakdown;
use perfmpi_analysis::breakdown::calls::Sizes;
use perfmpi_analysis::breakdown::pairs;
use perfmpi_analysis::history::History;
use perfmpi_analysis::places::Places;
use perfmpi_analysis::replay::Replay;
use perfmpi_analysis::scope::Scope;
use perfmpi_analysis::steps::Progress;
use perfmpi_dataset::{Dataset, JobState};
use perfmpi_diagnosis::Finding;
use serde::Serialize;

pub use self::events::{Events, Wanted};
pub use self::proof::Proof;
pub use self::stacks::Stacks;
use crate::report::Report;
use crate::timeline::{MatrixSeries, SizeSeries, Timeline};

/// So many findings get detail of their own.
const MAX_FINDINGS: usize = 3;

/// A rank that no finding names is a suspect if it caused this share of all waiting.
const SUSPECT_BLAME: f64 = 0.1;

/// Each closer sheet covers this much less, until its bins are as short as the counters' usual interval.
const ZOOM: f64 = 16.0;
const FINEST_BIN_S: f64 = 1.0;

/// Each sheet of a larger job takes about as long as its report did.
const MAX_RANKS_FOR_MANY_SHEETS: usize = 256;

/// From and to, in seconds.
pub type Range = (f64, f64);

#[derive(Serialize)]
pub struct Sheet<T> {
    #[serde(flatten)]
    pub timeline: T,
    /// `None` without Python.
    pub stacks: Option<Stacks>,
}

pub enum Part {
    Sheet(Range),
    Events(Wanted),
}

/// The dataset may be another than the report's, such as one with more of the same job's calls.
#[derive(Clone, Copy)]
pub struct Explorer<'a> {
    pub dataset: &'a Dataset,
    pub selection: &'a Selection,
    pub report: &'a Report,
}

fn nanoseconds(seconds: f64) -> i64 {
    (seconds * 1e9).round() as i64
}

impl<'a> Explorer<'a> {
    fn scope(&self, (from_s, to_s): Range) -> Result<Scope<'a>> {
        let (from_ns, to_ns) = (Some(nanoseconds(from_s)), Some(nanoseconds(to_s)));
        Scope::new(self.dataset, &Selection { from_ns, to_ns, ..self.selection.clone() })
    }

    fn findings(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.report.findings.iter().take(MAX_FINDINGS)
    }

    /// The ranks that a user is likely to look at, likeliest first.
    pub fn suspects(&self) -> Vec<u32> {
        let is_particular = |finding: &&Finding| finding.ranks.len() < self.report.ranks.len();
        let named = self.findings().filter(is_particular).flat_map(|finding| finding.ranks.iter().copied());
        let blamed = self.report.waiting.culprits.iter().take_while(|culprit| culprit.share >= SUSPECT_BLAME);
        named.chain(blamed.take(MAX_FINDINGS).map(|culprit| culprit.rank)).collect()
    }

    pub fn whole(&self) -> Result<Sheet<&'a Timeline>> {
        let scope = Scope::new(self.dataset, self.selection)?;
        Ok(Sheet {
            timeline: &self.report.timeline,
            stacks: stacks::read(&scope, &Places::read(&scope)?, &self.suspects())?,
        })
    }

    pub fn sheet(&self, range: Range) -> Result<Sheet<Timeline>> {
        let scope = self.scope(range)?;
        let places = Places::read(&scope)?;
        let model = || {
            let history = History::read(&scope)?;
            let progress = Progress::counted_like(&self.report.steps, &scope, &history)?;
            anyhow::Ok((Replay::read(&scope, &history, &[scope.axis.span])?, progress, history))
        };
        let (breakdown, model) = rayon::join(|| Breakdown::read(&scope, &places), model);
        let (replay, progress, history) = model?;
        let mut timeline = Timeline::new(&scope, &breakdown?, &history, &progress, &replay);
        // A backlog is a sum from the report's start.
        timeline.layers.retain(|layer| layer.metric.key != "backlog");
        Ok(Sheet { timeline, stacks: stacks::read(&scope, &places, &self.suspects())? })
    }

    /// Pairs and sizes are counted so rarely that a short excerpt of a recording lacks them. This takes them from here.
    pub fn supply_traffic(&self, sheet: &mut Sheet<Timeline>, range: Range) -> Result<()> {
        let scope = self.scope(range)?;
        sheet.timeline.ledger.sizes = SizeSeries::all(&Sizes::read(&scope)?);
        sheet.timeline.ledger.matrix = MatrixSeries::new(&scope, &pairs::read(&scope)?);
        Ok(())
    }

    pub fn events(&self, wanted: &Wanted) -> Result<Events> {
        events::read(&self.scope(wanted.range)?, wanted)
    }

    /// One for each finding.
    pub fn proofs(&self) -> Result<Vec<Proof>> {
        self.report.findings.iter().map(|finding| proof::of(self, finding)).collect()
    }

    /// What a page that cannot ask for more should hold, most needed first. It has room for about so many events.
    pub fn parts(&self, max_events: usize) -> Vec<Part> {
        let (job, timeline) = (&self.report.job, &self.report.timeline);
        if job.duration_s <= 0.0 {
            return Vec::new();
        }
        let moments = |finding: &Finding| match finding.onset_s {
            _ if finding.cause.is_ending => vec![job.to_s],
            Some(onset_s) => vec![onset_s, onset_s.midpoint(finding.end_s.unwrap_or(job.to_s))],
            None => Vec::new(),
        };
        let mut moments: Vec<f64> = self.findings().flat_map(moments).collect();
        moments.extend(moments.is_empty().then_some(job.from_s.midpoint(job.to_s)));
        moments.extend((job.state != JobState::Finished && !moments.contains(&job.to_s)).then_some(job.to_s));
        let (range, ranks) = ((job.from_s, job.to_s), self.suspects());
        let events = |near_s, most| Part::Events(Wanted { range, near_s, ranks: ranks.clone(), most });
        let calls = |bin: usize| timeline.ledger.calls.iter().map(|calls| calls.count[bin]).sum::<f32>();
        let kept: f32 = timeline.kept.iter().enumerate().map(|(bin, kept)| kept * calls(bin)).sum();
        let mut parts: Vec<Part> = match kept as usize <= max_events {
            true => vec![events(moments[0], max_events)],
            false => moments.iter().map(|&near_s| events(near_s, max_events / moments.len())).collect(),
        };

        let mut sheets = Vec::new();
        for finding in self.findings() {
            let Some(onset_s) = finding.onset_s else { continue };
            let (mut length_s, mut bin_s) = (job.duration_s, timeline.bin_s);
            while bin_s > FINEST_BIN_S {
                (length_s, bin_s) = (length_s / ZOOM, bin_s / ZOOM);
                sheets.push(Part::Sheet(around(onset_s, length_s, range)));
            }
        }
        sheets.truncate(if self.report.ranks.len() > MAX_RANKS_FOR_MANY_SHEETS { 1 } else { 2 * MAX_FINDINGS });
        // The first finding's calls and its first sheet come before the others'.
        parts.splice(1..1, sheets.drain(..sheets.len().min(1)));
        parts.extend(sheets);
        parts
    }
}

/// A range of this length inside `limits`, with `moment_s` as near to its middle as they allow.
fn around(moment_s: f64, length_s: f64, limits: Range) -> Range {
    let from_s = (moment_s - length_s / 2.0).min(limits.1 - length_s).max(limits.0);
    (from_s, (from_s + length_s).min(limits.1))
}
