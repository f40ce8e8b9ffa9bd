//! Merges the files of one recorded job into a dataset, in three passes that each stream and run in parallel:
//! definitions (`survey`), counters and samples (`counters`), and single calls in order of time (`detail`).
//! Several tasks can share them (`crew`). Other tools' traces give the same tables (`import`).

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
mod nesting;
mod notebook;
mod python;
mod samples;
mod sites;
mod survey;
mod tasks;
mod verdict;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use perfmpi_dataset::Draft;

use self::crew::{Crew, Found};
use self::file::RecordingFile;
pub use crew::Task;
pub use detail::choice::DetailChoice;
pub use discover::{Recording, find_recording, find_recordings};
pub use follow::Follower;
pub use import::{Trace, set_apart};
pub use notebook::level_rows;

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
        self.lead(begin(out)?, detail, &Crew::default())
    }

    /// The same together with the other tasks, telling `note` what the user should know. Only one gets the folder.
    pub fn merge_as(&self, task: Task, out: &Path, detail: DetailChoice, note: fn(&str)) -> Result<Option<PathBuf>> {
        const REMEDY: &str = "Tasks meet in the output folder, and --alone does not wait for them";
        if task.rank == 0 {
            let draft = begin(out)?;
            let (crew, missing) = Crew::gather(task, &draft)?;
            match missing {
                0 => note(&format!("{} tasks share the merge", crew.size())),
                _ => {
                    note(&format!("{missing} of {} tasks did not come, so the rest do their work. {REMEDY}", task.size))
                }
            }
            return self.lead(draft, detail, &crew).map(Some);
        }
        match Crew::join(task, out)? {
            Found::Seat(crew, draft) => help(&draft, &crew).or_else(|error| crew.hand_over(error)).map(|()| None),
            Found::NotNeeded => Ok(None),
            Found::Nobody => {
                note(&format!("task {} did not find the first task, and merges alone. {REMEDY}", task.rank));
                self.merge(out, detail).map(Some)
            }
        }
    }

    fn lead(&self, draft: Draft, detail: DetailChoice, crew: &Crew) -> Result<PathBuf> {
        let style = ProgressStyle::with_template("{msg:<12} {wide_bar} {percent:>3} %  {eta:>4} left")?;
        let progress = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        // A running job's files grow, and all must read the same of them.
        let files = self.recording().map_or(&[][..], |recording| &recording.files);
        let listed = |file: &RecordingFile| Ok((std::path::absolute(&file.path)?.into_os_string(), file.len));
        crew.by_first::<Assignment>(|| Ok((files.iter().map(listed).collect::<Result<_>>()?, detail)))?;
        match self {
            Self::Recording(recording, trace) => write(recording, trace.as_ref(), draft, detail, crew, &progress),
            Self::Trace(trace) => trace.import(&draft, &progress).and_then(|manifest| draft.publish(&manifest)),
        }
    }
}

/// The files with their lengths. A trace has none, since its import is not shared.
type Assignment = (Vec<(OsString, u64)>, DetailChoice);

fn begin(out: &Path) -> Result<Draft> {
    Draft::new(out).inspect(|draft| interrupt::remove_on_interrupt(draft.scratch()))
}

fn help(draft: &Draft, crew: &Crew) -> Result<()> {
    let (files, detail) = crew.by_first(|| Ok(Assignment::default()))?;
    let files: Vec<_> = files.into_iter().map(|(path, len)| RecordingFile::new(path.into(), len)).collect();
    if files.is_empty() { Ok(()) } else { passes(&files, draft, detail, crew, &ProgressBar::hidden()).map(drop) }
}

/// For a merge that is repeated, into an [`interrupt::scratch_folder`].
pub fn merge_quietly(recording: &Recording, out: &Path, detail: DetailChoice) -> Result<PathBuf> {
    write(recording, None, Draft::new(out)?, detail, &Crew::default(), &ProgressBar::hidden())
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
    trace: Option<&Trace>,
    draft: Draft,
    detail: DetailChoice,
    crew: &Crew,
    progress: &ProgressBar,
) -> Result<PathBuf> {
    let (job, counted, detailed) = passes(&recording.files, &draft, detail, crew, progress)?;
    let mut manifest = verdict::conclude(recording, &job, &counted, &detailed, &draft)?;
    let is_annotated = counted.iter().any(|counted| counted.is_annotated);
    trace.map_or(Ok(()), |trace| trace.join(&job, is_annotated, &mut manifest, &draft, progress))?;
    draft.publish(&manifest)
}
