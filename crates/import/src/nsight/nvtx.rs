//! NVTX's ranges and marks.

use anyhow::Result;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::Region;

use super::database::{Database, NVTX};
use super::nvtx_events::{COLUMNS, Domains, LOOSE, text, times};
use super::placement::Placement;
use super::survey::Export;
use crate::sink::{Nesting, Sink, TracedCall};

pub fn read(
    database: &Database,
    export: &Export,
    placement: &Placement,
    takes_mpi: bool,
    sink: &mut Sink,
) -> Result<()> {
    let Some(all) = database.select(NVTX, COLUMNS) else { return Ok(()) };
    let domains = Domains::read(database)?;
    let mut nesting = Nesting::default();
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
        let is_pushed = !LOOSE.contains(&row.get(3).unwrap_or(0));
        let name = sink.annotations.bounded_name(domains.of(row), &text(database, row).unwrap_or("unknown".into()));
        nesting.add(Region { process, thread, start_ns, end_ns, name, depth: 0 }, is_pushed, &mut sink.annotations)
    })
}
