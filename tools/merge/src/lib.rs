//! Merges the files of one recorded job into a dataset, in three passes that each stream and run in parallel:
//! definitions (`survey`), counters and samples (`counters`), and single calls in order of time (`detail`).

mod clocks;
mod counters;
mod detail;
mod discover;
mod file;
mod follow;
mod gpus;
mod ids;
pub mod interrupt;
mod job;
mod nesting;
mod python;
mod samples;
mod sites;
mod survey;
mod tasks;
mod verdict;

use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use perfmpi_dataset::Draft;

pub use detail::choice::DetailChoice;
pub use discover::{Recording, find_recording, find_recordings};
pub use follow::Follower;

/// Where recordings are looked for when the user names no input.
pub fn default_input() -> PathBuf {
    perfmpi_format::folder_from_setting(std::env::var_os("PERFMPI_DIR"))
}

/// Writes the dataset into `out`, with a progress bar if stderr is a terminal. Returns the dataset's folder.
pub fn merge(recording: &Recording, out: &Path) -> Result<PathBuf> {
    merge_with(recording, out, DetailChoice::Auto)
}

/// The same, with a choice of which single calls to merge.
pub fn merge_with(recording: &Recording, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
    let style = ProgressStyle::with_template("{msg:<12} {wide_bar} {percent:>3} %  {eta:>4} left")?;
    let progress = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let draft = Draft::new(out)?;
    interrupt::remove_on_interrupt(draft.scratch());
    write(recording, draft, detail, &progress)
}

/// For a merge that is repeated, into an [`interrupt::scratch_folder`].
pub fn merge_quietly(recording: &Recording, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
    write(recording, Draft::new(out)?, detail, &ProgressBar::hidden())
}

fn write(recording: &Recording, draft: Draft, detail: DetailChoice, progress: &ProgressBar) -> Result<PathBuf> {
    let phase = |name: &'static str, bytes: u64| {
        progress.reset();
        progress.set_message(name);
        progress.set_length(bytes);
        progress
    };
    let total_bytes = recording.files.iter().map(|file| file.len).sum();
    let surveys = survey::survey_all(&recording.files, phase("1/3 Reading", total_bytes))?;
    let job = job::Job::assemble(tasks::arrange(surveys), detail, &draft)?;
    let counted = counters::write_all(&job, &draft, phase("2/3 Counters", total_bytes))?;
    let detailed = detail::write_all(&job, &counted, &draft, phase("3/3 Calls", 0))?;
    let manifest = verdict::conclude(recording, &job, &counted, &detailed, &draft)?;
    draft.publish(&manifest)
}
