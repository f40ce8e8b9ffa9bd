//! Bins the sampled metrics of one rank, host or GPU.

use perfmpi_dataset::{Sample, Series};

use crate::axis::{Axis, Means};

/// The means over time of every series that the timeline shows of the table `S`.
#[derive(Clone)]
pub struct Sampled<S>(Vec<(Series<S>, Means)>);

impl<S: Sample> Sampled<S> {
    pub fn new(axis: &Axis) -> Self {
        Self(S::series().into_iter().map(|series| (series, Means::new(axis))).collect())
    }

    pub fn add(&mut self, axis: &Axis, sample: &S) {
        for (series, means) in &mut self.0 {
            means.level(axis, sample.span(), series.value(sample));
        }
    }

    /// `series` is one of [`Sample::series`].
    pub fn of(&self, series: &Series<S>) -> &Means {
        let found = self.0.iter().find(|(own, _)| own.chart.key == series.chart.key);
        &found.expect("the series is on the timeline").1
    }
}
