//! Metrics over time: layers with a row for each rank, and tracks of a few lines.

use perfmpi_dataset::Series;
use perfmpi_units::Unit;
use serde::Serialize;

/// With more ranks, hosts or GPUs than this, a track shows their highest, mean and lowest.
const MAX_LINES: usize = 6;

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Metric {
    pub key: &'static str,
    pub title: &'static str,
    /// One sentence or two.
    pub meaning: &'static str,
    pub unit: Unit,
}

impl Metric {
    pub const fn new(key: &'static str, title: &'static str, unit: Unit, meaning: &'static str) -> Self {
        Self { key, title, meaning, unit }
    }

    /// As `perfmpi-metrics` declares it.
    pub const fn of<S>(series: &Series<S>) -> Self {
        Self::new(series.chart.key, series.chart.title, series.unit, series.meaning)
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Layer {
    #[serde(flatten)]
    pub metric: Metric,
    pub bin_s: f64,
    pub bins: usize,
    /// A row of `bins` for each of the report's ranks.
    pub values: Vec<Option<f32>>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Track {
    #[serde(flatten)]
    pub metric: Metric,
    pub bin_s: f64,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Line {
    pub label: String,
    pub values: Vec<Option<f32>>,
}

impl Layer {
    pub fn row(&self, at: usize) -> &[Option<f32>] {
        &self.values[at * self.bins..][..self.bins]
    }
}

pub fn mean(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + f64::from(value), count + 1));
    (count > 0).then(|| (sum / f64::from(count)) as f32)
}

/// Three digits, and none below `10^finest`: more would only make the page larger.
pub fn rounded(value: f32, finest: i32) -> f32 {
    let scale = 10f64.powi(-(value.abs().log10().floor().max(-40.0) as i32 - 2).max(finest));
    ((f64::from(value) * scale).round() / scale) as f32
}

/// Few lines stay as they are. `noun` is what they are of.
pub fn envelope(lines: Vec<Line>, noun: &str) -> Vec<Line> {
    if lines.len() <= MAX_LINES {
        return lines;
    }
    vec![
        combined(&lines, format!("mean of {} {noun}", lines.len()), mean),
        combined(&lines, "highest".into(), |values| values.into_iter().reduce(f32::max)),
        combined(&lines, "lowest".into(), |values| values.into_iter().reduce(f32::min)),
    ]
}

pub fn combined(lines: &[Line], label: String, combine: fn(Vec<f32>) -> Option<f32>) -> Line {
    let at = |bin: usize| combine(lines.iter().filter_map(|line| line.values[bin]).collect());
    Line { label, values: (0..lines[0].values.len()).map(at).collect() }
}
