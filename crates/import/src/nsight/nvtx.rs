//! NVTX's ranges and marks.

use std::borrow::Cow;

use anyhow::Result;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{DEEPEST, LOOSE_DEPTH, Region};
use rustc_hash::FxHashMap;

use super::database::{Database, Fields, NVTX};
use super::placement::Placement;
use super::survey::Export;
use crate::sink::{Sink, TracedCall};

pub const COLUMNS: &str = "start end globalTid eventType domainId text textId";

const MARK: i64 = 34;
const THREAD_NAME: i64 = 39;
const NESTING: [i64; 2] = [59, 70];
const LOOSE: [i64; 2] = [60, 71];
const DOMAIN: i64 = 75;

fn text<'a>(database: &Database, row: &'a Fields) -> Option<Cow<'a, str>> {
    row.text(5).or_else(|| database.string(row.get(6)?).map(Cow::Owned))
}

/// Of a range or a mark. A range that was never closed has no end.
pub fn times(row: &Fields) -> Option<(i64, Option<i64>)> {
    match (row.time(0)?, row.get(3).unwrap_or(NESTING[0])) {
        (at_ns, MARK) => Some((at_ns, Some(at_ns))),
        (start_ns, kind) if NESTING.contains(&kind) || LOOSE.contains(&kind) => {
            Some((start_ns, row.time(1).map(|end_ns| end_ns.max(start_ns))))
        }
        _ => None,
    }
}

pub fn rank_named_in(database: &Database, row: &Fields) -> Option<u32> {
    (row.get(3) == Some(THREAD_NAME)).then(|| text(database, row)?.strip_prefix("MPI Rank ")?.trim().parse().ok())?
}

/// By process id and number.
pub struct Domains(FxHashMap<(u32, i64), Name>);

impl Domains {
    pub fn read(database: &Database) -> Result<Self> {
        let mut names = FxHashMap::default();
        let Some(all) = database.select(NVTX, COLUMNS).filter(|all| all.contains("eventType")) else {
            return Ok(Self(names));
        };
        database.query(NVTX, &format!("{all} WHERE eventType = {DOMAIN}"), |row| {
            names.extend(
                row.get(4).zip(text(database, row)).map(|(id, name)| ((row.thread(2).0, id), Name::new(&name))),
            );
            Ok(())
        })?;
        Ok(Self(names))
    }

    fn of(&self, row: &Fields) -> Option<Name> {
        self.0.get(&(row.thread(2).0, row.get(4)?)).copied()
    }

    /// Older versions give MPI's calls as ranges of their own domain, whose name a trimmed file may have lost.
    pub fn mpi_function<'a>(&self, database: &Database, row: &'a Fields) -> Option<Cow<'a, str>> {
        let may_be_mpi =
            row.get(4).is_some_and(|id: i64| id != 0) && self.of(row).is_none_or(|domain| domain.0 == "MPI");
        may_be_mpi.then(|| text(database, row).filter(|name| name.starts_with("MPI_")))?
    }
}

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
    let (mut open, mut outermost, mut of_thread) = (Vec::new(), FxHashMap::default(), None);
    database.query(NVTX, &format!("{all} ORDER BY 3, 1, 2 DESC NULLS FIRST"), |row| {
        let Some(((start_ns, end_ns), (owner, thread))) = times(row).zip(placement.thread(row)) else { return Ok(()) };
        let (process, (start_ns, end_ns)) =
            (owner.process, placement.shifted((start_ns, end_ns.unwrap_or(placement.end_ns))));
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
        open.extend((depth < DEEPEST).then_some(end_ns));
        let name = sink.annotations.bounded_name(domains.of(row), &text(database, row).unwrap_or("unknown".into()));
        let outer_ns = outermost.entry(sink.annotations.stem(name)).or_insert(i64::MIN);
        let recurses = is_pushed && end_ns <= *outer_ns;
        if is_pushed && !recurses {
            *outer_ns = end_ns;
        }
        sink.annotations.region(Region { process, thread, start_ns, end_ns, name, depth }, recurses)
    })
}
