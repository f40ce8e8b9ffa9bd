//! Tells creep from a sudden change, by whether a ramp or a jump fits better.

use super::series::{Points, Series};

/// The fit is made to so many means, which bounds its cost.
const MAX_BLOCKS: usize = 60;

/// A ramp has one more parameter than a jump, so it must leave no more than this share of the jump's squared error.
const BETTER_FIT: f64 = 0.7;

/// A ramp that is over within this share of the slowdown is only the way into a sudden one.
const MIN_SHARE_OF_SLOWDOWN: f64 = 0.25;

/// Where creep begins, if that is what `points` show. They run from the calm before a slowdown to its end.
pub fn onset(series: &Series, points: &Points) -> Option<usize> {
    let count = points.len().min(MAX_BLOCKS);
    let edge = |block: usize| points.start + block * points.len() / count;
    let blocks: Vec<f64> = (0..count).map(|block| series.mean_level(&(edge(block)..edge(block + 1)))).collect();

    // A ramp leaves the first level after the block `from`, and reaches the second at the block `to`.
    let ramps = (0..count).flat_map(|from| (from + 1..count).map(move |to| (from, to)));
    let fits: Vec<_> = ramps.map(|(from, to)| (from, to, squared_error(&blocks, from, to))).collect();
    let &(from, to, error) = fits.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
    // A jump within a block leaves that one halfway.
    let is_jump = |from: usize, to: usize| to - from <= 2;
    let error_of_jump = fits.iter().filter(|fit| is_jump(fit.0, fit.1)).map(|fit| fit.2).fold(f64::MAX, f64::min);
    let is_long = (to - from) as f64 >= MIN_SHARE_OF_SLOWDOWN * (count - from) as f64;
    let is_creep = !is_jump(from, to) && is_long && error <= BETTER_FIT * error_of_jump;
    is_creep
        .then(|| if from == 0 { points.start } else { last_calm_point(series, points.start, edge(from + 1)..edge(to)) })
}

/// Of the least-squares fit of a rising ramp.
fn squared_error(levels: &[f64], from: usize, to: usize) -> f64 {
    let height = |block: usize| (block.clamp(from, to) - from) as f64;
    let count = levels.len() as f64;
    let mean_height = (0..levels.len()).map(height).sum::<f64>() / count;
    let mean_level = levels.iter().sum::<f64>() / count;
    let (mut of_heights, mut of_both, mut of_levels) = (0.0, 0.0, 0.0);
    for (block, level) in levels.iter().enumerate() {
        let (x, y) = (height(block) - mean_height, level - mean_level);
        of_heights += x * x;
        of_both += x * y;
        of_levels += y * y;
    }
    of_levels - f64::max(of_both, 0.0).powi(2) / of_heights
}

/// Creep that flattens draws a straight ramp's start too early. So go on to where the steps last were as quick as before.
fn last_calm_point(series: &Series, calm_start: usize, ramp: Points) -> usize {
    let calm = &series.levels()[calm_start..ramp.start];
    let usual = series.mean_level(&(calm_start..ramp.start));
    let scatter = 2.0 * calm.iter().map(|level| (level - usual).abs()).sum::<f64>() / calm.len() as f64;
    let excess_until =
        |point: usize| (series.mean_level(&(ramp.start..point)) - usual - scatter) * (point - ramp.start) as f64;
    ramp.clone().min_by(|&a, &b| excess_until(a).total_cmp(&excess_until(b))).unwrap_or(ramp.start)
}
