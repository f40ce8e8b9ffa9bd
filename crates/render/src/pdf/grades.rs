//! The two verdicts on the GPUs, and the bar of what they spent their time on.

use perfmpi_analysis::saturation::{Grade, Idle, Saturation, Verdict};
use perfmpi_units::percent;

use super::flow::Flow;
use super::sheet::*;

const COLOURS: [Colour; 4] = [RED, ORANGE, BLUE, GREEN];
const BETWEEN: f32 = 12.0;
const PADDING: f32 = 10.0;

pub fn draw(flow: &mut Flow, saturation: &Saturation) {
    let (sheet, row) = flow.take(84.0);
    let tile = Area { width: (row.width - BETWEEN) / 2.0, height: row.height - 8.0, ..row };
    verdict(sheet, tile, &saturation.utilisation);
    verdict(sheet, Area { x: tile.right() + BETWEEN, ..tile }, &saturation.arithmetic);
    saturation.idle.inspect(|idle| time_bar(flow, idle));
}

fn verdict(sheet: &mut Sheet, tile: Area, Verdict { title, mean, grade, limits, .. }: &Verdict) {
    let colour = grade.map_or(MUTED, |grade| COLOURS[grade as usize]);
    sheet.fill(tile, blend(colour, WHITE, 0.91));
    sheet.fill(Area { width: 3.0, ..tile }, colour);
    let (x, large) = (tile.x + PADDING + 3.0, Style { size: 18.0, ..STRONG });
    sheet.text((x, tile.y + 15.0), LEFT, title, STRONG);
    let words = mean.zip(*grade).map(|(mean, grade)| format!("{}  {}", percent(mean), grade.word()));
    sheet.text((x, tile.y + 36.0), LEFT, words.as_deref().unwrap_or("not measured"), large);

    // Each grade is as wide as the others, whatever its range.
    let (width, y) = ((tile.right() - PADDING - x) / 4.0, tile.y + 47.0);
    let edges = [0.0, limits[0], limits[1], limits[2], 1.0];
    for (at, own) in Grade::ALL.into_iter().enumerate() {
        let (x, is_given) = (x + at as f32 * width, Some(own) == *grade);
        let (fill, ink) =
            (blend(COLOURS[at], WHITE, if is_given { 0.0 } else { 0.65 }), if is_given { INK } else { MUTED });
        sheet.fill(Area { x, y, width: width - 1.0, height: 5.0 }, fill);
        sheet.text((x + width / 2.0, y + 13.0), CENTRE, own.word(), Style { is_bold: is_given, colour: ink, ..TICK });
        let range =
            if at == 3 { format!("> {} %", edges[3] * 100.0) } else { format!("≤ {} %", edges[at + 1] * 100.0) };
        sheet.text((x + width / 2.0, y + 21.0), CENTRE, &range, TICK);
        if let Some(mean) = mean.filter(|_| is_given) {
            let x = x + (width - 1.0) * ((mean - edges[at]) / (edges[at + 1] - edges[at])).clamp(0.0, 1.0) as f32;
            sheet.shapes(vec![vec![(x - 3.0, y - 5.0), (x + 3.0, y - 5.0), (x, y)]], INK);
        }
    }
}

fn time_bar(flow: &mut Flow, idle: &Idle) {
    let parts = [
        (1.0 - idle.total, GREEN, "busy"),
        (idle.mpi, RED, "idle: ranks in MPI"),
        (idle.computing, BLUE, "idle: host computing"),
        (idle.off_cpu, PINK, "idle: off the CPU"),
        (idle.unused, blend(MUTED, WHITE, 0.5), "unused"),
    ];
    let (sheet, area) = flow.take(32.0);
    let (mut x, mut key_x) = (area.x, area.x);
    for (share, colour, name) in parts.into_iter().filter(|part| part.0 >= 0.0005) {
        let (width, label) = (area.width * share as f32, format!("{} {name}", percent(share)));
        sheet.fill(Area { x, width, height: 11.0, ..area }, colour);
        sheet.fill(Area { x: key_x, y: area.y + 16.0, width: 6.0, height: 6.0 }, colour);
        sheet.text((key_x + 9.0, area.y + 22.0), LEFT, &label, HINT);
        (x, key_x) = (x + width, key_x + HINT.width(&label) + 18.0);
    }
}
