//! Stalls that come again and again: checkpoints and evaluations at even intervals, or faults at random.

use super::noise::{self, SIGNIFICANT};
use super::series::{Points, Series};
use crate::quantile::{median, quantile};

/// The pace around a point is the median over this share of the run on each side, and at least so many points.
const SURROUNDINGS: f64 = 0.1;
const MIN_SURROUNDINGS: usize = 4;

/// A stall has steps a quarter longer than its surroundings, or more. Less than that is left to the noise.
const MIN_DEPTH: f64 = 0.22;

/// Of normal noise, this share lies more than one deviation below the median.
const ONE_DEVIATION_BELOW: f64 = 0.16;

/// One long step touches no more points than this. A stall with more is a stretch of slower steps.
pub const MAX_POINTS_OF_PAUSE: usize = 3;

/// Stalls are of one kind if each loses this share of what the largest does.
const ALIKE: f64 = 0.25;

/// Stalls have become worse if each of the later ones loses so many times what any earlier one did.
const WORSE: f64 = 1.5;

/// So many make a pattern. Two do if they divide the run evenly.
const MIN_STALLS: usize = 3;

/// Intervals are even if they differ from the usual one by no more than this share.
const EVEN: f64 = 0.15;

/// Stalls at random have begun later, or have ended, if the calm there is so many times the longest between them.
const LONG_CALM: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Recurrence {
    pub stalls: Vec<Points>,
    pub is_even: bool,
    pub is_from_start: bool,
    pub has_passed: bool,
}

/// Finds the recurring stalls among `points`, and gives them the level of their surroundings.
pub fn level_out(series: &mut Series, points: &Points) -> Vec<Recurrence> {
    let around = running_median(series.levels(), points);
    let stalls = stalls(series, points, &around);
    let (pauses, stretches) = stalls.into_iter().partition(|stall: &Points| stall.len() <= MAX_POINTS_OF_PAUSE);
    let lost = |stall: &Points| series.lost_bins(stall, around[stall.start]);
    let kinds = [pauses, stretches].into_iter().flat_map(|stalls| by_size(stalls, lost));
    let kinds = kinds.flat_map(|stalls| apart_if_worse(stalls, lost));
    let found: Vec<Recurrence> = kinds.filter_map(|stalls| Recurrence::of(series, stalls)).collect();

    let mut levels = series.levels().to_vec();
    for point in found.iter().flat_map(|recurrence| &recurrence.stalls).cloned().flatten() {
        levels[point] = around[point];
    }
    series.set_levels(levels);
    found
}

/// By point. A median keeps the edge of a lasting change where it is.
fn running_median(levels: &[f64], points: &Points) -> Vec<f64> {
    let reach = ((points.len() as f64 * SURROUNDINGS) as usize).max(MIN_SURROUNDINGS);
    let mut medians = levels.to_vec();
    let mut sorted: Vec<f64> = Vec::new();
    let mut held = points.start..points.start;
    for point in points.clone() {
        while held.end < (point + reach + 1).min(points.end) {
            sorted.insert(sorted.partition_point(|&level| level < levels[held.end]), levels[held.end]);
            held.end += 1;
        }
        if point > held.start + reach {
            sorted.remove(sorted.partition_point(|&level| level < levels[held.start]));
            held.start += 1;
        }
        medians[point] = sorted[(sorted.len() - 1) / 2];
    }
    medians
}

fn stalls(series: &Series, points: &Points, around: &[f64]) -> Vec<Points> {
    let depth = |point: usize| series.levels()[point] - around[point];
    // Only the quick side of the noise is free of stalls.
    let deviation = -quantile(points.clone().map(depth), ONE_DEVIATION_BELOW);
    let threshold = (SIGNIFICANT * deviation.max(noise::rounding(series, points))).max(MIN_DEPTH);
    // A stall begins and ends within a point, which then shows only part of it.
    let touched: Vec<usize> = points.clone().filter(|&point| depth(point) >= threshold / 2.0).collect();
    let runs = touched.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
    runs.filter(|run| run.clone().any(|point| depth(point) >= threshold)).collect()
}

/// Groups of stalls that lose about as much. Each is in order of time.
fn by_size(mut stalls: Vec<Points>, lost: impl Fn(&Points) -> f64) -> Vec<Vec<Points>> {
    let mut groups = Vec::new();
    while let Some(largest) = stalls.iter().map(&lost).reduce(f64::max) {
        let (alike, smaller) = stalls.into_iter().partition(|stall| lost(stall) >= (ALIKE * largest).min(largest));
        groups.push(alike);
        stalls = smaller;
    }
    groups
}

/// Stalls that have become worse are a new kind, with an onset of its own.
fn apart_if_worse(mut stalls: Vec<Points>, lost: impl Fn(&Points) -> f64) -> Vec<Vec<Points>> {
    let losses: Vec<f64> = stalls.iter().map(lost).collect();
    let are_worse = |&at: &usize| {
        let largest_before = losses[..at].iter().copied().fold(0.0, f64::max);
        losses[at..].iter().all(|&loss| loss >= WORSE * largest_before)
    };
    let onset = (MIN_STALLS..=stalls.len().saturating_sub(MIN_STALLS)).find(are_worse);
    let later = onset.map(|at| stalls.split_off(at));
    [stalls].into_iter().chain(later).collect()
}

/// The stretches in which these come, in order. Kinds that overlap give one, so that no loss is counted twice.
pub fn periods(recurrences: &[Recurrence], end: usize) -> Vec<Points> {
    let period = |it: &Recurrence| it.stalls[0].start..if it.has_passed { it.last().end } else { end };
    let mut periods: Vec<Points> = recurrences.iter().map(period).collect();
    periods.sort_by_key(|period| period.start);
    periods.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    periods
}

impl Recurrence {
    fn last(&self) -> &Points {
        &self.stalls[self.stalls.len() - 1]
    }

    pub fn lies_within(&self, points: &Points) -> bool {
        points.start <= self.stalls[0].end && self.last().start <= points.end
    }

    /// `None` if these stalls, which are in order, make no pattern.
    pub fn of(series: &Series, stalls: Vec<Points>) -> Option<Self> {
        let [first, .., last] = &stalls[..] else { return None };
        let steps_in_point = median((0..series.len()).map(|point| series.steps(&(point..point + 1))));
        let by_steps = Intervals::new(&stalls, |point| series.steps_before(point), steps_in_point);
        let by_time = Intervals::new(&stalls, |point| series.bins(&(point..point)).start as f64, 1.0);

        let lead = series.steps_before(first.start);
        let tail = series.steps(&(last.end..series.len()));
        let is_even = by_steps.are_even() || by_time.are_even();
        let long_calm = by_steps.slack + by_steps.longest() * if is_even { 1.0 + EVEN } else { LONG_CALM };
        let (is_from_start, has_passed) = (lead <= long_calm, tail > long_calm);
        let divide_the_run = by_steps.is_usual(series.steps_before(first.end)) && !has_passed;
        (stalls.len() >= MIN_STALLS || divide_the_run).then_some(Self { stalls, is_even, is_from_start, has_passed })
    }
}

/// From the start of each stall to that of the next.
struct Intervals {
    lengths: Vec<f64>,
    usual: f64,
    /// A stall's place is known only to within a point.
    slack: f64,
}

impl Intervals {
    fn new(stalls: &[Points], place: impl Fn(usize) -> f64, slack: f64) -> Self {
        let lengths: Vec<f64> = stalls.windows(2).map(|pair| place(pair[1].start) - place(pair[0].start)).collect();
        Self { usual: median(lengths.iter().copied()), lengths, slack }
    }

    fn longest(&self) -> f64 {
        self.lengths.iter().copied().fold(0.0, f64::max)
    }

    fn is_usual(&self, length: f64) -> bool {
        (length - self.usual).abs() <= (EVEN * self.usual).max(self.slack)
    }

    /// One that was missed, or an odd one between, does not break the pattern.
    fn are_even(&self) -> bool {
        let odd = self.lengths.iter().filter(|&&length| !self.is_usual(length)).count();
        odd as f64 <= EVEN * self.lengths.len() as f64
    }
}
