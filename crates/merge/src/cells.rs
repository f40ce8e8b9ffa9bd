//! The cells that a notebook's kernel has recorded.

use std::collections::BTreeMap;

use perfmpi_dataset::{Name, tables};
use perfmpi_format::notebook::{Cell, Outcome};
use perfmpi_format::records::Record;

#[derive(Clone)]
pub struct RecordedCell {
    pub cell: Cell,
    pub end: Option<(u64, Outcome)>,
}

/// By their start.
#[derive(Clone, Default)]
pub struct Cells(BTreeMap<u64, RecordedCell>);

impl Cells {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Cell(cell) => _ = self.0.entry(cell.start_ns).or_insert(RecordedCell { cell: *cell, end: None }),
            Record::CellEnd { span, outcome } => {
                self.0.entry(span.start_ns()).and_modify(|cell| cell.end = Some((span.end_ns, outcome)));
            }
            _ => {}
        }
    }

    /// The depth of a recorded region, below its cell.
    #[inline]
    pub fn depth_of(&self, thread: u32, depth: u32) -> u32 {
        depth + u32::from(thread == 0 && depth < tables::MAX_NESTED_DEPTH && !self.0.is_empty())
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    /// What to call the files of Python's frames, which are temporary ones.
    pub fn file_names(&self) -> BTreeMap<Name, Name> {
        self.0.values().map(|RecordedCell { cell, .. }| (Name::new(&cell.file), name_of(cell.number))).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &RecordedCell> {
        self.0.values()
    }
}

pub fn name_of(cell: u32) -> Name {
    Name::new(&format!("Cell {cell}"))
}
