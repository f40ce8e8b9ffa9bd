//! Sampled metrics as values to plot. The page and the exports draw whatever [`Sample::series`] gives them.

use perfmpi_metrics::{Chart, Kind};
use perfmpi_units::Unit;

use crate::reader::Span;
use crate::table::Row;

/// One quantity that can be read from each row of a table of samples.
#[derive(Clone, Copy)]
pub struct Series<S> {
    pub chart: Chart,
    pub meaning: &'static str,
    pub kind: Kind,
    /// Of [`Self::value`].
    pub unit: Unit,
    /// The level, or the change during the sample's interval.
    pub read: fn(&S) -> Option<f64>,
}

/// A row of a table of samples.
pub trait Sample: Row + 'static {
    /// In the order of the page. Those that are drawn only by key are left out.
    fn series() -> Vec<Series<Self>>;
    fn span(&self) -> Span;
}

impl<S: Sample> Series<S> {
    /// The level, or the change per second.
    pub fn value(&self, sample: &S) -> Option<f64> {
        let value = (self.read)(sample)?;
        let (start_ns, end_ns) = sample.span();
        match self.kind {
            Kind::Level => Some(value),
            Kind::Change => (end_ns > start_ns).then(|| value / ((end_ns - start_ns) as f64 / 1e9)),
        }
    }
}

/// In a constant, an unknown key stops the build.
pub(crate) const fn find<S: Copy>(mut all: &[Series<S>], key: &str) -> Series<S> {
    while let [first, rest @ ..] = all {
        if first.chart.key.as_bytes().eq_ignore_ascii_case(key.as_bytes()) {
            return *first;
        }
        all = rest;
    }
    panic!("no metric has a chart with this key")
}
