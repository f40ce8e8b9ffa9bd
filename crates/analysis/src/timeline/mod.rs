//! A stretch of the run, bin by bin: layers with a row for each rank, tracks of lines, and a ledger of amounts.

mod layers;
mod ledger;
mod tracks;

use serde::Serialize;

pub use self::ledger::{Ledger, MatrixSeries, SiteSeries, SizeSeries};
pub(crate) use self::tracks::envelope;
use crate::axis::seconds;
use crate::history::History;
use crate::replay::Replay;
use crate::scope::Scope;
use crate::steps::Progress;
use crate::survey::Survey;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub from_s: f64,
    pub to_s: f64,
    /// Of the next two and the ledger. The last bin may be short.
    pub bin_s: f64,
    /// Whether waits were measured rather than estimated.
    pub traced: Vec<bool>,
    /// The share of the ranks' time for which single calls were kept.
    pub kept: Vec<f32>,
    /// When each of the report's ranks began and ended.
    pub lives: Vec<(f64, f64)>,
    pub layers: Vec<Layer>,
    pub tracks: Vec<Track>,
    pub ledger: Ledger,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Share,
    Ranks,
    Cores,
    Count,
    PerSecond,
    Seconds,
    Bytes,
    BytesPerSecond,
    Watts,
    Celsius,
    Megahertz,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Metric {
    pub key: &'static str,
    pub title: &'static str,
    /// One sentence or two.
    pub meaning: &'static str,
    pub unit: Unit,
}

impl Metric {
    pub(crate) const fn new(key: &'static str, title: &'static str, unit: Unit, meaning: &'static str) -> Self {
        Self { key, title, meaning, unit }
    }
}

#[derive(Debug, Serialize)]
pub struct Layer {
    #[serde(flatten)]
    pub metric: Metric,
    pub bin_s: f64,
    pub bins: usize,
    /// A row of `bins` for each of the report's ranks.
    pub values: Vec<Option<f32>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Track {
    #[serde(flatten)]
    pub metric: Metric,
    pub bin_s: f64,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub label: String,
    pub values: Vec<Option<f32>>,
}

impl Layer {
    pub fn row(&self, at: usize) -> &[Option<f32>] {
        &self.values[at * self.bins..][..self.bins]
    }
}

impl Timeline {
    pub(crate) fn new(scope: &Scope, survey: &Survey, history: &History, progress: &Progress, replay: &Replay) -> Self {
        let layers = layers::all(scope, survey, history);
        Self {
            from_s: seconds(scope.axis.span.0),
            to_s: seconds(scope.axis.span.1),
            bin_s: seconds(scope.axis.bin_ns),
            traced: survey.activity.traced.clone(),
            kept: survey.activity.kept.clone(),
            lives: scope.selected().map(|(_, member)| (seconds(member.life.0), seconds(member.life.1))).collect(),
            tracks: tracks::all(scope, &layers, &survey.nodes.tracks, history, progress),
            ledger: Ledger::new(scope, survey, replay),
            layers,
        }
    }

    pub fn layer(&self, key: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.metric.key == key)
    }

    pub fn track(&self, key: &str) -> Option<&Track> {
        self.tracks.iter().find(|track| track.metric.key == key)
    }

    /// The known values of a row or a line in the bins that a range touches.
    pub(crate) fn between<'a>(
        &self,
        values: &'a [Option<f32>],
        bin_s: f64,
        (from_s, to_s): (f64, f64),
    ) -> impl Iterator<Item = f32> + use<'a> {
        const ROUNDING: f64 = 1e-6;
        let first = ((from_s - self.from_s) / bin_s + ROUNDING) as usize;
        let end = ((to_s - self.from_s) / bin_s - ROUNDING).ceil() as usize;
        values.iter().take(end).skip(first).flatten().copied()
    }
}

pub(crate) fn mean(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + f64::from(value), count + 1));
    (count > 0).then(|| (sum / f64::from(count)) as f32)
}

/// Three digits, and none below `10^finest`: more would only make the page larger.
pub(crate) fn rounded(value: f32, finest: i32) -> f32 {
    let scale = 10f64.powi(-(value.abs().log10().floor().max(-40.0) as i32 - 2).max(finest));
    ((f64::from(value) * scale).round() / scale) as f32
}
