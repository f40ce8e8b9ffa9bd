//! What the user has named, and who merges it: this process, or the tasks of a launcher together.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use perfmpi_dataset::Draft;

use crate::crew::{Crew, Found, Task};
use crate::file::RecordingFile;
use crate::{DetailChoice, Recording, Trace, Wanted, find_steps, interrupt, passes, set_apart, write};

/// What one run has left: a recording, another tool's trace, or both.
pub enum Source {
    Recording(Box<Recording>, Option<Trace>),
    Trace(Trace),
}

impl Source {
    pub fn find(inputs: &[PathBuf], wanted: &Wanted) -> Result<Self> {
        Self::find_with_other_steps(inputs, wanted).map(|(source, _)| source)
    }

    /// Also returns the other steps of its Slurm job, unless one step is wanted.
    pub fn find_with_other_steps(inputs: &[PathBuf], wanted: &Wanted) -> Result<(Self, Vec<Recording>)> {
        match set_apart(inputs)? {
            (Some(trace), others) if others.is_empty() => {
                ensure!(
                    wanted.typed.is_none(),
                    "--job chooses among recorded jobs, and only a trace is named; leave it out"
                );
                Ok((Self::Trace(trace), Vec::new()))
            }
            (trace, others) => {
                let mut steps = find_steps(&others, wanted)?;
                Ok((Self::Recording(steps.remove(0).into(), trace), steps))
            }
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
        let files = self.recording().map(Recording::sighted_files).unwrap_or_default();
        let listed = |file: &RecordingFile| Ok((std::path::absolute(&file.path)?.into_os_string(), file.len));
        crew.by_first::<Assignment>(|| Ok((files.iter().map(listed).collect::<Result<_>>()?, detail)))?;
        match self {
            Self::Recording(recording, trace) => {
                write(recording, &files, trace.as_ref(), draft, detail, crew, &progress)
            }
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
