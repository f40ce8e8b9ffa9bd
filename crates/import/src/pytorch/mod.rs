//! The traces of PyTorch's profiler, one for each rank. All are surveyed first, and then each is streamed.

mod event;
mod file;
mod gpu;
mod ranks;
mod rows;
mod survey;

use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest};
use rayon::prelude::*;

pub use self::file::is_trace;
use self::ranks::Run;
use self::survey::Survey;
use crate::names::stem;
use crate::sink::{GpuNumbers, RunOutline, Sink};
use crate::spans::apart;

const SOURCE: &str = "PyTorch Profiler";

pub fn import(files: &[PathBuf], draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
    progress.reset();
    progress.set_message("PyTorch");
    progress.set_length(2 * files.len() as u64);
    let survey = |file: &PathBuf| Survey::of(file).inspect(|_| progress.inc(1));
    let surveys = files.par_iter().map(survey).collect::<Result<_>>()?;
    let mut gpus = GpuNumbers::default();
    let run = Run::place(surveys, &mut gpus)?;

    let processes: Vec<_> = run.ranks.iter().map(|rank| rank.process).collect();
    let end_ns = processes.iter().map(|process| process.end_ns).max().unwrap_or(0);
    let mut sink = Sink::new(draft, (0, end_ns), gpus);
    for rank in &run.ranks {
        rows::write(rank, &mut sink)?;
        progress.inc(1);
    }
    let warnings = run.ranks.iter().flat_map(|rank| rank.survey.warnings()).chain(apart(&processes)).collect();
    sink.finish(RunOutline {
        source: SOURCE,
        job: stem(&run.ranks[0].survey.path),
        start_unix_ns: Some(run.start_unix_ns),
        ranks: run.world_size,
        processes,
        communicators: Vec::new(),
        warnings,
    })
}
