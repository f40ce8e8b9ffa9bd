//! Headings, paragraphs and tables as data, for HTML to show.

use serde::Serialize;

use crate::printable;
use crate::tables::Layout;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Block {
    Heading {
        text: String,
    },
    Paragraph {
        text: String,
    },
    /// A heading that starts with `<` is for a left-aligned column.
    Table {
        headings: Vec<String>,
        rows: Vec<Vec<String>>,
    },
}

#[derive(Default)]
pub struct Blocks(pub Vec<Block>);

impl Layout for Blocks {
    const MOST_ROWS: usize = 25;

    fn heading(&mut self, heading: &str) {
        self.0.push(Block::Heading { text: heading.into() });
    }

    fn paragraph(&mut self, _: &str, text: &str) {
        self.0.push(Block::Paragraph { text: text.into() });
    }

    fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.0.push(Block::Table {
            headings: headings.map(String::from).into(),
            rows: rows.into_iter().map(Vec::from).collect(),
        });
    }
}

pub fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;")
}

/// For a page that is not ours, and so has none of our styles. The cells are HTML already.
pub fn plain_table(headings: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let row = |tag: &str, cells: Vec<String>| -> String {
        let side = |heading: &String| if heading.starts_with('<') { "left" } else { "right" };
        let cell = |(cell, heading)| {
            format!(r#"<{tag} style="text-align: {}; vertical-align: top">{cell}</{tag}>"#, side(heading))
        };
        format!("<tr>{}</tr>\n", cells.into_iter().zip(headings).map(cell).collect::<String>())
    };
    let head = row("th", headings.iter().map(|heading| escaped(heading.trim_start_matches('<'))).collect());
    let body: String = rows.map(|cells| row("td", cells)).collect();
    format!(
        "<table style=\"margin-left: 0; table-layout: auto\">\n<thead>{head}</thead>\n<tbody>{body}</tbody></table>\n"
    )
}

impl Blocks {
    pub fn fragment(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading { text } | Block::Paragraph { text } => format!("<div>{}</div>\n", escaped(text)),
            Block::Table { headings, rows } => {
                plain_table(headings, rows.iter().map(|cells| cells.iter().map(|cell| escaped(cell)).collect()))
            }
        };
        self.0.iter().map(block).collect()
    }
}
