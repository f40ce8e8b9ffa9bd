//! A heat map of GPUs or ranks by time, for a share from 0 to 1.

use perfmpi_analysis::series::Layer;

use super::axis::TimeAxis;
use super::flow::Flow;
use super::sheet::*;

const HEAT: [Colour; 4] = [[254, 246, 222], [250, 180, 90], [213, 84, 20], [92, 20, 32]];
const NO_DATA: Colour = [190; 3];

/// Neighbouring cells of one shade are one shape, which keeps the file small.
const SHADES: usize = 21;

const ROW: f32 = 9.0;
const TALLEST: f32 = 200.0;
const LABELS: f32 = 76.0;
const KEY: f32 = 84.0;

/// Of more, a row shows the one that stands out most.
const MOST_ROWS: usize = 256;

fn colour(shade: usize) -> Colour {
    let place = (shade * (HEAT.len() - 1)) as f32 / (SHADES - 1) as f32;
    let below = (place as usize).min(HEAT.len() - 2);
    blend(HEAT[below], HEAT[below + 1], place - below as f32)
}

/// There is a label for each of the layer's rows. Where rows are joined, the lowest value shows.
pub fn draw(flow: &mut Flow, time: &TimeAxis, layer: &Layer, labels: &[String]) {
    let group = labels.len().div_ceil(MOST_ROWS);
    let rows = labels.len().div_ceil(group);
    let height = (rows as f32 * ROW).clamp(2.0 * ROW, TALLEST);
    let (sheet, band) = flow.take(height + 33.0);
    let area = Area { x: band.x + LABELS, y: band.y + 16.0, width: band.width - LABELS - 8.0, height };
    sheet.text((band.x, band.y + 10.0), LEFT, layer.metric.title, Style { size: 8.0, ..STRONG });
    key(sheet, (band.right(), band.y + 10.0));

    let (row_height, mut shapes) = (height / rows as f32, vec![Vec::new(); SHADES]);
    let label_every = (ROW / row_height).ceil() as usize;
    for row in 0..rows {
        let (members, y) = (row * group..((row + 1) * group).min(labels.len()), area.y + row as f32 * row_height);
        let shade = |bin: usize| {
            let value = members.clone().filter_map(|member| layer.row(member)[bin]).reduce(f32::min)?;
            Some((value.clamp(0.0, 1.0) * (SHADES - 1) as f32).round() as usize)
        };
        let shades: Vec<_> = (0..layer.bins).map(|bin| (bin, shade(bin))).collect();
        for run in shades.chunk_by(|a, b| a.1 == b.1) {
            let [x, right] = [run[0].0, run[0].0 + run.len()].map(|bin| time.edge(area, layer.bin_s, bin));
            run[0]
                .1
                .inspect(|&shade| shapes[shade].push(Area { x, y, width: right - x, height: row_height }.corners()));
        }
        if row % (label_every.next_power_of_two()) == 0 {
            let label = TICK.fitted(&labels[members.start], LABELS - 4.0);
            sheet.text((area.x - 3.0, y + row_height / 2.0 + 2.3), RIGHT, &label, TICK);
        }
    }
    sheet.fill(area, NO_DATA);
    for (shade, shapes) in shapes.into_iter().enumerate() {
        // A viewer would show the grey between the cells, without an edge that overlaps.
        let edges = shapes.iter().map(|corners: &Vec<At>| [&corners[..], &corners[..1]].concat()).collect();
        sheet.shapes(shapes, colour(shade));
        sheet.lines(edges, colour(shade), (row_height / 4.0).min(0.3), &[]);
    }
    time.hatch_start_up(sheet, area);
    time.draw(sheet, area);
}

fn key(sheet: &mut Sheet, (right, y): At) {
    sheet.text((right, y), RIGHT, "no data", TICK);
    sheet.fill(Area { x: right - 32.0, y: y - 5.5, width: 6.0, height: 6.0 }, NO_DATA);
    sheet.text((right - 58.0, y), LEFT, "100 %", TICK);
    let left = right - 60.0 - KEY;
    sheet.text((left - 2.0, y), RIGHT, "0 %", TICK);
    for shade in 0..SHADES {
        let x = left + KEY * shade as f32 / SHADES as f32;
        sheet.fill(Area { x, y: y - 5.5, width: left + KEY - x, height: 6.0 }, colour(shade));
    }
}
