//! Makes a dataset of exports alone.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest};
use perfmpi_units::plural;

use super::communicators::Communicators;
use super::mpi::{MpiReader, MpiSummary};
use super::passes::{SOURCE, read_all, survey_all};
use super::placement::{Leaders, Placement, ThreadCounts};
use super::survey::Export;
use super::{alignment, nvtx, ranks};
use crate::names::stem;
use crate::sink::{GpuNumbers, RunOutline, Sink};
use crate::spans::apart;

pub fn import(files: &[PathBuf], draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
    let exports = survey_all(files, draft, progress)?;
    let ranks = ranks::number(&exports, Export::leaders(&exports))?;
    let mut clocks = alignment::clocks(&exports, &ranks.values().copied().collect::<Vec<_>>());
    let zero_ns = ranks::processes(&exports, &ranks, &clocks).iter().filter_map(|it| it.start_ns).min().unwrap_or(0);
    for clock in &mut clocks {
        clock.shift_ns -= zero_ns;
    }
    let processes = ranks::processes(&exports, &ranks, &clocks);
    let first_file = ranks.values().next().map_or(0, |&(file, _)| file);
    let start_unix_ns = exports[first_file].epoch_ns.map(|epoch_ns| epoch_ns - clocks[first_file].shift_ns);

    let mut leaders = vec![Leaders::new(); exports.len()];
    for (&rank, &(file, pid)) in &ranks {
        leaders[file].insert(pid, (rank, exports[file].host));
    }
    let mut gpus = GpuNumbers::default();
    let mut threads = ThreadCounts::default();
    let place =
        |file: usize| Placement::new(&exports[file], &leaders[file], clocks[file].shift_ns, &mut gpus, &mut threads);
    let placements: Vec<_> = (0..exports.len()).map(place).collect();
    let communicators = Communicators::new(exports.iter().flat_map(|export| &export.memberships));
    let only_ranges = exports.iter().flat_map(|it| it.processes.values()).any(|it| it.calls_mpi && !it.has_mpi_tables);

    let end_ns = processes.iter().map(|process| process.end_ns).max().unwrap_or(0);
    let mut sink = Sink::new(draft, (0, end_ns), gpus);
    let mut reader = MpiReader::new(&communicators);
    let mut warnings =
        read_all(exports.into_iter().zip(placements), &mut sink, progress, |database, export, placement, sink| {
            nvtx::read(database, export, placement, true, sink)?;
            reader.read(database, placement, sink)
        })?;
    let MpiReader { matcher, summary, .. } = reader;
    let clock_error_ns = processes.iter().map(|process| process.clock_error_ns.unwrap_or(1)).max().unwrap_or(0);
    let unsent = matcher.finish(clock_error_ns, |message| sink.mpi.message(message))?;

    warnings.extend(apart(&processes));
    warnings.extend(mpi_caveats(only_ranges, &summary, unsent));
    let ranks = communicators.world_size().max(summary.ranks_named).max(ranks.keys().last().map_or(0, |last| last + 1));
    let communicators = communicators.into_sizes_and_members(ranks);
    sink.finish(RunOutline {
        source: SOURCE,
        job: stem(&files[first_file]),
        start_unix_ns,
        ranks,
        processes,
        communicators,
        warnings,
    })
}

/// `unsent` is the number of receives whose sends are not in the trace.
fn mpi_caveats(only_ranges: bool, summary: &MpiSummary, unsent: u64) -> Vec<String> {
    let mut caveats = Vec::new();
    if only_ranges {
        caveats.push("This version of Nsight gives MPI's calls without their peers and sizes, so no bytes or messages are known.".into());
    }
    if summary.has_collective_sizes {
        caveats.push("The bytes of collectives are Nsight's, which counts a buffer once for each rank that it goes to or comes from.".into());
    }
    if unsent > 0 {
        let receives = plural(unsent as usize, "receive");
        caveats.push(format!(
            "The sends of {receives} are not in the trace. A nonblocking one counts with the size of its buffer."
        ));
    }
    if summary.unplaced_messages > 0 {
        let count = summary.unplaced_messages;
        caveats.push(format!(
            "{count} sends and receives are in no pair, since the trace does not describe their communicators."
        ));
    }
    caveats
}
