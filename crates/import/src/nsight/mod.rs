//! The SQLite exports of Nsight Systems. All are surveyed first, and then each is streamed.

mod alignment;
mod communicators;
mod database;
mod gpu;
mod joining;
mod matching;
mod mpi;
mod nvtx;
mod placement;
mod ranks;
mod report;
mod runtime;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use perfmpi_analysis::units::{plural, seconds};
use perfmpi_dataset::{Draft, Manifest, tables};
use perfmpi_merge::job::Job;
use rayon::prelude::*;

use self::communicators::Communicators;
use self::database::{Database, KERNELS, RUNTIME};
use self::mpi::MpiReader;
use self::placement::{Leaders, Placement, ThreadCounts};
use self::survey::{Export, Traced, widen};
use super::sink::{GpuNumbers, Outline, Sink};
use super::{file_name, stem};

const SOURCE: &str = "Nsight Systems";

/// Past the threads that a recording has numbered.
const FIRST_JOINED_THREAD: u32 = 1000;

const MOST_PROBLEMS: usize = 8;

fn survey_all(files: &[PathBuf], draft: &Draft, progress: &ProgressBar) -> Result<Vec<Export>> {
    progress.reset();
    progress.set_message("Nsight");
    progress.set_length(2 * files.len() as u64);
    let survey = |(at, file): (usize, &PathBuf)| {
        let export = report::exported(file, draft.scratch().join(format!("{at}-{}.sqlite", stem(file))))?;
        Export::survey(export, file_name(file)).inspect(|_| progress.inc(1))
    };
    let mut exports: Vec<Export> = files.par_iter().enumerate().map(survey).collect::<Result<_>>()?;
    if exports.iter().all(|export| export.processes.is_empty()) {
        // GPU metrics alone are worth a report.
        for export in exports.iter_mut().filter(|export| export.metered_span.is_some()) {
            export.processes.insert(0, Traced { span: export.metered_span, ..Traced::default() });
        }
    }
    let problem = exports.iter().flat_map(|export| &export.problems).next();
    ensure!(
        exports.iter().any(|export| !export.processes.is_empty()),
        "{:?} holds no CUDA, NVTX, MPI or OpenACC event and no GPU metric. {}",
        files[0],
        problem.map_or("Profile with `nsys profile --trace cuda,nvtx,mpi`.", String::as_str)
    );
    Ok(exports)
}

/// All but MPI's tables, which `also` may read.
fn read_all(
    placed: impl Iterator<Item = (Export, Option<Placement>)>,
    sink: &mut Sink,
    progress: &ProgressBar,
    mut also: impl FnMut(&Database, &Export, &Placement, &mut Sink) -> Result<()>,
) -> Result<Vec<String>> {
    let mut problems = BTreeSet::new();
    for (export, placement) in placed {
        let (database, name) = (Database::open(&export.path)?, &export.name);
        if let Some(placement) = placement {
            gpu::read(&database, &placement, &mut sink.gpus)?;
            runtime::read(&database, &placement, sink)?;
            also(&database, &export, &placement, sink)?;
        } else {
            database.note(format!("Skipped: {name} holds no event of any rank."));
        }
        let [has_work, has_calls] = [|it: &Traced| !it.devices.is_empty(), |it: &Traced| it.calls_cuda]
            .map(|test| export.processes.values().any(test));
        if has_work && !has_calls {
            database.note(format!(
                "{name} has no runtime calls ({RUNTIME}), so launches and the offload efficiency are unknown."
            ));
        } else if has_calls && !database.has(KERNELS) {
            database.note(format!("{name} has no kernels ({KERNELS})."));
        }
        problems.extend(database.problems.into_inner().into_iter().chain(export.problems));
        progress.inc(1);
    }
    let more =
        problems.len().checked_sub(MOST_PROBLEMS + 1).map(|more| format!("There are {} more such problems.", more + 1));
    Ok(problems.into_iter().take(MOST_PROBLEMS).chain(more).collect())
}

pub fn import(files: &[PathBuf], draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
    let exports = survey_all(files, draft, progress)?;
    let ranks = ranks::number(&exports, Export::leaders(&exports))?;
    let mut clocks = alignment::clocks(&exports, &ranks.values().copied().collect::<Vec<_>>());
    let zero_ns = ranks::processes(&exports, &ranks, &clocks).iter().filter_map(|it| it.start_ns).min().unwrap_or(0);
    clocks.iter_mut().for_each(|clock| clock.shift_ns -= zero_ns);
    let processes = ranks::processes(&exports, &ranks, &clocks);
    let first_file = ranks.values().next().map_or(0, |&(file, _)| file);
    let start_unix_ns = exports[first_file].epoch_ns.map(|epoch_ns| epoch_ns - clocks[first_file].shift_ns);

    let mut leaders = vec![Leaders::new(); exports.len()];
    ranks.iter().for_each(|(&rank, &(file, pid))| _ = leaders[file].insert(pid, (rank, exports[file].host)));
    let (mut gpus, mut threads) = (GpuNumbers::default(), ThreadCounts::default());
    let place =
        |file: usize| Placement::new(&exports[file], &leaders[file], clocks[file].shift_ns, &mut gpus, &mut threads);
    let placements: Vec<_> = (0..exports.len()).map(place).collect();
    let communicators = Communicators::new(exports.iter().flat_map(|export| &export.memberships));
    let only_ranges = exports.iter().flat_map(|it| it.processes.values()).any(|it| it.calls_mpi && !it.has_mpi_tables);

    let end_ns = processes.iter().map(|process| process.end_ns).max().unwrap_or(0);
    let (mut sink, mut reader) = (Sink::new(draft, (0, end_ns), gpus), MpiReader::new(&communicators));
    let mut warnings =
        read_all(exports.into_iter().zip(placements), &mut sink, progress, |database, export, placement, sink| {
            nvtx::read(database, export, placement, true, sink)?;
            reader.read(database, placement, sink)
        })?;
    let MpiReader { matcher, findings, .. } = reader;
    let clock_error_ns = processes.iter().map(|process| process.clock_error_ns.unwrap_or(1)).max().unwrap_or(0);
    let unsent = matcher.finish(clock_error_ns, |message| sink.mpi.message(message))?;

    let caveats = [
        apart(&processes),
        only_ranges.then(|| "This version of Nsight gives MPI's calls without their peers and sizes, so no bytes or messages are known.".into()),
        findings.has_collective_sizes.then(|| {
            "The bytes of collectives are Nsight's, which counts a buffer once for each rank that it goes to or comes from.".into()
        }),
        (unsent > 0).then(|| format!("The sends of {} are not in the trace. A nonblocking one counts with the size of its buffer.", plural(unsent as usize, "receive"))),
        (findings.unplaced_messages > 0).then(|| format!("{} sends and receives are in no pair, since the trace does not describe their communicators.", findings.unplaced_messages)),
    ];
    warnings.extend(caveats.into_iter().flatten());
    let ranks =
        communicators.world_size().max(findings.ranks_named).max(ranks.keys().last().map_or(0, |last| last + 1));
    let communicators = communicators.into_sizes_and_members(ranks);
    sink.finish(Outline {
        source: SOURCE,
        job: stem(&files[first_file]),
        start_unix_ns,
        ranks,
        processes,
        communicators,
        warnings,
    })
}

fn apart(processes: &[tables::Process]) -> Option<String> {
    let apart_ns = processes.iter().filter_map(|it| it.start_ns).max()? - processes.iter().map(|it| it.end_ns).min()?;
    (apart_ns > 0).then(|| {
        let apart = seconds(apart_ns as f64 / 1e9);
        format!(
            "One file begins {apart} after another ends. If they are of two runs, compare them with `perfreport diff`."
        )
    })
}

pub fn join(
    files: &[PathBuf],
    job: &Job,
    is_annotated: bool,
    manifest: &mut Manifest,
    draft: &Draft,
    progress: &ProgressBar,
) -> Result<()> {
    let exports = survey_all(files, draft, progress)?;
    let (leaders, mut gpus, mut span) = (Export::leaders(&exports), GpuNumbers::of_recording(job.gpus.rows()), None);
    let mut threads: ThreadCounts = job.processes.iter().map(|process| (process.id, FIRST_JOINED_THREAD)).collect();
    let place = |(file, export): (usize, &Export)| {
        let pids: Vec<u32> = leaders.iter().filter(|leader| leader.0 == file).map(|leader| leader.1).collect();
        let Some((leaders, shift_ns, own)) =
            (!pids.is_empty()).then(|| joining::find(export, &pids, job)).transpose()?
        else {
            return Ok(None);
        };
        widen(&mut span, own);
        anyhow::Ok(Placement::new(export, &leaders, shift_ns, &mut gpus, &mut threads))
    };
    let placements = exports.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
    let mut sink = Sink::new(draft, span.unwrap_or_default(), gpus);
    let warnings =
        read_all(exports.into_iter().zip(placements), &mut sink, progress, |database, export, placement, sink| {
            if is_annotated { Ok(()) } else { nvtx::read(database, export, placement, false, sink) }
        })?;
    manifest.warnings.extend(warnings);
    sink.finish_joined(SOURCE, manifest)
}
