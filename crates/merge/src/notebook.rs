//! A notebook's cells and levels, as rows.

use anyhow::Result;
use perfmpi_dataset::{Draft, Name, tables};
use perfmpi_format::notebook::LevelSample;

use crate::cells::{RecordedCell, name_of};
use crate::job::Process;

/// Past those of the recorded regions.
const REGIONS_PART: usize = 9999;

/// A cell without an end lasts until the next.
fn cell_rows(process: &Process) -> Vec<tables::NotebookCell> {
    let cells: Vec<&RecordedCell> = process.cells.iter().collect();
    let mut rows = Vec::new();
    for (at, RecordedCell { cell, end }) in cells.iter().enumerate() {
        let start_ns = process.clock.at(cell.start_ns);
        let next_ns = cells.get(at + 1).map_or(process.end_ns(), |next| process.clock.at(next.cell.start_ns));
        rows.push(tables::NotebookCell {
            process: process.id,
            cell: cell.number,
            start_ns,
            end_ns: end.map_or(next_ns, |(end_ns, _)| process.clock.at(end_ns)).max(start_ns),
            outcome: end.map(|(_, outcome)| Name(outcome.name())),
            code: Name::new(&cell.code),
        });
    }
    rows
}

/// Each cell is an outermost region too, and so shows on the timeline and in every export.
pub fn write_cells(processes: &[Process], draft: &Draft) -> Result<()> {
    let cells: Vec<_> = processes.iter().flat_map(cell_rows).collect();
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
