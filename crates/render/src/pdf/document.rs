//! Takes the report's headings, paragraphs and tables into the PDF.

use super::flow::{Flow, WIDTH};
use super::font::EmbeddedFont;
use crate::document::Document;
use crate::drawing::colour::{RULE, SKY};
use crate::drawing::{Anchor, BODY, Drawing, FontMetrics, HINT, Pen, Rect, SMALL, TextStyle};
use crate::table::{Align, Cell, Table};

const ROW_HEIGHT: f32 = 12.0;
const MIN_GUTTER: f32 = 12.0;
const BAR_CHARACTER_WIDTH: f32 = 5.0;

/// A longer table may be split over pages.
const MAX_ROWS_KEPT_TOGETHER: usize = 24;

impl Document for Flow {
    fn heading(&mut self, heading: &str) {
        self.pending_heading = Some(heading.into());
    }

    fn paragraph(&mut self, _: &str, text: &str) {
        self.text(0.0, text, BODY);
    }

    fn table(&mut self, table: Table) {
        draw_table(self, table);
    }
}

fn draw_table(flow: &mut Flow, table: Table) {
    let alignments = table.alignments();
    let rows = table.rows_with_titles();
    let widths = column_widths(&rows);
    let gutter = MIN_GUTTER + (spare_width(&widths) / widths.len() as f32).min(MIN_GUTTER);
    flow.keep_together(rows.len().min(MAX_ROWS_KEPT_TOGETHER) as f32 * ROW_HEIGHT);
    for (index, row) in rows.iter().enumerate() {
        if row.iter().all(|cell| cell.text().is_empty()) {
            continue;
        }
        let (drawing, area) = flow.take(ROW_HEIGHT);
        let style = if index == 0 { HINT } else { SMALL };
        let mut x = area.x;
        for ((cell, &width), &align) in row.iter().zip(&widths).zip(&alignments) {
            draw_cell(drawing, Rect { x, width, ..area }, cell, align, style);
            x += width + gutter;
        }
        drawing.line((area.x, area.bottom()), (x - gutter, area.bottom()), Pen::thin(RULE));
    }
    flow.gap(4.0);
}

fn bar_width(cell: &Cell) -> Option<f32> {
    Some(cell.bar_length()? as f32 * BAR_CHARACTER_WIDTH)
}

fn spare_width(widths: &[f32]) -> f32 {
    WIDTH - (widths.iter().sum::<f32>() + MIN_GUTTER * (widths.len() - 1) as f32)
}

/// The widest columns give way until the table fits.
fn column_widths(rows: &[Vec<Cell>]) -> Vec<f32> {
    let mut widths = vec![0f32; rows[0].len()];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = width.max(bar_width(cell).unwrap_or_else(|| EmbeddedFont.width(&cell.text(), SMALL)));
        }
    }
    while spare_width(&widths) < 0.0 {
        let Some(widest) = widths.iter_mut().max_by(|a, b| a.total_cmp(b)) else { break };
        *widest = (*widest - 1.0).min(WIDTH);
    }
    widths
}

fn draw_cell(drawing: &mut Drawing, area: Rect, cell: &Cell, align: Align, style: TextStyle) {
    if let Some(width) = bar_width(cell) {
        return drawing.fill(Rect { x: area.x, y: area.y + 3.0, width: width.min(area.width), height: 6.0 }, SKY);
    }
    let text = EmbeddedFont.fit(&cell.text(), style, area.width);
    let baseline = area.y + 8.8;
    match align {
        Align::Left => drawing.text((area.x, baseline), Anchor::Start, &text, style),
        Align::Right => drawing.text((area.right(), baseline), Anchor::End, &text, style),
    }
}
