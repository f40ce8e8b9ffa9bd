//! Finds where steps became slower, against the run's own noise.
//!
//! Recurring stalls are taken out first. What is left is cut into segments of one level, and the segments that are slower
//! than the usual ones before them are the slowdowns.
//!
//! A slowdown may be sudden, intermittent or creep, and it may pass. Stalls that recur from the start are a loss of
//! their own. Those that begin later, or grow, are a slowdown.

mod creep;
mod excursions;
mod noise;
mod recurrence;
mod result;
mod segments;
mod series;
#[cfg(test)]
mod tests;
mod windows;

pub use self::excursions::MIN_CHANGE;
use self::excursions::{Excursion, MIN_JUMP};
use self::noise::Noise;
use self::recurrence::Recurrence;
pub use self::result::{Changes, Shape, Slowdown, Stalls};
use self::series::{MIN_POINTS, Points, Series};
use self::windows::Windows;
use crate::axis::{Axis, seconds};
use crate::ids::Bins;
use crate::quantile::quantile;

/// The past that steps are compared with takes this share of the run, or this long. A briefer one may be a quick start.
const MIN_BASELINE_SHARE: f64 = 0.06;
const ENOUGH_BASELINE_S: f64 = 600.0;

/// Slower steps at the start are warm-up, for up to this share of the run.
const MAX_WARM_UP: f64 = 0.3;

/// What has passed is left out unless it cost this share of the run, or this long.
const MIN_LOSS_SHARE: f64 = 0.02;
const ENOUGH_LOSS_S: f64 = 30.0;

/// Each takes some passes over the samples to explain, so only the costliest are kept.
const MAX_SLOWDOWNS: usize = 8;

/// `active` are the bins with steps.
pub fn find(axis: &Axis, steps_by_bin: &[f64], active: Bins, in_whole_steps: bool) -> Changes {
    let mut series = Series::new(steps_by_bin, active.indices(), in_whole_steps);
    if series.len() < 2 * MIN_POINTS {
        return Changes { warm: active.start, ..Changes::default() };
    }
    let steady = end_of_warm_up(&series)..series.len();
    let mut recurrences = recurrence::level_out(&mut series, &steady);
    let noise = noise_between_jumps(&series, &steady);
    let segments = segments::find(&series, &noise, &steady);
    let min_baseline = (MIN_BASELINE_SHARE * axis.bins as f64).min(ENOUGH_BASELINE_S / seconds(axis.bin_ns));
    let is_quick = |first: &&Points| {
        first.len() > 1 && series.mean_level(&(first.end..steady.end)) - series.mean_level(first) >= MIN_JUMP
    };
    let quick_start = segments.first().filter(|first| first.end < steady.end).filter(is_quick).cloned();
    let mut excursions = excursions::find(&series, &noise, segments, min_baseline as usize);
    if let Some(routine) = as_routine(&series, &excursions) {
        recurrences.push(routine);
        excursions.clear();
    }

    // Uneven steps within a slowdown are part of it.
    let is_held = |it: &Recurrence| excursions.iter().any(|excursion| it.lies_within(&excursion.points()));
    recurrences.retain(|it| it.is_from_start || !is_held(it));
    let calm = Windows::new(axis, steps_by_bin, &series, &noise, &recurrences);
    let mut slowdowns: Vec<Slowdown> = excursions.iter().flat_map(|it| calm.of_excursion(it)).collect();

    let (standing, begun): (Vec<_>, Vec<_>) = recurrences.into_iter().partition(|it| it.is_from_start);
    let windows = Windows::new(axis, steps_by_bin, &series, &noise, &standing);
    for points in recurrence::periods(&begun, steady.end) {
        let has_other_change = excursions.iter().any(|it| it.points().start < points.end);
        let past = if has_other_change { points.clone() } else { steady.start..points.start.max(steady.start + 1) };
        slowdowns.push(windows.of_later_stalls(&points, calm.without_stalls(std::slice::from_ref(&past)), past.len()));
    }
    let min_loss_s = (MIN_LOSS_SHARE * seconds(axis.span.1 - axis.span.0)).min(ENOUGH_LOSS_S);
    let last_points = windows.bins(&(steady.end - MIN_POINTS..steady.end));
    let goes_on = |it: &Slowdown| it.whole.bins.start <= last_points.start && it.whole.bins.end >= last_points.end;
    slowdowns.retain(|it| it.clearest.step_s() > it.baseline.step_s() && (it.lost_s() >= min_loss_s || goes_on(it)));
    slowdowns.sort_by(|a, b| goes_on(b).cmp(&goes_on(a)).then(b.lost_s().total_cmp(&a.lost_s())));
    slowdowns.truncate(MAX_SLOWDOWNS);
    slowdowns.sort_by_key(|slowdown| slowdown.whole.bins.start);
    Changes {
        warm: windows.bins(&steady).start,
        slowdowns,
        stalls: standing
            .iter()
            .map(|it| windows.of_stalls(it, &steady))
            .filter(|it| it.lost_s() >= MIN_LOSS_SHARE * seconds(axis.span.1 - axis.span.0))
            .collect(),
        quick_start: quick_start.map(|points| windows.without_stalls(&[points])),
        resolution: Some(MIN_CHANGE.max(noise.threshold(steady.len() / 2, steady.len() / 2).exp_m1())),
    }
}

/// Many large changes in a short run would pass for noise, so they are found first.
fn noise_between_jumps(series: &Series, points: &Points) -> Noise {
    let segments = segments::find(series, &Noise::measure(series, points, &[]), points);
    let is_jump = |pair: &&[Points]| (series.mean_level(&pair[0]) - series.mean_level(&pair[1])).abs() >= MIN_JUMP;
    let jumps: Vec<usize> = segments.windows(2).filter(is_jump).map(|pair| pair[1].start).collect();
    Noise::measure(series, points, &jumps)
}

/// The first point that is as quick as those of the run's first part usually are.
fn end_of_warm_up(series: &Series) -> usize {
    let longest = (MAX_WARM_UP * series.len() as f64) as usize;
    let usual = quantile(series.levels()[..2 * longest].iter().copied(), MAX_WARM_UP);
    let tolerance = MIN_CHANGE.max(Noise::measure(series, &(0..series.len()), &[]).threshold(1, series.len()) / 2.0);
    // Start-up may make a burst of the steps' calls, and then go on for any length of time.
    let is_warm = |&point: &usize| series.levels()[point..point + 2].iter().all(|&level| level <= usual + tolerance);
    (0..longest).find(is_warm).unwrap_or(longest)
}

/// Long slow stretches at even intervals from the start are a part of the program, such as its evaluation.
fn as_routine(series: &Series, excursions: &[Excursion]) -> Option<Recurrence> {
    let recurrence = Recurrence::of(series, excursions.iter().map(Excursion::points).collect())?;
    let [first, .., last] = &recurrence.stalls[..] else { return None };
    let has_lasted = last.end == series.len() && last.len() > first.len() + MIN_POINTS;
    (recurrence.is_even && recurrence.is_from_start && !has_lasted).then_some(recurrence)
}
