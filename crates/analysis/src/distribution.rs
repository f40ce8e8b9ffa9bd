//! A metric of many GPUs or ranks, boiled down to a band over time and a histogram.

use perfmpi_units::Unit;
use serde::Serialize;

use crate::series::{Layer, Metric, rounded};

const CLASSES: usize = 20;

/// Values are told apart by so many of their leading bits, which is to within 1 %.
const KEPT_BITS: u32 = 16;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Distribution {
    #[serde(flatten)]
    pub metric: Metric,
    /// How many GPUs or ranks gave it.
    pub sources: usize,
    pub mean: Option<f64>,
    /// A round number that no value passes.
    pub top: f64,
    /// The share of the sources' time in each of 20 equal classes, from 0 to `top`.
    pub histogram: Vec<f32>,
    /// Of the next three, which begin where the report does.
    pub bin_s: f64,
    /// Over the sources. `low` and `high` are the 10th and 90th percentiles.
    pub median: Vec<Option<f32>>,
    pub low: Vec<Option<f32>>,
    pub high: Vec<Option<f32>>,
}

/// How long each value held. Its size is fixed, and it needs no range beforehand.
pub(crate) struct Durations {
    by_value: Vec<f64>,
    sum: f64,
}

impl Default for Durations {
    fn default() -> Self {
        Self { by_value: vec![0.0; 1 << (KEPT_BITS - 1)], sum: 0.0 }
    }
}

impl Durations {
    pub fn add(&mut self, value: f64, time_s: f64) {
        self.by_value[((value as f32).abs().to_bits() >> (32 - KEPT_BITS)) as usize] += time_s;
        self.sum += value * time_s;
    }

    /// The least and the most that each kind of value can be, and its time.
    fn entries(&self) -> impl Iterator<Item = ([f64; 2], f64)> {
        let edge = |at: u32| f64::from(f32::from_bits(at << (32 - KEPT_BITS)));
        (0..)
            .zip(&self.by_value)
            .filter(|(_, time)| **time > 0.0)
            .map(move |(at, &time)| ([at, at + 1].map(edge), time))
    }
}

/// For an axis that begins at 0.
pub fn round_top(unit: Unit, most: f64) -> f64 {
    let most = match unit {
        Unit::Share => return 1.0,
        Unit::Bytes | Unit::BytesPerSecond => most.max(1000.0),
        _ if most > 0.0 => most,
        _ => 1.0,
    };
    let decade = 10f64.powf(most.log10().floor());
    let tops = [1.0, 1.2, 1.6, 2.0, 2.4, 3.0, 4.0, 5.0, 6.0, 8.0].map(|factor| factor * decade);
    tops.into_iter().find(|&top| top >= most).unwrap_or(10.0 * decade)
}

fn percentile(sorted: &[f32], share: f32) -> Option<f32> {
    let place = sorted.len().checked_sub(1)? as f32 * share;
    let below = sorted[place as usize];
    let above = sorted[place.ceil() as usize];
    Some(rounded(below + (above - below) * place.fract(), -9))
}

impl Distribution {
    /// `None` if no row has a value.
    pub(crate) fn new(metric: Metric, bin_s: f64, rows: &[&[Option<f32>]], durations: &Durations) -> Option<Self> {
        let rows: Vec<_> = rows.iter().filter(|row| row.iter().any(Option::is_some)).collect();
        let sorted_at = |bin: usize| {
            let mut values: Vec<f32> = rows.iter().filter_map(|row| row[bin]).collect();
            values.sort_by(f32::total_cmp);
            values
        };
        let columns: Vec<Vec<f32>> = (0..rows.first()?.len()).map(sorted_at).collect();
        let [low, median, high] =
            [0.1, 0.5, 0.9].map(|share| columns.iter().map(|it| percentile(it, share)).collect::<Vec<_>>());
        let seen = durations.entries().map(|([least, _], _)| least).chain(high.iter().flatten().map(|&it| it.into()));
        let top = round_top(metric.unit, seen.fold(0.0, f64::max));
        let all_s = durations.by_value.iter().sum::<f64>();
        let mut histogram = [0.0; CLASSES];
        for ([_, most], time_s) in durations.entries() {
            histogram[((most / top * CLASSES as f64) as usize).min(CLASSES - 1)] += time_s / all_s;
        }
        let histogram = histogram.map(|share| rounded(share as f32, -4)).to_vec();
        let mean = (all_s > 0.0).then(|| durations.sum / all_s);
        Some(Self { metric, sources: rows.len(), mean, top, histogram, bin_s, median, low, high })
    }

    pub fn of_layer(layer: &Layer) -> Option<Self> {
        let mut durations = Durations::default();
        layer.values.iter().flatten().for_each(|&value| durations.add(value.into(), layer.bin_s));
        Self::new(layer.metric, layer.bin_s, &layer.values.chunks(layer.bins).collect::<Vec<_>>(), &durations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_band_and_the_histogram_of_eleven_rows() {
        let values = (0..=10).flat_map(|row| [Some(row as f32 / 10.0), None]).collect();
        let layer = Layer { metric: Metric::new("", "", Unit::Share, ""), bin_s: 1.0, bins: 2, values };
        let found = Distribution::of_layer(&layer).unwrap();
        assert_eq!([found.low, found.median, found.high], [0.1, 0.5, 0.9].map(|level| [Some(level), None]));
        let filled: Vec<usize> = (0..CLASSES).filter(|&class| found.histogram[class] > 0.0).collect();
        assert_eq!(filled, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 19]);
        assert_eq!((found.histogram[2], found.sources), (0.0909, 11));
    }
}
