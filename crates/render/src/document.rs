//! What the sections of a report are written to: plain text, a PDF, or blocks for HTML.

use crate::table::Table;

/// For a table that can be long.
pub const MAX_ROWS: usize = 8;

const UNITS: [&str; 7] = [" %", " s ", " s.", " s,", " s;", " ms", " µs"];

pub trait Document {
    const MAX_ROWS: usize = MAX_ROWS;

    fn heading(&mut self, heading: &str);
    /// Only plain text shows `prefix`.
    fn paragraph(&mut self, prefix: &str, text: &str);
    fn table(&mut self, table: Table);
}

/// Puts a no-break space between each number and its unit.
pub fn bind_units(text: &str) -> String {
    UNITS.iter().fold(text.to_owned(), |text, unit| text.replace(unit, &unit.replacen(' ', "\u{a0}", 1)))
}
