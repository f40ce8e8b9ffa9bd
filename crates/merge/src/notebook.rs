//! A notebook's cells and levels, as rows.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{Draft, Name, tables};
use perfmpi_format::notebook::{Cell, LevelSample, Outcome};
use perfmpi_format::records::Record;

use crate::job::Process;

/// Past those of the recorded regions.
const REGIONS_PART: usize = 9999;

type End = (u64, Outcome);

/// By their start, each with its end.
#[derive(Clone, Default)]
pub struct Cells(BTreeMap<u64, (Cell, Option<End>)>);

impl Cells {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Cell(cell) => _ = self.0.entry(cell.start_ns).or_insert((*cell, None)),
            Record::CellEnd { span, outcome } => {
                self.0.entry(span.start_ns()).and_modify(|cell| cell.1 = Some((span.end_ns, outcome)));
            }
            _ => {}
        }
    }

    /// The depth of a recorded region, below its cell.
    #[inline]
    pub fn depth_of(&self, thread: u32, depth: u32) -> u32 {
        depth + u32::from(thread == 0 && depth < tables::DEEPEST && !self.0.is_empty())
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    /// What to call the files of Python's frames, which are temporary ones.
    pub fn file_names(&self) -> BTreeMap<Name, Name> {
        self.0.values().map(|(cell, _)| (Name::new(&cell.file), name_of(cell.number))).collect()
    }

    /// One without an end lasts until the next.
    fn rows(&self, process: &Process) -> Vec<tables::NotebookCell> {
        let next_starts = self.0.keys().skip(1).map(|&start_ns| process.clock.at(start_ns)).chain([process.end_ns()]);
        let row = |((cell, end), next_ns): (&(Cell, Option<End>), i64)| {
            let start_ns = process.clock.at(cell.start_ns);
            tables::NotebookCell {
                process: process.id,
                cell: cell.number,
                start_ns,
                end_ns: end.map_or(next_ns, |end| process.clock.at(end.0)).max(start_ns),
                outcome: end.map(|end| Name(end.1.name())),
                code: Name::new(&cell.code),
            }
        };
        self.0.values().zip(next_starts).map(row).collect()
    }
}

fn name_of(cell: u32) -> Name {
    Name::new(&format!("Cell {cell}"))
}

/// Each cell is an outermost region too, and so shows on the timeline and in every export.
pub fn write_cells(processes: &[Process], draft: &Draft) -> Result<()> {
    let cells: Vec<_> = processes.iter().flat_map(|process| process.cells.rows(process)).collect();
    let region = |&tables::NotebookCell { process, cell, start_ns, end_ns, .. }: &_| tables::Region {
        process,
        thread: 0,
        start_ns,
        end_ns,
        name: name_of(cell),
        depth: 0,
    };
    draft.write(REGIONS_PART, cells.iter().map(region))?;
    draft.write(0, cells)
}

/// `span` is the sample's, on the job's clock.
pub fn level_rows(process: u32, span: (i64, i64), sample: &LevelSample) -> impl Iterator<Item = tables::LevelSample> {
    sample.levels.iter().map(move |(level, usage)| tables::LevelSample {
        process,
        level: Name(level.name()),
        cell: sample.cell,
        start_ns: span.0,
        end_ns: span.1,
        ..tables::LevelSample::of_recorded(usage)
    })
}
