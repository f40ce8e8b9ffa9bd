//! The stretches in which steps are slower than they had been.

use super::creep;
use super::noise::{Noise, SIGNIFICANT};
use super::result::Shape;
use super::series::{MIN_POINTS, Points, Series};
use crate::quantile::{median, weighted_median};

/// Levels are logarithms, so this is about 3 %. A smaller change is not worth a finding, however steady the run.
pub const MIN_CHANGE: f64 = 0.03;

/// A slowdown has passed once no more than this share of it is left.
const RECOVERED: f64 = 0.33;

/// A second slowdown comes on top of the first with a jump of a fifth or more,
pub const MIN_JUMP: f64 = 0.18;
/// which is so many times as steep as what comes before it.
const ABRUPT: f64 = 3.0;

/// Beside what follows it, a rise of this share of the length is brief.
const BRIEF: f64 = 0.25;

/// Segments on end that are slower than the usual ones before them.
pub struct Excursion {
    pub usual: Vec<Points>,
    pub segments: Vec<Points>,
}

/// One change within an excursion.
pub struct Rise {
    pub baseline: Vec<Points>,
    /// Up to where another comes on top of it.
    pub own: Points,
    /// Where it passes.
    pub end: usize,
    pub shape: Shape,
}

fn median_level(series: &Series, segments: &[Points]) -> f64 {
    weighted_median(segments.iter().map(|it| (series.mean_level(it), it.len() as f64))).unwrap_or(0.0)
}

pub fn count(segments: &[Points]) -> usize {
    segments.iter().map(Points::len).sum()
}

/// Steps are compared with a past of at least `min_baseline` bins.
pub fn find(series: &Series, noise: &Noise, segments: Vec<Points>, min_baseline: usize) -> Vec<Excursion> {
    let mut usual: Vec<Points> = Vec::new();
    let mut found: Vec<Excursion> = Vec::new();
    for segment in segments {
        let usual_level = median_level(series, &usual);
        let excess = series.mean_level(&segment) - usual_level;
        let goes_on = |last: &&mut Excursion| {
            let height = median_level(series, &last.segments) - usual_level;
            last.points().end == segment.start && excess >= MIN_CHANGE.max(RECOVERED * height)
        };
        let usual_bins: usize = usual.iter().map(|it| series.bins(it).len()).sum();
        let has_past = count(&usual) >= MIN_POINTS && usual_bins >= min_baseline;
        if let Some(last) = found.last_mut().filter(goes_on) {
            last.segments.push(segment);
        } else if has_past && excess >= MIN_CHANGE.max(noise.threshold(count(&usual), segment.len())) {
            found.push(Excursion { usual: usual.clone(), segments: vec![segment] });
        } else {
            usual.push(segment);
        }
    }
    found
}

impl Excursion {
    pub fn points(&self) -> Points {
        self.segments[0].start..self.segments[self.segments.len() - 1].end
    }

    /// In order. Each but the first is compared with the one that it comes on top of.
    pub fn rises(&self, series: &Series, noise: &Noise) -> Vec<Rise> {
        let all = self.points();
        let mut extents = vec![all.clone()];
        for (index, segment) in self.segments.iter().enumerate() {
            let Points { start: last_start, end: last_end } = extents[extents.len() - 1];
            let rest = segment.start..all.end;
            // A jump just after another is part of that one, unless that is already over.
            let is_apart = rest.start > last_start + MIN_POINTS || rest.start >= last_end;
            let has_room = is_apart && rest.len() >= MIN_POINTS;
            // Early in a creep, noise easily makes a jump.
            let is_early = (rest.start - last_start) as f64 <= BRIEF * rest.len() as f64;
            let creeps_on = || is_early && creep::onset(series, &rest) == Some(rest.start);
            if has_room && is_jump(series, noise, rest.start, rest.end) && !creeps_on() {
                extents.extend(extent_of_jump(series, &self.segments[index..]));
            }
        }

        let mut rises: Vec<Rise> = Vec::new();
        for (index, extent) in extents.iter().enumerate() {
            let own_end = extents.get(index + 1).map_or(extent.end, |next| next.start.min(extent.end));
            // A brief rise just before may have been the machine's, and be over. So it is no past to compare with.
            if let Some(brief) = rises.last_mut().filter(|last| last.own.len() as f64 <= BRIEF * extent.len() as f64) {
                brief.end = brief.end.min(extent.start);
            }
            let below = rises.iter().rfind(|rise| rise.end > extent.start);
            let baseline = below.map_or_else(|| self.usual.clone(), |below| vec![below.clearest()]);
            rises.push(Rise::new(series, baseline, extent.start..own_end, extent.end));
        }
        rises
    }
}

/// `None` if the jump comes after the first of these segments.
fn extent_of_jump(series: &Series, segments: &[Points]) -> Option<Points> {
    let (first, later) = segments.split_first()?;
    let before = series.mean_level(&(first.start - MIN_POINTS..first.start));
    let after = series.mean_level(&(first.start..first.start + MIN_POINTS));
    let recovered = before + RECOVERED * (after - before);
    let is_up = |segment: &Points| series.mean_level(segment) > recovered;
    let is_way_in = series.mean_level(first) >= before + MIN_CHANGE && later.first().is_some_and(is_up);
    let end = lasting_return(series, later, recovered).unwrap_or(segments.last()?.end);
    (is_up(first) || is_way_in).then_some(first.start..end)
}

/// Where the segments come down to `level`, and for more than a dip.
fn lasting_return(series: &Series, segments: &[Points], level: f64) -> Option<usize> {
    let end = segments.last()?.end;
    let is_down = |segment: &Points| series.mean_level(segment) <= level;
    let stretches = segments.chunk_by(|one, next| is_down(one) == is_down(next));
    let mut returns = stretches.filter(|stretch| is_down(&stretch[0]));
    let lasting = returns.find(|stretch| count(stretch) >= MIN_POINTS || stretch[stretch.len() - 1].end == end)?;
    Some(lasting[0].start)
}

/// A running median, which takes out blips and dips that are too brief to have a level of their own.
fn settled_level(series: &Series, point: usize) -> f64 {
    let around = point.saturating_sub(MIN_POINTS - 1)..series.len().min(point + MIN_POINTS);
    median(series.levels()[around].iter().copied())
}

fn is_jump(series: &Series, noise: &Noise, at: usize, end: usize) -> bool {
    // Pairs of points, with one left out between them, since a change comes within a point.
    let pair = |start: usize| (settled_level(series, start) + settled_level(series, start + 1)) / 2.0;
    let starts = [at.saturating_sub(6), at - 3, at + 1, at + 4];
    let [earlier, before, after, later] = starts.map(|start| pair(start.min(end - 2)));
    let jump = after.min(later) - before;
    jump >= MIN_JUMP.max(noise.threshold(2, 2)) && jump >= ABRUPT * (before - earlier)
}

/// The first of the last few `calm` points that are clearly slower than the rest, or else their end.
fn way_in(series: &Series, calm: Points) -> usize {
    let levels = series.levels();
    let usual = median(levels[calm.clone()].iter().copied());
    let scatter = median(levels[calm.clone()].iter().map(|level| (level - usual).abs()));
    let is_slow = |&point: &usize| levels[point] - usual >= MIN_CHANGE.max(2.0 * SIGNIFICANT * scatter);
    calm.end - calm.skip(MIN_POINTS).rev().take(MIN_POINTS).take_while(is_slow).count()
}

impl Rise {
    fn new(series: &Series, mut baseline: Vec<Points>, own: Points, end: usize) -> Self {
        let mut calm_start = own.start;
        for segment in baseline.iter().rev() {
            calm_start = if segment.end == calm_start { segment.start } else { calm_start };
        }
        let (onset, shape) = match creep::onset(series, &(calm_start..own.end)) {
            Some(onset) => (onset, Shape::Creep),
            None => (way_in(series, calm_start..own.start), Shape::Sudden),
        };
        // Creep from the very start is compared with its own first steps.
        let baseline_end = onset.max(baseline[0].start + MIN_POINTS);
        baseline.retain(|segment| segment.start < baseline_end);
        baseline.iter_mut().for_each(|segment| segment.end = segment.end.min(baseline_end));
        Self { baseline, own: onset..own.end, end, shape }
    }

    /// The later half of creep, or all of a sudden change.
    pub fn clearest(&self) -> Points {
        let skipped = if self.shape == Shape::Creep { self.own.len() / 2 } else { 0 };
        self.own.start + skipped..self.own.end
    }
}
