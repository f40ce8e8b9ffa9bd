//! The axis of time, with what is marked on every plot.

use perfmpi_report::explore::Range;

use super::sheet::{Area, CENTRE, MUTED, RULE, Sheet, TICK};
use crate::ticks::ticks;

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

    /// Its labels go under the area.
    pub fn draw(&self, sheet: &mut Sheet, area: Area) {
        for (time_s, label) in ticks(self.range, (area.width / LABEL_WIDTH).into()) {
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
