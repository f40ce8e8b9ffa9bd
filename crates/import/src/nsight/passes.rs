//! The two passes over the exports, whether they are imported alone or added to a recording.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use perfmpi_dataset::Draft;
use rayon::prelude::*;

use super::database::{Database, KERNELS, RUNTIME};
use super::placement::Placement;
use super::survey::{Export, TracedProcess};
use super::{gpu, report, runtime};
use crate::names::{file_name, stem};
use crate::sink::Sink;

pub const SOURCE: &str = "Nsight Systems";

const MAX_PROBLEMS: usize = 8;

pub fn survey_all(files: &[PathBuf], draft: &Draft, progress: &ProgressBar) -> Result<Vec<Export>> {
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
            export.processes.insert(0, TracedProcess { span: export.metered_span, ..TracedProcess::default() });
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
pub fn read_all(
    placed: impl Iterator<Item = (Export, Option<Placement>)>,
    sink: &mut Sink,
    progress: &ProgressBar,
    mut also: impl FnMut(&Database, &Export, &Placement, &mut Sink) -> Result<()>,
) -> Result<Vec<String>> {
    let mut problems = BTreeSet::new();
    for (export, placement) in placed {
        let database = Database::open(&export.path)?;
        let name = &export.name;
        if let Some(placement) = placement {
            gpu::read(&database, &placement, &mut sink.gpus)?;
            runtime::read(&database, &placement, sink)?;
            also(&database, &export, &placement, sink)?;
        } else {
            database.note(format!("Skipped: {name} holds no event of any rank."));
        }
        let has_work = export.processes.values().any(|process| !process.devices.is_empty());
        let has_calls = export.processes.values().any(|process| process.calls_cuda);
        if has_work && !has_calls {
            database.note(format!(
                "{name} has no runtime calls ({RUNTIME}), so launches and the offload efficiency are unknown."
            ));
        } else if has_calls && !database.has(KERNELS) {
            database.note(format!("{name} has no kernels ({KERNELS}), so the efficiency of its GPUs is unknown."));
        }
        problems.extend(database.problems.into_inner().into_iter().chain(export.problems));
        progress.inc(1);
    }
    let more =
        problems.len().checked_sub(MAX_PROBLEMS + 1).map(|more| format!("There are {} more such problems.", more + 1));
    Ok(problems.into_iter().take(MAX_PROBLEMS).chain(more).collect())
}
