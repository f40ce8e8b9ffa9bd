//! Tables of whole numbers, kept by column because that compresses well.

use rustc_hash::FxHashMap;

/// Stands for a value that is missing.
pub const NONE: i64 = -1;

/// Declares a table with these columns, and a `new` that takes its rows. A column named `start` holds the change from the row before.
macro_rules! columns {
    ($(#[$doc:meta])* $name:ident { $($column:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Default, serde::Serialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        struct $name {
            $($column: Vec<i64>,)*
        }

        impl $name {
            fn new(rows: impl IntoIterator<Item = [i64; [$(stringify!($column)),*].len()]>) -> Self {
                let mut table = Self::default();
                for [$($column),*] in rows {
                    $(table.$column.push($column);)*
                }
                $(if stringify!($column) == "start" {
                    $crate::explore::columns::delta_encode(&mut table.$column);
                })*
                table
            }
        }
    };
}
pub(super) use columns;

pub fn delta_encode(values: &mut [i64]) {
    for index in (1..values.len()).rev() {
        values[index] -= values[index - 1];
    }
}

/// Gives each text a number: its index in the list.
#[derive(Default)]
pub struct Texts {
    pub list: Vec<String>,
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
