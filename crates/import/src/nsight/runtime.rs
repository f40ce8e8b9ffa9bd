//! The host's calls to CUDA, and its OpenACC constructs.

use anyhow::Result;
use perfmpi_dataset::tables::RuntimeCall;
use perfmpi_dataset::{ByAddress, Name};
use rustc_hash::FxHashMap;

use super::database::{Database, Fields, OPENACC, RUNTIME};
use super::placement::Placement;
use crate::functions::without_version;
use crate::sink::Sink;

/// Older versions have such a second row, with a backtrace, for some calls.
const REPEATED: i64 = 67;

pub fn read(database: &Database, placement: &Placement, sink: &mut Sink) -> Result<()> {
    let shared = |row: &Fields| {
        let (start_ns, end_ns) = placement.shifted(row.span()?);
        let (owner, thread) = placement.thread(row)?;
        Some((owner, RuntimeCall { process: owner.process, thread, start_ns, end_ns, ..RuntimeCall::default() }))
    };
    let mut names = FxHashMap::default();
    database.scan(RUNTIME, "start end globalTid nameId correlationId eventClass", |row| {
        let Some((owner, call)) = shared(row).filter(|_| row.get(5) != Some(REPEATED)) else { return Ok(()) };
        let traced = database.name_or_unknown(row.get(3));
        let function = *names.entry(ByAddress(traced)).or_insert_with(|| without_version(traced));
        let correlation = owner.correlation(row.get(4));
        sink.gpus.runtime_calls.push(RuntimeCall { function, api: RuntimeCall::CUDA, correlation, ..call })
    })?;

    let kinds: FxHashMap<i64, Name> = database.collect("ENUM_OPENACC_EVENT_KIND", "id label name", |row| {
        Some((row.get(0)?, Name::new(&row.text(1).or(row.text(2))?)))
    })?;
    for table in OPENACC {
        database.scan(table, "start end globalTid nameId eventKind funcName srcFile lineNo bytes", |row| {
            let Some((_, call)) = shared(row) else { return Ok(()) };
            let name = |column| database.name(row.get(column)).or_else(|| row.text(column).as_deref().map(Name::new));
            let kind = row.get(4).and_then(|kind| kinds.get(&kind)).copied();
            let function =
                kind.or(name(3)).unwrap_or_else(|| Name::new(&format!("OpenACC event {}", row.get(4).unwrap_or(0))));
            let site = sink.site(name(5), name(6), row.get(7));
            sink.gpus.runtime_calls.push(RuntimeCall {
                function,
                api: RuntimeCall::OPENACC,
                site,
                bytes: row.get(8),
                ..call
            })
        })?;
    }
    Ok(())
}
