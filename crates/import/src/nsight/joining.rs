//! Adds exports to a recording of the same run.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest, Span};
use perfmpi_merge::job::{Job, Process};
use perfmpi_units::seconds;

use super::nvtx;
use super::passes::{SOURCE, read_all, survey_all};
use super::placement::{Leaders, Placement, ThreadCounts};
use super::survey::Export;
use crate::sink::{GpuNumbers, Sink};
use crate::spans::widen;

/// Past the threads that a recording has numbered.
const FIRST_JOINED_THREAD: u32 = 1000;

pub fn join(
    files: &[PathBuf],
    job: &Job,
    is_annotated: bool,
    manifest: &mut Manifest,
    draft: &Draft,
    progress: &ProgressBar,
) -> Result<()> {
    let exports = survey_all(files, draft, progress)?;
    let leaders = Export::leaders(&exports);
    let mut gpus = GpuNumbers::of_recording(job.gpus.rows());
    let mut span = None;
    let mut threads: ThreadCounts = job.processes.iter().map(|process| (process.id, FIRST_JOINED_THREAD)).collect();
    let mut placements = Vec::new();
    for (file, export) in exports.iter().enumerate() {
        let pids: Vec<u32> = leaders.iter().filter(|&&(of_file, _)| of_file == file).map(|&(_, pid)| pid).collect();
        if pids.is_empty() {
            placements.push(None);
            continue;
        }
        let (leaders, shift_ns, own_span) = find(export, &pids, job)?;
        widen(&mut span, own_span);
        placements.push(Placement::new(export, &leaders, shift_ns, &mut gpus, &mut threads));
    }
    let mut sink = Sink::new(draft, span.unwrap_or_default(), gpus);
    let warnings =
        read_all(exports.into_iter().zip(placements), &mut sink, progress, |database, export, placement, sink| {
            if is_annotated { Ok(()) } else { nvtx::read(database, export, placement, false, sink) }
        })?;
    manifest.warnings.extend(warnings);
    sink.finish_joined(SOURCE, manifest)
}

fn is_same_host(a: &str, b: &str) -> bool {
    a.split('.').next() == b.split('.').next()
}

/// The leaders among `pids`, the shift of the export's times, and the time that it then covers.
fn find(export: &Export, pids: &[u32], job: &Job) -> Result<(Leaders, i64, Span)> {
    let world: Vec<&Process> = job.processes.iter().filter(|process| process.world.id == 0).collect();
    let of_host: Vec<&Process> = world.iter().copied().filter(|it| is_same_host(it.host.0, export.host.0)).collect();
    let counterpart = |(at, pid): (usize, &u32)| {
        let by_pid = of_host.iter().find(|process| process.identity.pid == *pid);
        let by_rank = || world.iter().find(|process| Some(process.rank()) == export.processes[pid].rank);
        // A command without MPI is one rank with all its processes, and in a container their ids differ.
        let by_order = || match (&of_host[..], &world[..]) {
            ([only], _) | ([], [only]) => Some(only),
            (all, _) => all.get(at).filter(|_| all.len() == pids.len()),
        };
        Some((*pid, *by_pid.or_else(by_rank).or_else(by_order)?))
    };
    let found: Vec<(u32, &Process)> = pids.iter().enumerate().filter_map(counterpart).collect();
    let name = &export.name;
    let host = export.host;
    ensure!(!found.is_empty(), "no process of {name}, from host {host}, is in the recording; are they of one run?");
    ensure!(export.epoch_ns.is_some(), "{name} does not say when it began, so it cannot be added to a recording");

    let mut span = None;
    for own in export.processes.values().filter_map(|process| process.span) {
        widen(&mut span, own);
    }
    let (start_ns, end_ns) = span.unwrap_or_default();
    let Process { identity, clock, .. } = found[0].1;
    let since_its_start_ns = export.epoch_ns.unwrap_or(0) + start_ns - identity.start_unix_ns as i64;
    let shift_ns = clock.at(identity.start_ns.saturating_add_signed(since_its_start_ns.max(0)))
        + since_its_start_ns.min(0)
        - start_ns;
    let span = (start_ns + shift_ns, end_ns + shift_ns);
    let last_ns = world.iter().map(|it| it.end_ns()).max().unwrap_or(0);
    let apart_ns = (span.0 - last_ns).max(-span.1);
    ensure!(
        apart_ns <= 0,
        "{name} and the recording are not of one run: they lie {} apart; `perfreport diff` compares two",
        seconds(apart_ns as f64 / 1e9)
    );
    Ok((found.into_iter().map(|(pid, process)| (pid, (process.id, process.host))).collect(), shift_ns, span))
}
