//! A stretch of the run, bin by bin: layers with a row for each rank, tracks of lines, and the binned totals.

mod layers;
mod totals;
mod tracks;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::breakdown::Breakdown;
use perfmpi_analysis::history::History;
use perfmpi_analysis::replay::Replay;
use perfmpi_analysis::scope::Scope;
use perfmpi_analysis::series::{Layer, Track};
use perfmpi_analysis::steps::Progress;
use serde::Serialize;

pub use self::totals::{BinnedTotals, MatrixSeries, SizeSeries};

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Timeline {
    pub from_s: f64,
    pub to_s: f64,
    /// Of the next two and the totals. The last bin may be short.
    pub bin_s: f64,
    /// Whether waits were measured rather than estimated.
    pub traced: Vec<bool>,
    /// The share of the ranks' time for which single calls were kept.
    pub kept: Vec<f32>,
    /// When each of the report's ranks began and ended.
    pub lives: Vec<(f64, f64)>,
    pub layers: Vec<Layer>,
    pub tracks: Vec<Track>,
    pub totals: BinnedTotals,
}

impl Timeline {
    pub(crate) fn new(
        scope: &Scope,
        breakdown: &Breakdown,
        history: &History,
        progress: &Progress,
        replay: &Replay,
    ) -> Self {
        let layers = layers::all(scope, breakdown, history);
        Self {
            from_s: seconds(scope.axis.span.0),
            to_s: seconds(scope.axis.span.1),
            bin_s: seconds(scope.axis.bin_ns),
            traced: breakdown.activity.coverage.traced.clone(),
            kept: breakdown.activity.coverage.kept.clone(),
            lives: scope.selected().map(|(_, member)| (seconds(member.life.0), seconds(member.life.1))).collect(),
            tracks: tracks::all(scope, &layers, &breakdown.nodes.tracks, history, progress),
            totals: BinnedTotals::new(scope, breakdown, replay),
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
