//! The axis of time, with what is marked on every plot.

use perfmpi_analysis::explore::Range;

use super::sheet::{Area, CENTRE, MUTED, RULE, Sheet, TICK};

/// From a second up, in seconds.
const ROUND_STEPS: [f64; 17] =
    [1., 2., 5., 10., 15., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 14400., 21600., 43200.];
const LABEL_WIDTH: f32 = 40.0;
const HATCH_EVERY: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct TimeAxis {
    pub range: Range,
    /// Where start-up ends, if it is to be hatched.
    pub start_up_until_s: Option<f64>,
}

impl TimeAxis {
    pub fn x(&self, area: Area, time_s: f64) -> f32 {
        let (from_s, to_s) = self.range;
        area.x + area.width * ((time_s - from_s) / (to_s - from_s).max(1e-9)).clamp(0.0, 1.0) as f32
    }

    /// The left edge of a bin.
    pub fn edge(&self, area: Area, bin_s: f64, bin: usize) -> f32 {
        self.x(area, self.range.0 + bin as f64 * bin_s)
    }

    fn ticks(&self, width: f32) -> impl Iterator<Item = (f64, String)> {
        let (from_s, to_s) = self.range;
        let least_s = ((to_s - from_s) * f64::from(LABEL_WIDTH / width)).max(1e-6);
        let decimal = |unit: f64| {
            let decade = 10f64.powf((least_s / unit).log10().floor()) * unit;
            [1.0, 2.0, 5.0].map(|it| it * decade).into_iter().find(|&step| step >= least_s).unwrap_or(10.0 * decade)
        };
        let step_s = match least_s {
            ..0.5 => decimal(1.0),
            _ => ROUND_STEPS.into_iter().find(|&step| step >= least_s).unwrap_or_else(|| decimal(86400.0)),
        };
        let (unit_s, unit) = match step_s {
            ..60.0 => (1.0, "s"),
            ..3600.0 => (60.0, "min"),
            _ => (3600.0, "h"),
        };
        let decimals = (-step_s.log10()).ceil().max(0.0) as usize;
        let times = ((from_s / step_s).ceil() as u64..=(to_s / step_s) as u64).map(move |at| at as f64 * step_s);
        times.map(move |time_s| (time_s, format!("{:.decimals$} {unit}", time_s / unit_s)))
    }

    /// Its labels go under the area.
    pub fn draw(&self, sheet: &mut Sheet, area: Area) {
        for (time_s, label) in self.ticks(area.width) {
            let x = self.x(area, time_s);
            sheet.rule((x, area.bottom()), (x, area.bottom() + 2.0), MUTED);
            sheet.text((x, area.bottom() + 8.5), CENTRE, &label, TICK);
        }
        sheet.rule((area.x, area.bottom()), (area.right(), area.bottom()), MUTED);
    }

    pub fn hatch_start_up(&self, sheet: &mut Sheet, area: Area) {
        let Some(right) = self.start_up_until_s.map(|until_s| self.x(area, until_s)) else { return };
        let (width, height) = (right - area.x, area.height);
        let stripe = |at: usize| {
            let reach = at as f32 * HATCH_EVERY;
            let ends = [(reach - height).max(0.0), reach.min(width)];
            ends.map(|across| (area.x + across, area.y + reach - across)).to_vec()
        };
        let mut stripes: Vec<_> = (1..((width + height) / HATCH_EVERY).ceil() as usize).map(stripe).collect();
        stripes.push(vec![(right, area.y), (right, area.bottom())]);
        sheet.lines(stripes, super::sheet::blend(RULE, MUTED, 0.3), 0.4, &[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_from_a_moment_to_a_week() {
        let labels = |range| TimeAxis { range, start_up_until_s: None }.ticks(160.0).map(|it| it.1).collect::<Vec<_>>();
        assert_eq!(labels((0.0, 0.07)), ["0.00 s", "0.02 s", "0.04 s", "0.06 s"]);
        assert_eq!(labels((50.0, 400.0)), ["2 min", "4 min", "6 min"]);
        assert_eq!(labels((0.0, 604_800.0)), ["0 h", "48 h", "96 h", "144 h"]);
        assert_eq!(labels((0.0, 0.0)).len(), 1);
    }
}
