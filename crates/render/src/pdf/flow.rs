//! Lays paragraphs, tables and pictures down the page, and begins the next when one is full.

use super::sheet::{Area, BODY, HINT, LEFT, RIGHT, RULE, SKY, STRONG, Sheet, Style};
use crate::tables::{BAR, Layout, with_units_bound};

/// A4.
pub const PAPER: (f32, f32) = (595.0, 842.0);
pub const MARGIN: f32 = 44.0;
pub const WIDTH: f32 = PAPER.0 - 2.0 * MARGIN;
const BOTTOM: f32 = PAPER.1 - MARGIN - 6.0;

const LEADING: f32 = 1.35;
const CELL: Style = Style { size: 8.0, ..BODY };
const ROW: f32 = 12.0;
const GUTTER: f32 = 12.0;
const BAR_STEP: f32 = 5.0;

#[derive(Default)]
pub struct Flow {
    /// Each with what its foot says.
    pub sheets: Vec<(Sheet, String)>,
    /// Titles, with the sheets that they are on.
    pub chapters: Vec<(String, usize)>,
    y: f32,
    /// A heading waits for what it heads, to stay with it.
    heading: Option<String>,
}

/// A word that is longer than a line is cut where that ends.
pub fn wrap(text: &str, style: Style, width: f32) -> Vec<String> {
    let (text, mut lines) = (style.face().legible(&with_units_bound(text)), Vec::new());
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let most = style.face().start(rest, width / style.size);
        let is_whole = most.len() == rest.len() || rest[most.len()..].starts_with(' ');
        let end = most.rfind(' ').filter(|&space| space > 0 && !is_whole).unwrap_or(most.len());
        lines.push(rest[..end].replace('\u{a0}', " "));
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

impl Flow {
    pub fn chapter(&mut self, title: &str) {
        self.chapters.push((title.into(), self.sheets.len()));
        self.new_page();
        self.words(0.0, title, Style { size: 17.0, ..STRONG });
    }

    pub fn new_page(&mut self) {
        let foot = self.chapters.last().map(|(title, _)| title.clone()).unwrap_or_default();
        self.sheets.push((Sheet::default(), foot));
        self.y = MARGIN;
    }

    pub fn gap(&mut self, height: f32) {
        self.y += height;
    }

    /// Goes to the next page unless so much fits here.
    pub fn keep_together(&mut self, height: f32) {
        let heading = self.heading.take();
        if self.y + height + if heading.is_some() { 32.0 } else { 0.0 } > BOTTOM && self.y > MARGIN {
            self.new_page();
        }
        if let Some(heading) = heading {
            self.gap(if self.y > MARGIN { 11.0 } else { 0.0 });
            self.words(0.0, &heading, Style { size: 11.0, ..STRONG });
        }
    }

    /// The same, unless that would leave this page mostly blank.
    pub fn prefer_together(&mut self, height: f32, least: f32) {
        self.keep_together(if self.y < PAPER.1 * 0.4 { least } else { height });
    }

    /// The next band of the page, to draw in.
    pub fn take(&mut self, height: f32) -> (&mut Sheet, Area) {
        self.keep_together(height);
        let (area, last) = (Area { x: MARGIN, y: self.y, width: WIDTH, height }, self.sheets.len() - 1);
        self.y += height;
        (&mut self.sheets[last].0, area)
    }

    pub fn words(&mut self, indent: f32, text: &str, style: Style) {
        self.labelled(("", style), indent, text, style);
    }

    /// The label stands in the indent of the first line.
    pub fn labelled(&mut self, (label, of_label): (&str, Style), indent: f32, text: &str, style: Style) {
        let lines = wrap(text, style, WIDTH - indent);
        self.keep_together(lines.len().min(4) as f32 * style.size * LEADING);
        for (at, line) in lines.iter().enumerate() {
            let (sheet, area) = self.take(style.size * LEADING);
            if at == 0 && !label.is_empty() {
                sheet.text((area.x, area.y + style.size), LEFT, label, of_label);
            }
            sheet.text((area.x + indent, area.y + style.size), LEFT, line, style);
        }
        self.gap(2.5);
    }
}

fn bar_width(cell: &str) -> Option<f32> {
    cell.starts_with(BAR).then(|| cell.chars().count() as f32 * BAR_STEP).filter(|_| cell.chars().all(|c| c == BAR))
}

impl Layout for Flow {
    fn heading(&mut self, heading: &str) {
        self.heading = Some(heading.into());
    }

    fn paragraph(&mut self, _: &str, text: &str) {
        self.words(0.0, text, BODY);
    }

    fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let is_left = headings.map(|heading| heading.starts_with('<'));
        let head = headings.map(|heading| heading.trim_start_matches('<').to_owned());
        let rows: Vec<[String; N]> = std::iter::once(head).chain(rows).collect();
        let width = |cell: &String| bar_width(cell).unwrap_or_else(|| CELL.width(cell));
        let mut widths: [f32; N] = std::array::from_fn(|at| rows.iter().map(|row| width(&row[at])).fold(0.0, f32::max));
        let excess = |widths: &[f32]| widths.iter().sum::<f32>() + GUTTER * (N - 1) as f32 - WIDTH;
        while excess(&widths) > 0.0 {
            let widest = (0..N).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
            widths[widest] = (widths[widest] - 1.0).min(WIDTH);
        }
        let gutter = GUTTER + (-excess(&widths) / N as f32).min(GUTTER);
        self.keep_together(rows.len().min(24) as f32 * ROW);
        for (number, row) in rows.iter().enumerate().filter(|(_, row)| row.iter().any(|cell| !cell.is_empty())) {
            let ((sheet, area), style) = (self.take(ROW), if number == 0 { HINT } else { CELL });
            let mut x = area.x;
            for ((cell, width), is_left) in row.iter().zip(widths).zip(is_left) {
                let anchor = if is_left { LEFT } else { RIGHT };
                match bar_width(cell) {
                    Some(bar) => sheet.fill(Area { x, y: area.y + 3.0, width: bar.min(width), height: 6.0 }, SKY),
                    None => sheet.text((x + anchor * width, area.y + 8.8), anchor, &style.fitted(cell, width), style),
                }
                x += width + gutter;
            }
            sheet.rule((area.x, area.bottom()), (x - gutter, area.bottom()), RULE);
        }
        self.gap(4.0);
    }
}
