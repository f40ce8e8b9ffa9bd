//! What a row of NVTX's table says.

use std::borrow::Cow;

use anyhow::Result;
use perfmpi_dataset::Name;
use rustc_hash::FxHashMap;

use super::database::{Database, Fields, NVTX};

pub const COLUMNS: &str = "start end globalTid eventType domainId text textId";

const MARK: i64 = 34;
const THREAD_NAME: i64 = 39;
const NESTING: [i64; 2] = [59, 70];
pub const LOOSE: [i64; 2] = [60, 71];
const DOMAIN: i64 = 75;

pub fn text<'a>(database: &Database, row: &'a Fields) -> Option<Cow<'a, str>> {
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

    pub fn of(&self, row: &Fields) -> Option<Name> {
        self.0.get(&(row.thread(2).0, row.get(4)?)).copied()
    }

    /// Older versions give MPI's calls as ranges of their own domain, whose name a trimmed file may have lost.
    pub fn mpi_function<'a>(&self, database: &Database, row: &'a Fields) -> Option<Cow<'a, str>> {
        let may_be_mpi =
            row.get(4).is_some_and(|id: i64| id != 0) && self.of(row).is_none_or(|domain| domain.0 == "MPI");
        may_be_mpi.then(|| text(database, row).filter(|name| name.starts_with("MPI_")))?
    }
}
