//! Cells and levels, as users name them.

use std::str::FromStr;

use anyhow::{Result, bail};
use perfmpi_dataset::tables::NotebookCell;
use perfmpi_dataset::{Name, ranges};

/// Each range has both of its ends. A negative one counts from the last cell.
#[derive(Clone, Debug, PartialEq)]
pub struct CellChoice(Vec<[Option<i64>; 2]>);

impl FromStr for CellChoice {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let text = typed.replace("..", ":").replace(['−', '–'], "-").replace(['[', ']'], "");
        let text = text.split(':').map(str::trim).collect::<Vec<_>>().join(":");
        let end = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
        let range = |item: &str| {
            let with_dash = item.split_once('-').filter(|(first, _)| !first.is_empty());
            let (first, last) = item.split_once(':').or(with_dash).unwrap_or((item, item));
            Some([end(first)?, end(last)?])
        };
        let items = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty());
        let ranges = items.map(range).collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty());
        ranges.map(Self).ok_or_else(|| "expected cells such as 5, 2:8, :5 or -3:".into())
    }
}

impl CellChoice {
    pub(super) fn among(&self, cells: &[NotebookCell]) -> Result<Vec<NotebookCell>> {
        let is_chosen = |&(at, cell): &(usize, &NotebookCell)| {
            let measure = |end: i64| if end < 0 { at as i64 - cells.len() as i64 } else { cell.cell.into() };
            self.0.iter().any(|[first, last]| {
                first.is_none_or(|first| measure(first) >= first) && last.is_none_or(|last| measure(last) <= last)
            })
        };
        let chosen: Vec<_> = cells.iter().enumerate().filter(is_chosen).map(|(_, cell)| *cell).collect();
        match (&chosen[..], cells) {
            ([], []) => bail!("no cell has been recorded yet"),
            ([], _) => bail!("no such cell was recorded; there are {}", ranges::format(cells.iter().map(|it| it.cell))),
            _ => Ok(chosen),
        }
    }
}

pub fn parse_level(typed: &str) -> Result<Name, String> {
    match typed.trim().to_lowercase().as_str() {
        "process" | "kernel" | "tree" => Ok(Name::new("process")),
        "user" => Ok(Name::new("user")),
        "node" | "system" | "host" => Ok(Name::new("node")),
        "slurm" | "job" => Ok(Name::new("slurm")),
        _ => Err(format!("there is no level {typed:?}; choose process, user, node or slurm")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_chosen_as_people_type_them() {
        let cells = [2, 3, 5, 8].map(|cell| NotebookCell { cell, ..NotebookCell::default() });
        let chosen = |typed: &str| -> Option<Vec<u32>> {
            Some(typed.parse::<CellChoice>().ok()?.among(&cells).ok()?.iter().map(|it| it.cell).collect())
        };
        for typed in ["3:5", " 3 : 7", "3-5", "3..5", "[3, 5]", "-3:-2", "3:-2", "5 3"] {
            assert_eq!(chosen(typed), Some(vec![3, 5]), "{typed:?}");
        }
        assert_eq!([":3", "-1", "-9:"].map(chosen), [vec![2, 3], vec![8], vec![2, 3, 5, 8]].map(Some));
        assert_eq!(["", "4", "5:3", "x", "1:2:3"].map(chosen), [const { None }; 5]);
    }
}
