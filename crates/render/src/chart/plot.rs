//! Draws a chart.

use super::{Band, Chart, TimeAxis};
use crate::drawing::colour::{BLUE, Colour, GREEN, INK, ORANGE, PANEL, PINK, RED, RULE, SKY, WHITE, blend};
use crate::drawing::{Anchor, Drawing, HINT, Pen, Point, Rect, SMALL_STRONG, TICK};

// The margins around the plot area.
const TITLE_HEIGHT: f32 = 15.0;
const VALUE_LABELS_WIDTH: f32 = 38.0;
const HISTOGRAM_WIDTH: f32 = 30.0;
const RIGHT_GAP: f32 = 5.0;

/// From the middle of a tick's label to its baseline.
const TO_BASELINE: f32 = 2.3;

/// One for each series. They differ in more than colour.
const PENS: [Pen; 6] = [
    series_pen(BLUE, &[]),
    series_pen(RED, &[]),
    series_pen(GREEN, &[3.0, 1.0]),
    series_pen(PINK, &[1.0, 1.0]),
    series_pen(ORANGE, &[5.0, 1.0, 1.0, 1.0]),
    series_pen(SKY, &[1.0, 2.0]),
];
const MARKER_PEN: Pen = Pen { colour: INK, width: 0.6, dashes: &[2.0, 1.5] };

const fn series_pen(colour: Colour, dashes: &'static [f32]) -> Pen {
    Pen { colour, width: 0.9, dashes }
}

impl Chart {
    /// The part of `bounds` that the values take in a chart without a time axis or a histogram.
    pub fn lines_area(bounds: Rect) -> Rect {
        Rect {
            x: bounds.x + VALUE_LABELS_WIDTH,
            y: bounds.y + TITLE_HEIGHT,
            width: bounds.width - VALUE_LABELS_WIDTH - RIGHT_GAP,
            height: bounds.height - TITLE_HEIGHT,
        }
    }

    fn plot_area(&self, bounds: Rect) -> Rect {
        let mut area = Self::lines_area(bounds);
        if self.histogram.is_some() {
            area.width -= HISTOGRAM_WIDTH;
        }
        if !self.is_stacked {
            area.height -= TimeAxis::HEIGHT;
        }
        area
    }

    pub fn draw(&self, drawing: &mut Drawing, bounds: Rect, time: &TimeAxis) {
        let plot = Plot { chart: self, time, area: self.plot_area(bounds) };
        let indent = if self.is_stacked { VALUE_LABELS_WIDTH + 3.0 } else { 0.0 };
        self.draw_header(drawing, Rect { x: bounds.x + indent, width: bounds.width - indent, ..bounds });
        if let Some(band) = &self.band {
            plot.draw_band(drawing, band);
        }
        plot.draw_axes(drawing);
        for (series, pen) in self.series.iter().zip(PENS) {
            drawing.polylines(plot.stepped_lines(&series.values), pen);
            drawing.set_class_of_last("line");
        }
        if let Some(histogram) = &self.histogram {
            plot.draw_histogram(drawing, histogram);
        }
        if let Some(marker_s) = self.marker_s {
            let x = time.x(plot.area, marker_s);
            drawing.line((x, plot.area.y), (x, plot.area.bottom()), MARKER_PEN);
        }
    }

    /// The title, the note and the legend, on one line.
    fn draw_header(&self, drawing: &mut Drawing, bounds: Rect) {
        let font = drawing.font;
        let y = bounds.y + SMALL_STRONG.size;
        drawing.text((bounds.x, y), Anchor::Start, &self.title, SMALL_STRONG);
        let mut x = bounds.x + font.width(&self.title, SMALL_STRONG) + 6.0;
        if let Some(note) = &self.note {
            drawing.text((x, y), Anchor::Start, note, HINT);
            x += font.width(note, HINT) + 6.0;
        }
        for (index, (series, pen)) in self.series.iter().zip(PENS).enumerate() {
            let Some(label) = &series.label else { continue };
            let room = (bounds.right() - x) / (self.series.len() - index) as f32;
            let label = font.fit(label, TICK, room - 11.0);
            drawing.line((x, y - TO_BASELINE), (x + 7.0, y - TO_BASELINE), Pen { width: 1.2, ..pen });
            drawing.text((x + 8.5, y), Anchor::Start, &label, TICK);
            x += font.width(&label, TICK) + 12.0;
        }
    }
}

/// A chart in its place.
struct Plot<'a> {
    chart: &'a Chart,
    time: &'a TimeAxis,
    area: Rect,
}

impl Plot<'_> {
    fn y(&self, value: f64) -> f32 {
        self.area.bottom() - self.area.height * (value / self.chart.top).clamp(0.0, 1.0) as f32
    }

    /// A line for each run of bins that have values.
    fn stepped_lines(&self, values: &[Option<f32>]) -> Vec<Vec<Point>> {
        let mut lines = vec![];
        let mut line = vec![];
        for (bin, value) in values.iter().enumerate() {
            match *value {
                Some(value) => {
                    let edges = [bin, bin + 1].map(|edge| self.time.bin_edge(self.area, self.chart.bin_s, edge));
                    line.extend(edges.map(|x| (x, self.y(value.into()))));
                }
                None => lines.push(std::mem::take(&mut line)),
            }
        }
        lines.push(line);
        lines.retain(|line| !line.is_empty());
        lines
    }

    fn draw_axes(&self, drawing: &mut Drawing) {
        let Chart { top, unit, .. } = *self.chart;
        self.time.hatch_start_up(drawing, self.area);
        for level in [0.0, top / 2.0, top] {
            let y = self.y(level);
            drawing.line((self.area.x, y), (self.area.right(), y), Pen::thin(RULE));
            drawing.text((self.area.x - 3.0, y + TO_BASELINE), Anchor::End, &unit.show(level), TICK);
        }
        if !self.chart.is_stacked {
            self.time.draw(drawing, self.area);
        }
    }

    fn draw_band(&self, drawing: &mut Drawing, band: &Band) {
        let mut outlines = self.stepped_lines(&band.high);
        for (outline, lower_edge) in outlines.iter_mut().zip(self.stepped_lines(&band.low)) {
            outline.extend(lower_edge.into_iter().rev());
        }
        drawing.polygons(outlines, blend(BLUE, WHITE, 0.72));
    }

    fn draw_histogram(&self, drawing: &mut Drawing, fractions: &[f32]) {
        let area = Rect { x: self.area.right() + RIGHT_GAP, width: HISTOGRAM_WIDTH, ..self.area };
        let class_height = area.height / fractions.len() as f32;
        let mut bars = vec![];
        for (class, fraction) in fractions.iter().enumerate().filter(|(_, fraction)| **fraction > 0.0) {
            let y = area.bottom() - (class + 1) as f32 * class_height;
            let width = (fraction * area.width).max(0.3);
            bars.push(Rect { x: area.x, y, width, height: 0.9 * class_height }.corners());
        }
        drawing.fill(area, PANEL);
        drawing.polygons(bars, BLUE);
        drawing.text((area.right(), area.y - 2.5), Anchor::End, "of the time", TICK);
        drawing.text((area.right(), area.bottom() + 8.5), Anchor::End, "100 %", TICK);
    }
}

#[cfg(test)]
mod tests {
    use perfmpi_units::Unit;

    use super::*;

    #[test]
    fn a_line_steps_at_the_edges_of_bins_and_breaks_at_a_gap() {
        let chart = Chart { top: 4.0, ..Chart::new("", Unit::Count, 1.0, vec![]) };
        let area = Rect { x: 0.0, y: 0.0, width: 40.0, height: 8.0 };
        let plot = Plot { chart: &chart, time: &TimeAxis::new((0.0, 4.0)), area };
        assert_eq!(
            plot.stepped_lines(&[Some(1.0), Some(2.0), None, Some(9.0)]),
            [vec![(0.0, 6.0), (10.0, 6.0), (10.0, 4.0), (20.0, 4.0)], vec![(30.0, 0.0), (40.0, 0.0)]]
        );
    }
}
