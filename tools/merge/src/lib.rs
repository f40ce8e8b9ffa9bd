//! Merges the files of one recorded job into a dataset, in three passes that each stream and run in parallel:
//! definitions (`survey`), counters and samples (`counters`), and single calls in order of time (`detail`).
//! Other tools' traces give the same tables (`import`).

mod clocks;
mod counters;
mod detail;
mod discover;
mod file;
mod follow;
mod gpus;
mod ids;
mod import;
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
pub use import::{Trace, set_apart};

/// Where recordings are looked for when the user names no input.
pub fn default_input() -> PathBuf {
    perfmpi_format::folder_from_setting(std::env::var_os("PERFMPI_DIR"))
}

/// What one run has left: a recording, another tool's trace, or both.
pub enum Source {
    Recording(Recording, Option<Trace>),
    Trace(Trace),
}

impl Source {
    /// Of several recorded jobs, takes the one whose id contains `job`, or else the newest.
    pub fn find(inputs: &[PathBuf], job: Option<&str>) -> Result<Self> {
        match set_apart(inputs)? {
            (Some(trace), others) if others.is_empty() => Ok(Self::Trace(trace)),
            (trace, others) => Ok(Self::Recording(find_recording(&others, job)?, trace)),
        }
    }

    pub fn recording(&self) -> Option<&Recording> {
        if let Self::Recording(recording, _) = self { Some(recording) } else { None }
    }

    pub fn trace(&self) -> Option<&Trace> {
        match self {
            Self::Recording(_, trace) => trace.as_ref(),
            Self::Trace(trace) => Some(trace),
        }
    }

    /// The folder that holds its first file.
    pub fn folder(&self) -> &Path {
        match self {
            Self::Recording(recording, _) => recording.folder(),
            Self::Trace(trace) => trace.files()[0].parent().unwrap_or(Path::new(".")),
        }
    }

    /// Writes the dataset into `out`, with a progress bar if stderr is a terminal. Returns the dataset's folder.
    pub fn merge(&self, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
        let style = ProgressStyle::with_template("{msg:<12} {wide_bar} {percent:>3} %  {eta:>4} left")?;
        let progress = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        let draft = Draft::new(out)?;
        interrupt::remove_on_interrupt(draft.scratch());
        match self {
            Self::Recording(recording, trace) => write(recording, trace.as_ref(), draft, detail, &progress),
            Self::Trace(trace) => trace.import(&draft, &progress).and_then(|manifest| draft.publish(&manifest)),
        }
    }
}

/// For a merge that is repeated, into an [`interrupt::scratch_folder`].
pub fn merge_quietly(recording: &Recording, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
    write(recording, None, Draft::new(out)?, detail, &ProgressBar::hidden())
}

fn write(
    recording: &Recording,
    trace: Option<&Trace>,
    draft: Draft,
    detail: DetailChoice,
    progress: &ProgressBar,
) -> Result<PathBuf> {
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
    let mut manifest = verdict::conclude(recording, &job, &counted, &detailed, &draft)?;
    let is_annotated = counted.iter().any(|counted| counted.is_annotated);
    trace.map_or(Ok(()), |trace| trace.join(&job, is_annotated, &mut manifest, &draft, progress))?;
    draft.publish(&manifest)
}
