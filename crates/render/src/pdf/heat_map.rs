//! A heat map of GPUs or ranks by time, for a fraction from 0 to 1.

use std::ops::Range;

use perfmpi_analysis::series::Layer;

use super::flow::Flow;
use crate::chart::TimeAxis;
use crate::drawing::colour::{Colour, blend};
use crate::drawing::{Anchor, Drawing, Pen, Point, Rect, SMALL_STRONG, TICK};

const GRADIENT: [Colour; 4] = [[254, 246, 222], [250, 180, 90], [213, 84, 20], [92, 20, 32]];
const NO_DATA: Colour = [190; 3];

/// Neighbouring cells of one shade are one shape, which keeps the file small.
const SHADES: usize = 21;

const ROW_HEIGHT: f32 = 9.0;
const MAX_HEIGHT: f32 = 200.0;
const LABELS_WIDTH: f32 = 76.0;
const LEGEND_WIDTH: f32 = 84.0;

/// Of more, neighbours share a row, which shows the lowest of their values.
const MAX_ROWS: usize = 256;

/// There is a label for each of the layer's rows.
pub fn draw(flow: &mut Flow, time: &TimeAxis, layer: &Layer, labels: &[String]) {
    let group_size = labels.len().div_ceil(MAX_ROWS);
    let rows = labels.len().div_ceil(group_size);
    let height = (rows as f32 * ROW_HEIGHT).clamp(2.0 * ROW_HEIGHT, MAX_HEIGHT);
    let (drawing, bounds) = flow.take(height + 33.0);
    let area =
        Rect { x: bounds.x + LABELS_WIDTH, y: bounds.y + 16.0, width: bounds.width - LABELS_WIDTH - 8.0, height };
    drawing.text((bounds.x, bounds.y + 10.0), Anchor::Start, layer.metric.title, SMALL_STRONG);
    draw_legend(drawing, (bounds.right(), bounds.y + 10.0));

    let row_height = height / rows as f32;
    let rows_per_label = ((ROW_HEIGHT / row_height).ceil() as usize).next_power_of_two();
    let mut cells_by_shade = vec![Vec::new(); SHADES];
    for row in 0..rows {
        let members = row * group_size..((row + 1) * group_size).min(labels.len());
        let y = area.y + row as f32 * row_height;
        if row % rows_per_label == 0 {
            let label = drawing.font.fit(&labels[members.start], TICK, LABELS_WIDTH - 4.0);
            drawing.text((area.x - 3.0, y + row_height / 2.0 + 2.3), Anchor::End, &label, TICK);
        }
        for (shade, bins) in runs_of_one_shade(layer, members) {
            let x = time.bin_edge(area, layer.bin_s, bins.start);
            let width = time.bin_edge(area, layer.bin_s, bins.end) - x;
            cells_by_shade[shade].push(Rect { x, y, width, height: row_height }.corners());
        }
    }
    drawing.fill(area, NO_DATA);
    for (shade, cells) in cells_by_shade.into_iter().enumerate() {
        // Without an edge that overlaps, a viewer would show the grey between the cells.
        let edges = cells.iter().map(|corners| [&corners[..], &corners[..1]].concat()).collect();
        let pen = Pen { width: (row_height / 4.0).min(0.3), ..Pen::thin(colour(shade)) };
        drawing.polygons(cells, colour(shade));
        drawing.polylines(edges, pen);
    }
    time.hatch_start_up(drawing, area);
    time.draw(drawing, area);
}

fn colour(shade: usize) -> Colour {
    let position = (shade * (GRADIENT.len() - 1)) as f32 / (SHADES - 1) as f32;
    let stop = (position as usize).min(GRADIENT.len() - 2);
    blend(GRADIENT[stop], GRADIENT[stop + 1], position - stop as f32)
}

/// Each shade with its bins, for the lowest value in these rows of the layer.
fn runs_of_one_shade(layer: &Layer, members: Range<usize>) -> Vec<(usize, Range<usize>)> {
    let mut runs: Vec<(usize, Range<usize>)> = vec![];
    for bin in 0..layer.bins {
        let values = members.clone().filter_map(|member| layer.row(member)[bin]);
        let Some(lowest) = values.reduce(f32::min) else { continue };
        let shade = (lowest.clamp(0.0, 1.0) * (SHADES - 1) as f32).round() as usize;
        match runs.last_mut() {
            Some((last_shade, bins)) if *last_shade == shade && bins.end == bin => bins.end += 1,
            _ => runs.push((shade, bin..bin + 1)),
        }
    }
    runs
}

fn draw_legend(drawing: &mut Drawing, (right, y): Point) {
    drawing.text((right, y), Anchor::End, "no data", TICK);
    drawing.fill(Rect { x: right - 32.0, y: y - 5.5, width: 6.0, height: 6.0 }, NO_DATA);
    drawing.text((right - 58.0, y), Anchor::Start, "100 %", TICK);
    let left = right - 60.0 - LEGEND_WIDTH;
    drawing.text((left - 2.0, y), Anchor::End, "0 %", TICK);
    for shade in 0..SHADES {
        let x = left + LEGEND_WIDTH * shade as f32 / SHADES as f32;
        drawing.fill(Rect { x, y: y - 5.5, width: left + LEGEND_WIDTH - x, height: 6.0 }, colour(shade));
    }
}
