//! The output of a cell, as text and as HTML at once.

use serde::Serialize;

use crate::PlainText;
use crate::document::Document;
use crate::escape::escape_html;
use crate::table::{Align, Table};

const WIDTH: usize = 100;

/// What Jupyter shows.
#[derive(Default, Serialize)]
pub struct MimeBundle {
    #[serde(rename = "text/plain")]
    pub text: String,
    #[serde(rename = "text/html", skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    #[serde(rename = "image/svg+xml", skip_serializing_if = "Option::is_none")]
    pub svg: Option<String>,
}

/// The HTML is for a page that is not ours, and so has none of our styles.
pub struct Output {
    text: PlainText,
    html: String,
}

impl Output {
    pub fn new() -> Self {
        Self { text: PlainText::new(WIDTH), html: String::new() }
    }

    pub fn finish(self) -> MimeBundle {
        MimeBundle { text: self.text.finish(), html: Some(self.html), svg: None }
    }

    /// `edit` may change the HTML of each row's cells. It gets the row's index.
    pub fn table_with(&mut self, table: Table, edit: impl Fn(usize, &mut [String])) {
        let alignments = table.alignments();
        let titles: Vec<String> = table.headers.iter().map(|header| escape_html(&header.title)).collect();
        let head = row_html("th", &titles, &alignments);
        let mut body = String::new();
        for (index, row) in table.rows.iter().enumerate() {
            let mut cells: Vec<String> = row.iter().map(|cell| escape_html(&cell.text())).collect();
            edit(index, &mut cells);
            body += &row_html("td", &cells, &alignments);
        }
        self.html += &format!(
            "<table style=\"margin-left: 0; table-layout: auto\">\n<thead>{head}</thead>\n<tbody>{body}</tbody></table>\n"
        );
        self.text.table(table);
    }
}

fn row_html(tag: &str, cells: &[String], alignments: &[Align]) -> String {
    let mut html = String::new();
    for (cell, &align) in cells.iter().zip(alignments) {
        let side = if align == Align::Left { "left" } else { "right" };
        html += &format!(r#"<{tag} style="text-align: {side}; vertical-align: top">{cell}</{tag}>"#);
    }
    format!("<tr>{html}</tr>\n")
}

impl Document for Output {
    fn heading(&mut self, heading: &str) {
        self.paragraph("", heading);
    }

    fn paragraph(&mut self, prefix: &str, text: &str) {
        self.text.paragraph(prefix, text);
        self.html += &format!("<div>{}</div>\n", escape_html(text));
    }

    fn table(&mut self, table: Table) {
        self.table_with(table, |_, _| {});
    }
}
