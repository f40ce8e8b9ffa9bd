//! Finds what the user named: a dataset, or a recording or trace that has yet to be merged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use perfmpi_dataset::Dataset;
use perfmpi_merge::interrupt::remove_on_interrupt;
use perfmpi_merge::{DetailChoice, Fallback, JobName, Recording, Source, Wanted};
use perfmpi_render::output;

/// Deep enough for `perfmpi-out/<job>/merged/`.
const DEEPEST: usize = 3;
const MOST_JOBS: usize = 500;

#[derive(clap::Args)]
pub struct Run {
    /// A folder that perfmerge wrote, the folders or files of a recording, or what perfmerge imports [default: $PERFMPI_DIR, or perfmpi-out]
    #[arg(value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// Of a job that spawned processes, report on this world; 0 is the one that was launched
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub world: u32,
    /// Take this job: a Slurm id such as 18, 18.1 or 13_0, or part of perfmpi's id [default: the Slurm job that this runs in, or else the newest]
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

pub enum Input {
    Dataset(PathBuf),
    Unmerged(Source),
}

impl Run {
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.paths.is_empty() { vec![perfmpi_merge::default_input()] } else { self.paths.clone() }
    }

    pub fn is_named(&self) -> bool {
        !self.paths.is_empty()
    }

    pub fn find(&self) -> Result<Input> {
        self.find_with(Fallback::for_showing(&self.paths))
    }

    pub fn find_with(&self, fallback: Fallback) -> Result<Input> {
        Input::find(&self.paths(), &self.wanted(fallback))
    }

    /// The job, and then the other steps of its Slurm job. A script will act on them, so no other job's will do.
    pub fn find_steps(&self) -> Result<Vec<Input>> {
        Input::find_steps(&self.paths(), &self.wanted(Fallback::Nothing))
    }

    fn wanted(&self, fallback: Fallback) -> Wanted {
        Wanted { typed: self.job.clone(), fallback }
    }

    /// Every job in the paths, oldest first. One that is there both recorded and merged comes once.
    pub fn find_all(&self, is_judged: bool) -> Result<Vec<Input>> {
        let (named, others): (Vec<_>, Vec<_>) = self.paths().into_iter().partition(|it| Dataset::locate(it).is_some());
        let has_trace = perfmpi_merge::set_apart(&others).map_or(true, |(trace, _)| trace.is_some());
        // Inside a Slurm job, the folder that it records into may be shared with others.
        let is_of_own_job =
            perfmpi_merge::is_in_slurm_job() && (is_judged || Fallback::for_showing(&self.paths) == Fallback::Nothing);
        if (self.job.is_some() || has_trace || is_of_own_job) && named.is_empty() {
            return Ok(self.find_steps()?.into_iter().rev().collect());
        }
        let (mut folders, mut recorded) = (named.iter().filter_map(|path| Dataset::locate(path)).collect(), Vec::new());
        let named_count = named.len();
        for path in others {
            let before = Vec::len(&folders);
            datasets_in(&path, DEEPEST, &mut folders);
            if folders.len() == before || perfmpi_merge::find_recordings(std::slice::from_ref(&path)).is_ok() {
                recorded.push(path);
            }
        }
        let (mut jobs, mut names) = (BTreeMap::new(), BTreeMap::new());
        for (at, folder) in folders.into_iter().enumerate() {
            let manifest = Dataset::open(&folder)?.manifest;
            names.insert(manifest.job.clone(), JobName::of_dataset(&manifest));
            let started_unix_ns = manifest.start_unix_ns.unwrap_or(0);
            jobs.entry(manifest.job).or_insert((started_unix_ns, at < named_count, Input::Dataset(folder)));
        }
        // A dataset beside its recording may have been merged while the job ran.
        for recording in if recorded.is_empty() { Vec::new() } else { perfmpi_merge::find_recordings(&recorded)? } {
            if jobs.get(&recording.job).is_some_and(|&(_, is_named, _)| is_named) {
                continue;
            } else if let (Some(why), None) = (&recording.set_aside, &self.job) {
                output::note("perfreport", &format!("leaving out job {}: {why}; --job shows it", recording.job));
                jobs.remove(&recording.job);
            } else {
                names.insert(recording.job.clone(), recording.name.clone());
                let started_unix_ns = recording.started_unix_ns as i64;
                jobs.insert(
                    recording.job.clone(),
                    (started_unix_ns, false, Input::Unmerged(Source::Recording(recording.into(), None))),
                );
            }
        }
        if self.job.is_some() {
            let mut names: Vec<JobName> = names.into_values().collect();
            names.sort_by_key(|name| std::cmp::Reverse(jobs.get(&name.id).map(|job| job.0)));
            let chosen = self.wanted(Fallback::Nothing).choose(&names)?;
            jobs.retain(|id, _| chosen.iter().any(|&at| names[at].id == *id));
        }
        ensure!(
            jobs.len() <= MOST_JOBS,
            "{} jobs are more than the {MOST_JOBS} that one PDF takes; name fewer",
            jobs.len()
        );
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.sort_by_key(|job| job.0);
        Ok(jobs.into_iter().map(|job| job.2).collect())
    }
}

fn datasets_in(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for path in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path()) {
        match path.is_dir().then(|| Dataset::locate(&path)) {
            Some(Some(dataset)) => found.push(dataset),
            Some(None) if depth > 1 => datasets_in(&path, depth - 1, found),
            _ => {}
        }
    }
}

impl Input {
    pub fn find(paths: &[PathBuf], wanted: &Wanted) -> Result<Self> {
        Ok(Self::find_steps(paths, wanted)?.swap_remove(0))
    }

    fn find_steps(paths: &[PathBuf], wanted: &Wanted) -> Result<Vec<Self>> {
        if let Some(folder) = paths.iter().find_map(|path| Dataset::locate(path)) {
            ensure!(paths.len() == 1, "{folder:?} is a dataset, and only a PDF covers several; name it alone");
            if wanted.typed.is_some() {
                wanted
                    .choose(&[JobName::of_dataset(&Dataset::open(&folder)?.manifest)])
                    .with_context(|| format!("{folder:?} is the dataset of one job"))?;
            }
            return Ok(vec![Self::Dataset(folder)]);
        }
        let (source, other_steps) = Source::find_with_other_steps(paths, wanted)?;
        source.recording().and_then(Recording::choice).inspect(|choice| output::note("perfreport", choice));
        let other_steps = other_steps.into_iter().map(|step| Source::Recording(step.into(), None));
        Ok(std::iter::once(source).chain(other_steps).map(Self::Unmerged).collect())
    }

    pub fn name(&self) -> String {
        match self {
            Self::Dataset(folder) => format!("{folder:?}"),
            Self::Unmerged(source) => {
                source.recording().map_or("the trace".into(), |recording| format!("job {}", recording.job))
            }
        }
    }

    pub fn trace_files(&self) -> &[PathBuf] {
        if let Self::Unmerged(source) = self { source.trace().map_or(&[], |trace| trace.files()) } else { &[] }
    }

    /// Runs `read` again from its start if a merge replaces the dataset under it.
    pub fn read<T>(&self, detail: DetailChoice, mut read: impl FnMut(&Dataset) -> Result<T>) -> Result<T> {
        match self {
            Self::Dataset(folder) => perfmpi_dataset::read_despite_merges(folder, remove_on_interrupt, read),
            Self::Unmerged(_) => {
                let mut scratch = None;
                read(&self.open(&mut scratch, detail)?)
            }
        }
    }

    /// Merges a recording or a trace into `scratch`, or keeps a snapshot of a dataset there.
    pub fn open(&self, scratch: &mut Option<tempfile::TempDir>, detail: DetailChoice) -> Result<Dataset> {
        match self {
            Self::Dataset(folder) => perfmpi_dataset::open_snapshot(folder, remove_on_interrupt, scratch),
            Self::Unmerged(source) => {
                let folder = perfmpi_merge::interrupt::scratch_folder()?;
                Dataset::open(&source.merge(scratch.insert(folder).path(), detail)?)
            }
        }
    }
}
