//! Paraver traces, from Extrae, nsys2prv or our own export.

mod counters;
mod events;
mod meaning;
mod ranks;
mod rows;
mod slices;
mod states;
mod survey;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest, Name};

use self::events::EventReader;
use self::meaning::Meanings;
use self::rows::Arrangement;
use self::slices::Translator;
use self::survey::Contents;
use super::sink::{GpuNumbers, RunOutline, Sink};
use crate::names::{file_name, stem};

pub fn import(path: &Path, draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
    let mut meanings = Meanings::new(survey::labels(path));
    let mut gpus = GpuNumbers::default();
    let contents = survey::read(path, &mut meanings, progress)?;
    let Arrangement { rows, processes, ranks, zero_ns, warnings: caveats } =
        rows::arrange(&contents, Name::new(&file_name(path)), &mut gpus);
    let Contents {
        entries,
        communicators,
        is_excerpt,
        balance,
        has_call_events,
        has_counters,
        has_region_counters,
        mut warnings,
        names,
        ..
    } = contents;
    warnings.extend(caveats);
    let job = stem(path);
    if meanings.labels.is_empty() {
        warnings.push(format!(
            "Missing: {job}.pcf, with the names. MPI calls are named by Extrae's numbers, and all else by number."
        ));
    }
    if names.threads.is_empty() {
        warnings.push(format!(
            "Missing: {job}.row, so hosts are numbered, and a task's streams are taken to be on one GPU."
        ));
    }

    let in_ranks = |(id, tasks): (i64, Vec<u32>)| {
        Some((id, tasks.into_iter().map(|task| ranks[task as usize]).collect::<Option<_>>()?))
    };
    let communicators = communicators.into_iter().filter_map(in_ranks).collect();
    let ranks = ranks.iter().flatten().count() as u32;
    let (numbers, communicators) = number_communicators(communicators, ranks);
    let mut sink = Sink::new(draft, (0, processes.iter().map(|process| process.end_ns).max().unwrap_or(0)), gpus);
    sink.mpi.counters.are_given = has_counters;
    sink.annotations.has_counters = has_region_counters;
    let translator =
        Translator { sink: &mut sink, meanings, is_excerpt, communicators: numbers, sites: Default::default() };
    let mut reader = EventReader { translator, rows: &rows, ranks, balance, has_call_events, open: Default::default() };
    entries.drain(|(at_ns, row), entry| reader.take(at_ns - zero_ns, row, entry, zero_ns))?;
    reader.finish()?;
    sink.finish(RunOutline { source: "Paraver", job, start_unix_ns: None, ranks, processes, communicators, warnings })
}

/// The size and the members of each.
type Groups = Vec<(u32, Vec<u32>)>;

/// The first with all the tasks is the world.
fn number_communicators(listed: BTreeMap<i64, Vec<u32>>, ranks: u32) -> (BTreeMap<i64, u32>, Groups) {
    let world = listed.iter().find(|(_, tasks)| tasks.len() == ranks as usize).map(|(&id, _)| id);
    let mut numbers = BTreeMap::from_iter(world.map(|id| (id, 0)));
    let mut groups = vec![(ranks, (0..ranks).collect())];
    for (id, tasks) in listed.into_iter().filter(|&(id, _)| Some(id) != world) {
        numbers.insert(id, groups.len() as u32);
        groups.push((tasks.len() as u32, tasks));
    }
    (numbers, groups)
}
