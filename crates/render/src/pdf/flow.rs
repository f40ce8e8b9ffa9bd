//! Lays paragraphs, tables and pictures down the page, and begins the next when one is full.

use super::font::{EmbeddedFont, Typeface};
use crate::document::bind_units;
use crate::drawing::{Anchor, Drawing, Rect, STRONG, TextStyle};

// A4.
pub const PAPER_WIDTH: f32 = 595.0;
pub const PAPER_HEIGHT: f32 = 842.0;
pub const MARGIN: f32 = 44.0;
pub const WIDTH: f32 = PAPER_WIDTH - 2.0 * MARGIN;
const BOTTOM: f32 = PAPER_HEIGHT - MARGIN - 6.0;

const LINE_SPACING: f32 = 1.35;
const HEADING_HEIGHT: f32 = 32.0;
const CHAPTER_STYLE: TextStyle = TextStyle { size: 17.0, ..STRONG };
const HEADING_STYLE: TextStyle = TextStyle { size: 11.0, ..STRONG };

pub struct Page {
    pub drawing: Drawing,
    pub footer: String,
}

pub struct Chapter {
    pub title: String,
    /// The index of its first page.
    pub page: usize,
}

#[derive(Default)]
pub struct Flow {
    pub pages: Vec<Page>,
    pub chapters: Vec<Chapter>,
    y: f32,
    /// A heading waits for what it heads, to stay with it.
    pub pending_heading: Option<String>,
}

/// A word that is longer than a line is cut where that ends.
fn wrap(text: &str, style: TextStyle, width: f32) -> Vec<String> {
    let face = Typeface::of(style);
    let text = face.legible(&bind_units(text));
    let mut lines = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let fitting = face.fitting_prefix(rest, width / style.size);
        let ends_with_word = fitting.len() == rest.len() || rest[fitting.len()..].starts_with(' ');
        let end = fitting.rfind(' ').filter(|&space| space > 0 && !ends_with_word).unwrap_or(fitting.len());
        lines.push(rest[..end].replace('\u{a0}', " "));
        rest = rest[end..].trim_start_matches(' ');
    }
    lines
}

impl Flow {
    pub fn chapter(&mut self, title: &str) {
        self.chapters.push(Chapter { title: title.into(), page: self.pages.len() });
        self.new_page();
        self.text(0.0, title, CHAPTER_STYLE);
    }

    /// Adds the pages and chapters of another flow.
    pub fn append(&mut self, other: Flow) {
        for chapter in other.chapters {
            self.chapters.push(Chapter { page: self.pages.len() + chapter.page, ..chapter });
        }
        self.pages.extend(other.pages);
    }

    fn new_page(&mut self) {
        let footer = self.chapters.last().map(|chapter| chapter.title.clone()).unwrap_or_default();
        self.pages.push(Page { drawing: Drawing::new(&EmbeddedFont), footer });
        self.y = MARGIN;
    }

    pub fn gap(&mut self, height: f32) {
        self.y += height;
    }

    /// Goes to the next page unless so much fits here.
    pub fn keep_together(&mut self, height: f32) {
        let heading = self.pending_heading.take();
        let heading_height = if heading.is_some() { HEADING_HEIGHT } else { 0.0 };
        if self.y + height + heading_height > BOTTOM && self.y > MARGIN {
            self.new_page();
        }
        if let Some(heading) = heading {
            self.gap(if self.y > MARGIN { 11.0 } else { 0.0 });
            self.text(0.0, &heading, HEADING_STYLE);
        }
    }

    /// The same, unless that would leave this page mostly blank.
    pub fn prefer_together(&mut self, height: f32, min_height: f32) {
        self.keep_together(if self.y < PAPER_HEIGHT * 0.4 { min_height } else { height });
    }

    /// The next strip of the page, to draw in.
    pub fn take(&mut self, height: f32) -> (&mut Drawing, Rect) {
        self.keep_together(height);
        let area = Rect { x: MARGIN, y: self.y, width: WIDTH, height };
        self.y += height;
        let last = self.pages.len() - 1;
        (&mut self.pages[last].drawing, area)
    }

    pub fn text(&mut self, indent: f32, text: &str, style: TextStyle) {
        self.labelled_text(("", style), indent, text, style);
    }

    /// The label stands in the indent of the first line.
    pub fn labelled_text(
        &mut self,
        (label, label_style): (&str, TextStyle),
        indent: f32,
        text: &str,
        style: TextStyle,
    ) {
        let lines = wrap(text, style, WIDTH - indent);
        self.keep_together(lines.len().min(4) as f32 * style.size * LINE_SPACING);
        for (index, line) in lines.iter().enumerate() {
            let (drawing, area) = self.take(style.size * LINE_SPACING);
            let baseline = area.y + style.size;
            if index == 0 && !label.is_empty() {
                drawing.text((area.x, baseline), Anchor::Start, label, label_style);
            }
            drawing.text((area.x + indent, baseline), Anchor::Start, line, style);
        }
        self.gap(2.5);
    }
}
