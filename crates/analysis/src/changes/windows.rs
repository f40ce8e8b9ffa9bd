//! Turns what was found among the points into windows of bins.

use super::excursions::{self, Excursion, Rise};
use super::noise::Noise;
use super::recurrence::{MAX_POINTS_OF_PAUSE, Recurrence};
use super::result::{Shape, Slowdown, Stalls};
use super::series::{MIN_POINTS, Points, Series};
use crate::axis::Axis;
use crate::ids::Bins;
use crate::window::Window;

pub struct Windows<'a> {
    axis: &'a Axis,
    steps_by_bin: &'a [f64],
    series: &'a Series,
    noise: &'a Noise,
    /// By bin: whether it is in a stall that has an account of its own.
    is_stall: Vec<bool>,
}

impl<'a> Windows<'a> {
    pub fn new(
        axis: &'a Axis,
        steps_by_bin: &'a [f64],
        series: &'a Series,
        noise: &'a Noise,
        recurrences: &[Recurrence],
    ) -> Self {
        let mut is_stall = vec![false; axis.bins];
        for stall in recurrences.iter().flat_map(|recurrence| &recurrence.stalls) {
            is_stall[series.bins(stall)].fill(true);
        }
        Self { axis, steps_by_bin, series, noise, is_stall }
    }

    pub fn bins(&self, points: &Points) -> Bins {
        self.series.bins(points).into()
    }

    fn with_stalls(&self, parts: &[Points]) -> Window {
        Window::of_bins(self.axis, self.steps_by_bin, parts.iter().flat_map(|points| self.bins(points).iter()))
    }

    pub fn without_stalls(&self, parts: &[Points]) -> Window {
        let mut calm = parts.iter().flat_map(|it| self.bins(it).iter()).filter(|&bin| !self.is_stall[bin]).peekable();
        if calm.peek().is_none() {
            return self.with_stalls(parts);
        }
        Window::of_bins(self.axis, self.steps_by_bin, calm)
    }

    fn clarity(&self, baseline: &Window, baseline_points: usize, now: &Window, points: usize) -> f64 {
        (now.step_s() / baseline.step_s()).ln() / self.noise.threshold(baseline_points, points)
    }

    pub fn of_excursion(&self, excursion: &Excursion) -> Vec<Slowdown> {
        let slowdown = |rise: Rise| {
            let baseline = self.without_stalls(&rise.baseline);
            let clearest = self.without_stalls(&[rise.clearest()]);
            Slowdown {
                clarity: self.clarity(&baseline, excursions::count(&rise.baseline), &clearest, rise.clearest().len()),
                whole: self.with_stalls(std::slice::from_ref(&(rise.own.start..rise.end))),
                own: self.without_stalls(std::slice::from_ref(&rise.own)),
                baseline,
                clearest,
                shape: rise.shape,
                is_brief: rise.own.len() <= MAX_POINTS_OF_PAUSE,
            }
        };
        excursion.rises(self.series, self.noise).into_iter().map(slowdown).collect()
    }

    /// `points` have stalls among them, and `baseline` has none.
    pub fn of_later_stalls(&self, points: &Points, baseline: Window, baseline_points: usize) -> Slowdown {
        let whole = self.with_stalls(std::slice::from_ref(points));
        let own = self.without_stalls(std::slice::from_ref(points));
        let clarity = self.clarity(&baseline, baseline_points, &own, points.len());
        Slowdown { baseline, whole, clearest: own.clone(), own, shape: Shape::Intermittent, is_brief: false, clarity }
    }

    pub fn of_stalls(&self, recurrence: &Recurrence, steady: &Points) -> Stalls {
        // The calm right beside each stall has its pace, also where the run has slowed.
        let sides = |stall: &Points| {
            let before = stall.start.saturating_sub(MIN_POINTS).max(steady.start)..stall.start;
            before.chain(stall.end..(stall.end + MIN_POINTS).min(steady.end))
        };
        let mut beside: Vec<usize> = recurrence.stalls.iter().flat_map(sides).collect();
        beside.sort_unstable();
        beside.dedup();
        let beside: Vec<Points> = beside.into_iter().map(|point| point..point + 1).collect();
        Stalls {
            count: recurrence.stalls.len(),
            is_even: recurrence.is_even,
            during: self.with_stalls(&recurrence.stalls),
            calm: self.without_stalls(&beside),
        }
    }
}
