//! Paragraphs and tables that fit a given width.

use textwrap::core::display_width;

use crate::tables::{Layout, with_units_bound};

/// No column is squeezed below this.
const NARROWEST: usize = 8;

/// Users' text must not reach the terminal as control codes, nor reorder the line.
pub fn printable(text: &str) -> String {
    let is_special = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_special(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn shorten(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.to_owned();
    }
    let fitting = text.char_indices().map(|(at, _)| &text[..at]).take_while(|start| display_width(start) < width);
    format!("{}…", fitting.last().unwrap_or_default())
}

pub struct Page {
    pub width: usize,
    pub text: String,
}

impl Page {
    pub fn line(&mut self, line: &str) {
        self.text += shorten(printable(line).trim_end(), self.width).as_str();
        self.text.push('\n');
    }

    pub fn heading(&mut self, heading: &str) {
        self.line("");
        self.paragraph("", heading);
    }

    /// Lines after the first are indented as far as `lead` reaches.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(lead.len());
        let text = with_units_bound(&printable(text));
        let options = textwrap::Options::new(self.width).initial_indent(lead).subsequent_indent(&indent);
        for line in textwrap::wrap(&text, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) {
            self.line(&line.replace('\u{a0}', " "));
        }
    }

    /// A heading that starts with `<` is for a left-aligned column. Those are shortened first; then the last columns go.
    pub fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let is_left = headings.map(|heading| heading.starts_with('<'));
        let head = headings.map(|heading| heading.trim_start_matches('<').to_owned());
        let rows: Vec<[String; N]> =
            std::iter::once(head).chain(rows).map(|row| row.map(|cell| printable(&cell))).collect();
        let mut widths: Vec<usize> =
            (0..N).map(|at| rows.iter().map(|row| display_width(&row[at])).max().unwrap_or(0)).collect();
        while widths.iter().map(|width| width + 2).sum::<usize>() > self.width {
            let can_shrink = |&at: &usize| is_left[at] && widths[at] > NARROWEST.max(self.width / 4);
            match (0..widths.len()).filter(can_shrink).max_by_key(|&at| widths[at]) {
                Some(widest) => widths[widest] -= 1,
                None => drop(widths.pop()),
            }
        }
        for row in rows.iter().filter(|row| row.iter().any(|cell| !cell.is_empty())) {
            let cell = |(at, &width): (usize, &usize)| {
                let text = shorten(&row[at], width);
                let padding = " ".repeat(width - display_width(&text));
                if is_left[at] { format!("  {text}{padding}") } else { format!("  {padding}{text}") }
            };
            self.line(&widths.iter().enumerate().map(cell).collect::<String>());
        }
    }
}

impl Layout for Page {
    fn heading(&mut self, heading: &str) {
        Page::heading(self, heading);
    }

    fn paragraph(&mut self, lead: &str, text: &str) {
        Page::paragraph(self, lead, text);
    }

    fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        Page::table(self, headings, rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_to_its_width_and_shows_control_codes_as_text() {
        let mut page = Page { width: 24, text: String::new() };
        page.table(
            ["<name", "n"],
            [["訓練訓練訓練訓練訓練訓練".into(), "1".into()], ["\x1b[2J\n".into(), "20".into()]],
        );
        assert_eq!(page.text, "  name                 n\n  訓練訓練訓練訓練…    1\n  \\u{1b}[2J\\n         20\n");
    }
}
