//! Cuts a series where its level changes, by seeded binary segmentation.
//!
//! The method is that of Kovács, Bühlmann, Li and Munk (Biometrika, 2023). It looks for one change in each of a fixed
//! set of intervals of all lengths, so a brief episode is found as well as a lasting change.

use super::noise::Noise;
use super::series::{Points, Series};

/// Neighbours that differ by less are one segment, however steady the run.
const MIN_DIFFERENCE: f64 = 0.01;

struct Split {
    interval: Points,
    at: usize,
    /// How much it lowers the sum of squares.
    gain: f64,
}

/// In order. Together they cover `points`.
pub fn find(series: &Series, noise: &Noise, points: &Points) -> Vec<Points> {
    let mut splits: Vec<Split> = seeded_intervals(points).filter_map(|it| best_split(series, it)).collect();
    splits.retain(|it| clarity(series, noise, it.interval.start, it.at, it.interval.end) >= 1.0);
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));

    let mut edges = vec![points.start, points.end];
    for Split { interval, at, .. } in splits {
        let next = edges.partition_point(|&edge| edge <= interval.start);
        if edges[next] >= interval.end {
            edges.insert(next, at);
        }
    }
    prune(series, noise, &mut edges);
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Each layer has intervals of half the length of the last, which overlap by half.
fn seeded_intervals(points: &Points) -> impl Iterator<Item = Points> {
    let lengths = std::iter::successors(Some(points.len()), |&length| (length > 2).then(|| length.div_ceil(2)));
    lengths.filter(|&length| length >= 2).flat_map(|length| {
        let last_start = points.end - length;
        let starts = (points.start..last_start).step_by(length / 2).chain([last_start]);
        starts.map(move |start| start..start + length)
    })
}

fn difference(series: &Series, start: usize, at: usize, end: usize) -> f64 {
    (series.mean_level(&(start..at)) - series.mean_level(&(at..end))).abs()
}

fn best_split(series: &Series, interval: Points) -> Option<Split> {
    let Points { start, end } = interval;
    let split = |at: usize| {
        let weight = ((at - start) * (end - at)) as f64 / (end - start) as f64;
        Split { interval: start..end, at, gain: difference(series, start, at, end).powi(2) * weight }
    };
    (start + 1..end).map(split).max_by(|a, b| a.gain.total_cmp(&b.gain))
}

/// From 1 up, the change at `at` stands out.
fn clarity(series: &Series, noise: &Noise, start: usize, at: usize, end: usize) -> f64 {
    difference(series, start, at, end) / noise.threshold(at - start, end - at).max(MIN_DIFFERENCE)
}

/// Drops the edges that do not stand out between their final neighbours, the weakest first.
fn prune(series: &Series, noise: &Noise, edges: &mut Vec<usize>) {
    loop {
        let clarities = edges.windows(3).map(|around| clarity(series, noise, around[0], around[1], around[2]));
        let weakest = clarities.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, _)) = weakest.filter(|&(_, clarity)| clarity < 1.0) else { return };
        edges.remove(index + 1);
    }
}
