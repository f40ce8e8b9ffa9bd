//! Step times through a run, as points that each hold some whole bins and at least a step.

use std::ops::Range;

/// Where only whole steps are counted, a point needs this many for the rounding not to drown it.
const MIN_WHOLE_STEPS: f64 = 4.0;

/// Fewer points than this have no level of their own.
pub const MIN_POINTS: usize = 3;

/// Neighbouring points.
pub type Points = Range<usize>;

pub struct Series {
    /// By point, and one more: the bin at which it begins.
    first_bins: Vec<usize>,
    /// Likewise: the steps before it.
    steps_before: Vec<f64>,
    /// By point: the logarithm of its step time, so that a difference is a ratio.
    levels: Vec<f64>,
    level_sums: Vec<f64>,
    pub in_whole_steps: bool,
}

impl Series {
    /// A stall of any length is thus only a point or two.
    pub fn new(steps_by_bin: &[f64], active: Range<usize>, in_whole_steps: bool) -> Self {
        let min_steps = if in_whole_steps { MIN_WHOLE_STEPS } else { 1.0 };
        let mut first_bins = vec![active.start];
        let mut steps_before = vec![steps_by_bin[..active.start].iter().sum::<f64>()];
        let mut levels = Vec::new();
        let mut steps = 0.0;
        for bin in active.clone() {
            steps += steps_by_bin[bin];
            if steps >= min_steps || (bin + 1 == active.end && steps > 0.0) {
                let bins = bin + 1 - first_bins[levels.len()];
                steps_before.push(steps_before[levels.len()] + steps);
                first_bins.push(bin + 1);
                levels.push((bins as f64 / steps).ln());
                steps = 0.0;
            }
        }
        let mut series = Self { first_bins, steps_before, levels: Vec::new(), level_sums: Vec::new(), in_whole_steps };
        series.set_levels(levels);
        series
    }

    pub fn len(&self) -> usize {
        self.levels.len()
    }

    pub fn levels(&self) -> &[f64] {
        &self.levels
    }

    pub fn set_levels(&mut self, levels: Vec<f64>) {
        self.level_sums = vec![0.0];
        for (point, level) in levels.iter().enumerate() {
            self.level_sums.push(self.level_sums[point] + level);
        }
        self.levels = levels;
    }

    pub fn mean_level(&self, points: &Points) -> f64 {
        (self.level_sums[points.end] - self.level_sums[points.start]) / points.len().max(1) as f64
    }

    pub fn bins(&self, points: &Points) -> Range<usize> {
        self.first_bins[points.start]..self.first_bins[points.end]
    }

    pub fn steps(&self, points: &Points) -> f64 {
        self.steps_before[points.end] - self.steps_before[points.start]
    }

    /// With those before the first point.
    pub fn steps_before(&self, point: usize) -> f64 {
        self.steps_before[point]
    }

    /// The bins that the points take beyond what their steps would at this level.
    pub fn lost_bins(&self, points: &Points, level: f64) -> f64 {
        self.bins(points).len() as f64 - self.steps(points) * level.exp()
    }
}
