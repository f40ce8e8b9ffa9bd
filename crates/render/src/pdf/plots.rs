//! Plots over time: a band with its histogram, and lines.

use perfmpi_analysis::distribution::{Distribution, round_top};
use perfmpi_analysis::series::Track;
use perfmpi_units::Unit;

use super::axis::TimeAxis;
use super::flow::Flow;
use super::sheet::*;

pub const PLOT_HEIGHT: f32 = 77.0;

const TITLE: Style = Style { size: 8.0, ..STRONG };
const HEAD: f32 = 15.0;
const FOOT: f32 = 16.0;
const LABELS: f32 = 38.0;
const HISTOGRAM: f32 = 30.0;
const BETWEEN: f32 = 14.0;

/// So that lines differ in more than colour.
const PENS: [(Colour, &[f32]); 6] =
    [(BLUE, &[]), (RED, &[]), (GREEN, &[3., 1.]), (PINK, &[1., 1.]), (ORANGE, &[5., 1., 1., 1.]), (SKY, &[1., 2.])];

pub enum Plot<'a> {
    Band(&'a Distribution),
    /// With a moment to mark.
    Lines(&'a Track, Option<f64>),
}

struct Frame<'a> {
    area: Area,
    time: &'a TimeAxis,
    top: f64,
    bin_s: f64,
}

impl Frame<'_> {
    fn draw(&self, sheet: &mut Sheet, unit: Unit) {
        self.time.hatch_start_up(sheet, self.area);
        for level in [0.0, self.top / 2.0, self.top] {
            let y = self.y(level);
            sheet.rule((self.area.x, y), (self.area.right(), y), RULE);
            sheet.text((self.area.x - 3.0, y + 2.3), RIGHT, &unit.show(level), TICK);
        }
        self.time.draw(sheet, self.area);
    }

    fn y(&self, value: f64) -> f32 {
        self.area.bottom() - self.area.height * (value / self.top).clamp(0.0, 1.0) as f32
    }

    /// A stepped line for each stretch that has values.
    fn steps(&self, values: &[Option<f32>]) -> Vec<Vec<At>> {
        let bins: Vec<(usize, Option<f32>)> = values.iter().copied().enumerate().collect();
        let level = |&(bin, value): &(usize, Option<f32>)| {
            Some([bin, bin + 1].map(|edge| self.time.edge(self.area, self.bin_s, edge))).zip(value)
        };
        let line = |stretch: &[_]| {
            stretch
                .iter()
                .filter_map(level)
                .flat_map(|(edges, value)| edges.map(|x| (x, self.y(value.into()))))
                .collect()
        };
        bins.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).filter(|it| it[0].1.is_some()).map(line).collect()
    }
}

/// Two to a row.
pub fn draw_all(flow: &mut Flow, time: &TimeAxis, plots: &[Plot]) {
    for pair in plots.chunks(2) {
        let (sheet, row) = flow.take(PLOT_HEIGHT);
        for (at, plot) in pair.iter().enumerate() {
            let width = (row.width - BETWEEN) / 2.0;
            let cell = Area { x: row.x + at as f32 * (width + BETWEEN), width, ..row };
            match plot {
                Plot::Band(distribution) => band(sheet, cell, time, distribution),
                Plot::Lines(track, mark_s) => lines(sheet, cell, time, track, *mark_s),
            }
        }
    }
}

/// Writes the title. Returns where its line goes on, and the area of the plot.
fn titled(sheet: &mut Sheet, cell: Area, title: &str, right_margin: f32) -> (At, Area) {
    sheet.text((cell.x, cell.y + 8.0), LEFT, title, TITLE);
    let (width, height) = (cell.width - LABELS - right_margin, cell.height - HEAD - FOOT);
    ((cell.x + TITLE.width(title) + 6.0, cell.y + 8.0), Area { x: cell.x + LABELS, y: cell.y + HEAD, width, height })
}

fn band(sheet: &mut Sheet, cell: Area, time: &TimeAxis, distribution: &Distribution) {
    let Distribution { metric, top, bin_s, histogram, .. } = distribution;
    let (after_title, area) = titled(sheet, cell, metric.title, HISTOGRAM + 5.0);
    distribution.mean.inspect(|&mean| sheet.text(after_title, LEFT, &format!("mean {}", metric.unit.show(mean)), HINT));
    let frame = Frame { area, time, top: *top, bin_s: *bin_s };
    let edges = frame.steps(&distribution.high).into_iter().zip(frame.steps(&distribution.low));
    let outlines = edges.map(|(high, low)| high.into_iter().chain(low.into_iter().rev()).collect());
    sheet.shapes(outlines.collect(), blend(BLUE, WHITE, 0.72));
    frame.draw(sheet, metric.unit);
    sheet.lines(frame.steps(&distribution.median), BLUE, 0.9, &[]);

    let (x, height) = (area.right() + 5.0, area.height / histogram.len() as f32);
    sheet.fill(Area { x, width: HISTOGRAM, ..area }, PANEL);
    let bar = |(class, &share): (usize, &f32)| {
        let y = area.bottom() - (class + 1) as f32 * height;
        (share > 0.0).then(|| Area { x, y, width: (share * HISTOGRAM).max(0.3), height: 0.9 * height }.corners())
    };
    sheet.shapes(histogram.iter().enumerate().filter_map(bar).collect(), BLUE);
    sheet.text((x + HISTOGRAM, area.y - 2.5), RIGHT, "of the time", TICK);
    sheet.text((x + HISTOGRAM, area.bottom() + 8.5), RIGHT, "100 %", TICK);
}

fn lines(sheet: &mut Sheet, cell: Area, time: &TimeAxis, track: &Track, mark_s: Option<f64>) {
    let ((mut x, y), area) = titled(sheet, cell, track.metric.title, 5.0);
    let most = track.lines.iter().flat_map(|line| &line.values).flatten().fold(0.0, |most: f32, &it| most.max(it));
    let frame = Frame { area, time, top: round_top(track.metric.unit, most.into()), bin_s: track.bin_s };
    frame.draw(sheet, track.metric.unit);
    for (at, (line, (colour, dashes))) in track.lines.iter().zip(PENS).enumerate() {
        sheet.lines(frame.steps(&line.values), colour, 0.9, dashes);
        if track.metric.key != "steps" {
            let label = TICK.fitted(&line.label, (cell.right() - x) / (track.lines.len() - at) as f32 - 11.0);
            sheet.lines(vec![vec![(x, y - 2.3), (x + 7.0, y - 2.3)]], colour, 1.2, dashes);
            sheet.text((x + 8.5, y), LEFT, &label, TICK);
            x += TICK.width(&label) + 12.0;
        }
    }
    let mark = mark_s.map(|mark_s| time.x(area, mark_s)).map(|x| vec![(x, area.y), (x, area.bottom())]);
    sheet.lines(mark.into_iter().collect(), INK, 0.6, &[2.0, 1.5]);
}
