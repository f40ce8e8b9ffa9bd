//! Merges the files of one recorded job into a dataset, in three passes that each stream and run in parallel:
//! definitions (`survey`), counters and samples (`counters`), and single calls in order of time (`detail`).
//! Several tasks can share them (`crew`). Other tools' traces give the same tables (`import`).

mod advances;
mod choice;
mod clocks;
mod counters;
mod crew;
mod detail;
mod discover;
mod file;
mod follow;
mod gpus;
mod ids;
mod import;
pub mod interrupt;
mod job;
mod liveness;
mod nesting;
mod notebook;
mod python;
mod runs;
mod samples;
mod sites;
mod slurm;
mod source;
mod survey;
mod tasks;
mod verdict;

use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::Draft;

use self::crew::Crew;
use self::file::RecordingFile;
pub use choice::{Fallback, JobName, Wanted};
pub use crew::Task;
pub use detail::choice::DetailChoice;
pub use discover::{Recording, find_recording, find_recordings, find_steps};
pub use follow::Follower;
pub use import::{Trace, set_apart};
pub use notebook::level_rows;
pub use source::Source;

/// Where recordings are looked for when the user names no input.
pub fn default_input() -> PathBuf {
    perfmpi_format::folder_from_setting(std::env::var_os("PERFMPI_DIR"))
}

pub fn is_in_slurm_job() -> bool {
    slurm::Allocation::current().is_some()
}

/// For a merge that is repeated, into an [`interrupt::scratch_folder`].
pub fn merge_quietly(recording: &Recording, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
    write(
        recording,
        &recording.sighted_files(),
        None,
        Draft::new(out)?,
        detail,
        &Crew::default(),
        &ProgressBar::hidden(),
    )
}

fn passes(
    files: &[RecordingFile],
    draft: &Draft,
    detail: DetailChoice,
    crew: &Crew,
    progress: &ProgressBar,
) -> Result<(job::Job, Vec<counters::Counted>, detail::Detailed)> {
    let phase = |name: &'static str, bytes: u64| {
        progress.reset();
        progress.set_message(name);
        progress.set_length(bytes);
        progress
    };
    let total_bytes = files.iter().map(|file| file.len).sum();
    let surveys = survey::survey_all(files, crew, phase("1/3 Reading", total_bytes))?;
    let job = job::Job::assemble(tasks::arrange(surveys), detail, draft, crew)?;
    let counted = counters::write_all(&job, draft, crew, phase("2/3 Counters", total_bytes))?;
    let detailed = detail::write_all(&job, &counted, draft, crew, phase("3/3 Calls", 0))?;
    Ok((job, counted, detailed))
}

fn write(
    recording: &Recording,
    files: &[RecordingFile],
    trace: Option<&Trace>,
    draft: Draft,
    detail: DetailChoice,
    crew: &Crew,
    progress: &ProgressBar,
) -> Result<PathBuf> {
    let (job, counted, detailed) = passes(files, &draft, detail, crew, progress)?;
    let mut manifest = verdict::conclude(recording, &job, &counted, &detailed, &draft)?;
    let is_annotated = counted.iter().any(|counted| counted.is_annotated);
    trace.map_or(Ok(()), |trace| trace.join(&job, is_annotated, &mut manifest, &draft, progress))?;
    draft.publish(&manifest)
}
