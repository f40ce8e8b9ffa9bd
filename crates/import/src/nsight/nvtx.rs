//! NVTX's ranges and marks.

use anyhow::Result;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{LOOSE_DEPTH, MAX_NESTED_DEPTH, Region};
use rustc_hash::FxHashMap;

use super::database::{Database, NVTX};
use super::nvtx_events::{COLUMNS, Domains, LOOSE, text, times};
use super::placement::Placement;
use super::survey::Export;
use crate::sink::{Sink, TracedCall};

pub fn read(
    database: &Database,
    export: &Export,
    placement: &Placement,
    takes_mpi: bool,
    sink: &mut Sink,
) -> Result<()> {
    let Some(all) = database.select(NVTX, COLUMNS) else { return Ok(()) };
    let domains = Domains::read(database)?;
    // The ends of the ranges that are open on one thread, and of the outermost that is counted under each name.
    let mut open = Vec::new();
    let mut outermost = FxHashMap::default();
    let mut of_thread = None;
    database.query(NVTX, &format!("{all} ORDER BY 3, 1, 2 DESC NULLS FIRST"), |row| {
        let Some(((start_ns, end_ns), (owner, thread))) = times(row).zip(placement.thread(row)) else { return Ok(()) };
        let process = owner.process;
        let (start_ns, end_ns) = placement.shifted((start_ns, end_ns.unwrap_or(placement.end_ns)));
        if let Some(function) = domains.mpi_function(database, row) {
            if takes_mpi && export.processes.get(&row.thread(2).0).is_some_and(|it| !it.has_mpi_tables) {
                let (function, described) = sink.mpi.function(Name::new(&function));
                let communicator = crate::functions::is_collective(&described).then_some(0);
                sink.mpi.call(
                    process,
                    thread,
                    start_ns,
                    TracedCall { end_ns, function, communicator, ..TracedCall::default() },
                );
            }
            return Ok(());
        }
        if of_thread.replace((process, thread)) != Some((process, thread)) {
            open.clear();
            outermost.clear();
        }
        open.truncate(open.partition_point(|&outer_ns| outer_ns > start_ns));
        let is_pushed = !LOOSE.contains(&row.get(3).unwrap_or(0));
        let nests = is_pushed && open.last().is_none_or(|&outer_ns| end_ns <= outer_ns);
        let depth = if nests { open.len() as u32 } else { LOOSE_DEPTH };
        if depth < MAX_NESTED_DEPTH {
            open.push(end_ns);
        }
        let name = sink.annotations.bounded_name(domains.of(row), &text(database, row).unwrap_or("unknown".into()));
        let outer_ns = outermost.entry(sink.annotations.stem(name)).or_insert(i64::MIN);
        let recurses = is_pushed && end_ns <= *outer_ns;
        if is_pushed && !recurses {
            *outer_ns = end_ns;
        }
        sink.annotations.region(Region { process, thread, start_ns, end_ns, name, depth }, recurses)
    })
}
