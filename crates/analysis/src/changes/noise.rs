//! How far the mean step time wanders by itself, over stretches of each length.
//!
//! A shared machine drifts, so a longer mean is not as much steadier as chance would make it. Each length is therefore
//! measured, by the Hadamard deviation. That is blind to creep, and as a median it overlooks a few real changes.

use super::series::{Points, Series};
use crate::quantile::median;

/// A change stands out by this many deviations. Chance alone then makes one in far fewer than one run in a hundred.
pub const SIGNIFICANT: f64 = 4.0;

/// A length is measured if it fits into the run so many times, so that real changes touch less than half of the trials.
const MIN_REPEATS: usize = 16;

/// The median size of a second difference of normal noise, in deviations: 0.6745 × √6.
const MEDIAN_OF_SECOND_DIFFERENCES: f64 = 1.652;

/// Past the longest measured length, noise falls with this power of it: halfway between drift, 0, and chance, -0.5.
const DECAY: f64 = -0.25;

/// The deviation of a count of steps that is rounded at both ends: √(2/12).
const ROUNDING: f64 = 0.41;

pub struct Noise {
    /// For 1, 2, 4... points.
    deviations: Vec<f64>,
}

impl Noise {
    /// Leaves out the trials that reach across one of the `jumps`, which are in order.
    pub fn measure(series: &Series, points: &Points, jumps: &[usize]) -> Self {
        let lengths = std::iter::successors(Some(1), |length| Some(length * 2));
        let lengths = lengths.take_while(|&length| length == 1 || length * MIN_REPEATS <= points.len());
        let mut deviations: Vec<f64> = lengths.map(|length| deviation(series, points, jumps, length)).collect();
        // Neighbouring points may come from one reading, which makes the shortest lengths look steadier than they are.
        for scale in (1..deviations.len()).rev() {
            deviations[scale - 1] = deviations[scale - 1].max(deviations[scale]);
        }
        Self { deviations }
    }

    fn of_mean(&self, length: usize) -> f64 {
        let scale = (length.max(1).ilog2() as usize).min(self.deviations.len() - 1);
        self.deviations[scale] * (length.max(1) as f64 / f64::from(1 << scale)).powf(DECAY)
    }

    /// The least difference that stands out, between the means of two stretches of these lengths.
    pub fn threshold(&self, first: usize, second: usize) -> f64 {
        SIGNIFICANT * self.of_mean(first).hypot(self.of_mean(second))
    }
}

fn deviation(series: &Series, points: &Points, jumps: &[usize], length: usize) -> f64 {
    let mean = |start: usize| series.mean_level(&(start..start + length));
    let starts = points.start..(points.end + 1).saturating_sub(3 * length);
    // A change comes within the point before or after its edge.
    let is_calm = |&start: &usize| {
        jumps.get(jumps.partition_point(|&jump| jump < start)).is_none_or(|&jump| jump > start + 3 * length)
    };
    let has_calm = starts.clone().filter(is_calm).count() >= MIN_REPEATS;
    let starts = starts.filter(|start| !has_calm || is_calm(start));
    let sizes = starts.map(|start| (mean(start) - 2.0 * mean(start + length) + mean(start + 2 * length)).abs());
    (median(sizes) / MEDIAN_OF_SECOND_DIFFERENCES).max(rounding(series, points) / length as f64)
}

/// The deviation of one point that comes from counting whole steps.
pub fn rounding(series: &Series, points: &Points) -> f64 {
    let steps = median(points.clone().map(|point| series.steps(&(point..point + 1))));
    if series.in_whole_steps && steps > 0.0 { ROUNDING / steps } else { 0.0 }
}
