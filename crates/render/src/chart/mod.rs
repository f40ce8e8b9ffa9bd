//! A chart of values over time. The PDF and the notebook say what to show; `plot` draws it for both.

mod axis;
mod plot;
mod ticks;

use perfmpi_analysis::distribution::{Distribution, round_top};
use perfmpi_analysis::series::Track;
use perfmpi_units::Unit;

pub use self::axis::TimeAxis;

/// A value for each bin, from the start of the time axis. A line breaks where there is none.
pub type Values = Vec<Option<f32>>;

pub struct Series {
    /// For the legend.
    pub label: Option<String>,
    pub values: Values,
}

pub struct Band {
    pub low: Values,
    pub high: Values,
}

pub struct Chart {
    pub title: String,
    /// It follows the title in smaller type.
    pub note: Option<String>,
    pub unit: Unit,
    /// The value axis runs from 0 to this.
    pub top: f64,
    pub bin_s: f64,
    pub series: Vec<Series>,
    /// Shaded behind the lines.
    pub band: Option<Band>,
    /// The fraction of the time in each of some equal classes from 0 to `top`. It stands at the right.
    pub histogram: Option<Vec<f32>>,
    pub marker_s: Option<f64>,
    /// Charts in a stack share one time axis and one background, over which their titles stand.
    pub is_stacked: bool,
}

impl Chart {
    pub fn new(title: &str, unit: Unit, bin_s: f64, series: Vec<Series>) -> Self {
        let mut chart = Self {
            title: title.into(),
            note: None,
            unit,
            top: 0.0,
            bin_s,
            series,
            band: None,
            histogram: None,
            marker_s: None,
            is_stacked: false,
        };
        chart.top = round_top(unit, chart.max_value());
        chart
    }

    pub fn of_track(track: &Track) -> Self {
        let has_legend = track.metric.key != "steps";
        let series = track
            .lines
            .iter()
            .map(|line| Series { label: has_legend.then(|| line.label.clone()), values: line.values.clone() });
        Self::new(track.metric.title, track.metric.unit, track.bin_s, series.collect())
    }

    pub fn of_distribution(distribution: &Distribution) -> Self {
        let metric = distribution.metric;
        let median = Series { label: None, values: distribution.median.clone() };
        Self {
            note: distribution.mean.map(|mean| format!("mean {}", metric.unit.show(mean))),
            top: distribution.top,
            band: Some(Band { low: distribution.low.clone(), high: distribution.high.clone() }),
            histogram: Some(distribution.histogram.clone()),
            ..Self::new(metric.title, metric.unit, distribution.bin_s, vec![median])
        }
    }

    pub fn max_value(&self) -> f64 {
        let values = self.series.iter().flat_map(|series| &series.values).flatten();
        values.copied().fold(0.0, f32::max).into()
    }
}
