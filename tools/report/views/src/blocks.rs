//! Headings, paragraphs and tables as data, for HTML to show.

use serde::Serialize;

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
