//! Headings, paragraphs and tables as data, for HTML to show.

use serde::Serialize;

use crate::document::Document;
use crate::table::Table;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Block {
    Heading { text: String },
    Paragraph { text: String },
    Table { table: Table },
}

#[derive(Default)]
pub struct Blocks(pub Vec<Block>);

impl Document for Blocks {
    const MAX_ROWS: usize = 25;

    fn heading(&mut self, heading: &str) {
        self.0.push(Block::Heading { text: heading.into() });
    }

    fn paragraph(&mut self, _: &str, text: &str) {
        self.0.push(Block::Paragraph { text: text.into() });
    }

    fn table(&mut self, table: Table) {
        self.0.push(Block::Table { table });
    }
}

/// A section of the page.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Section {
    pub title: String,
    pub explanation: String,
    pub blocks: Vec<Block>,
}

impl Section {
    /// `None` if the table has no rows.
    pub fn of_table(title: &str, explanation: &str, table: Table) -> Option<Self> {
        let has_rows = !table.rows.is_empty();
        has_rows.then(|| Self {
            title: title.into(),
            explanation: explanation.into(),
            blocks: vec![Block::Table { table }],
        })
    }

    /// A section as print has it. `write` must begin with a heading and a paragraph, or write nothing.
    pub fn as_printed(write: impl FnOnce(&mut Blocks)) -> Option<Self> {
        let mut blocks = Blocks::default();
        write(&mut blocks);
        let mut blocks = blocks.0.into_iter();
        match (blocks.next()?, blocks.next()?) {
            (Block::Heading { text: title }, Block::Paragraph { text: explanation }) => {
                Some(Self { title, explanation, blocks: blocks.collect() })
            }
            _ => None,
        }
    }
}
