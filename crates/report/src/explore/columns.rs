//! Tables of whole numbers, kept by column because that compresses well.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

/// Stands for a value that is missing.
pub const NONE: i64 = -1;

/// A column named `start` holds the change from the row before.
#[derive(Debug, Serialize)]
pub struct Columns(BTreeMap<&'static str, Vec<i64>>);

impl Columns {
    pub fn new<const N: usize>(names: [&'static str; N], rows: impl IntoIterator<Item = [i64; N]>) -> Self {
        let rows: Vec<[i64; N]> = rows.into_iter().collect();
        let column = |(at, name): (usize, &'static str)| {
            let before = |row: usize| if name == "start" && row > 0 { rows[row - 1][at] } else { 0 };
            (name, (0..rows.len()).map(|row| rows[row][at] - before(row)).collect())
        };
        Self(names.into_iter().enumerate().map(column).collect())
    }
}

/// Gives each text a number: its place in the list.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Texts {
    list: Vec<String>,
    #[serde(skip)]
    numbers: FxHashMap<String, i64>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> i64 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        self.numbers.insert(text.into(), self.list.len() as i64);
        self.list.push(text.into());
        self.list.len() as i64 - 1
    }
}
