//! The time axis of a chart or a heat map.

use perfmpi_report::explore::Range;

use super::ticks::ticks;
use crate::drawing::colour::{MUTED, RULE, blend};
use crate::drawing::{Anchor, Drawing, Pen, Rect, TICK};

const LABEL_WIDTH: f32 = 40.0;
const HATCH_SPACING: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct TimeAxis {
    pub range: Range,
    /// Where start-up ends, if it is to be hatched.
    pub start_up_until_s: Option<f64>,
}

impl TimeAxis {
    /// What its labels take under the plot area.
    pub const HEIGHT: f32 = 16.0;

    pub fn new(range: Range) -> Self {
        Self { range, start_up_until_s: None }
    }

    pub fn x(&self, area: Rect, time_s: f64) -> f32 {
        let (from_s, to_s) = self.range;
        let fraction = (time_s - from_s) / (to_s - from_s).max(1e-9);
        area.x + area.width * fraction.clamp(0.0, 1.0) as f32
    }

    /// The left edge of a bin.
    pub fn bin_edge(&self, area: Rect, bin_s: f64, bin: usize) -> f32 {
        self.x(area, self.range.0 + bin as f64 * bin_s)
    }

    pub fn draw(&self, drawing: &mut Drawing, area: Rect) {
        let y = area.bottom();
        for (time_s, label) in ticks(self.range, (area.width / LABEL_WIDTH).into()) {
            let x = self.x(area, time_s);
            drawing.line((x, y), (x, y + 2.0), Pen::thin(MUTED));
            drawing.text((x, y + 8.5), Anchor::Middle, &label, TICK);
        }
        drawing.line((area.x, y), (area.right(), y), Pen::thin(MUTED));
    }

    pub fn hatch_start_up(&self, drawing: &mut Drawing, area: Rect) {
        let Some(until_s) = self.start_up_until_s else { return };
        let right = self.x(area, until_s);
        let width = right - area.x;
        let mut stripes = vec![];
        for stripe in 1..((width + area.height) / HATCH_SPACING).ceil() as usize {
            // A stripe holds the points whose distances from the left and from the top add up to this.
            let distance = stripe as f32 * HATCH_SPACING;
            let ends = [(distance - area.height).max(0.0), distance.min(width)];
            stripes.push(ends.map(|from_left| (area.x + from_left, area.y + distance - from_left)).to_vec());
        }
        stripes.push(vec![(right, area.y), (right, area.bottom())]);
        drawing.polylines(stripes, Pen::thin(blend(RULE, MUTED, 0.3)));
    }
}
