//! The cells of a notebook.

use perfmpi_analysis::notebook::CellReport;
use perfmpi_dataset::Name;
use perfmpi_units::NumberFormat::{Amount, Bytes, Integer, Percent, Seconds};

use crate::document::Document;
use crate::table::{Column, Table};

const MAX_CELLS: usize = 25;

/// Whose resources a level counts.
pub fn level_name(level: Name) -> &'static str {
    match level.0 {
        "user" => "all your processes",
        "node" => "the whole node",
        "slurm" => "the Slurm job on this node",
        _ => "the kernel and its children",
    }
}

/// `None` if the cell finished.
pub fn unusual_outcome(outcome: Option<Name>) -> Option<&'static str> {
    let outcome = outcome.map_or("unfinished", |outcome| outcome.0);
    (outcome != "finished").then_some(outcome)
}

fn notes(cell: &CellReport, level: Name) -> String {
    let mut notes = Vec::from_iter(unusual_outcome(cell.outcome));
    if let Some(used) = cell.levels.get(&level) {
        notes.extend(used.bound.map(|bound| bound.words()));
        notes.extend(used.unused_gpu_bytes.map(|_| "GPU unused"));
    }
    notes.join(", ")
}

fn first_line(cell: &CellReport) -> String {
    let mut lines = cell.code.0.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    if lines.next().is_some() { format!("{first} …") } else { first.into() }
}

/// The last is the code.
pub fn columns(level: Name) -> Vec<Column<'static, CellReport>> {
    type C = Column<'static, CellReport>;
    vec![
        C::number("cell", Integer, |cell| cell.cell),
        C::number("time", Seconds, |cell| cell.duration_s),
        C::number("cores", Amount, move |cell| Some(cell.levels.get(&level)?.cpu_cores?.mean)),
        C::number("memory", Bytes, move |cell| Some(cell.levels.get(&level)?.memory_bytes?.max)),
        C::number("GPU", Percent, move |cell| Some(cell.levels.get(&level)?.gpu_utilisation?.mean)),
        C::text("", move |cell| notes(cell, level)),
        C::text("code", first_line),
    ]
}

pub fn explanation(level: Name) -> String {
    format!("Mean cores and GPU, and peak memory, of {}.", level_name(level))
}

/// For a report on the whole run. Of many cells it has the longest.
pub fn print(document: &mut impl Document, cells: &[CellReport]) {
    if cells.is_empty() {
        return;
    }
    let level = Name::new("process");
    let mut shown: Vec<&CellReport> = cells.iter().collect();
    shown.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
    shown.truncate(MAX_CELLS);
    shown.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    document.heading(&match cells.len() {
        all if all > MAX_CELLS => format!("Cells (the longest {MAX_CELLS} of {all})"),
        _ => "Cells".into(),
    });
    document.paragraph("  ", &explanation(level));
    document.table(Table::for_print(&columns(level), shown));
}
