//! Finds what the user named: a dataset, or a recording that has yet to be merged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use perfmpi_dataset::{Dataset, Manifest};
use perfmpi_merge::Recording;
use perfmpi_views::output;

/// Deep enough for `perfmpi-out/<job>/merged/`.
const DEEPEST: usize = 3;
const MOST_JOBS: usize = 500;

#[derive(clap::Args)]
pub struct Run {
    /// A folder that perfmerge wrote, or the folders or files of a recording [default: $PERFMPI_DIR, or perfmpi-out]
    #[arg(value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// Of a job that spawned processes, report on this world; 0 is the one that was launched
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub world: u32,
    /// Of several recorded jobs, take the one whose id contains this, not the newest
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

pub enum Input {
    Dataset(PathBuf),
    Recording(Recording),
}

impl Run {
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.paths.is_empty() { vec![perfmpi_merge::default_input()] } else { self.paths.clone() }
    }

    pub fn find(&self) -> Result<Input> {
        let paths = self.paths();
        if let Some(folder) = paths.iter().find_map(|path| Dataset::locate(path)) {
            ensure!(paths.len() == 1, "{folder:?} is a dataset, and only a PDF covers several; name it alone");
            return Ok(Input::Dataset(folder));
        }
        let recording = perfmpi_merge::find_recording(&paths, self.job.as_deref())?;
        recording.choice().inspect(|choice| output::note("perfreport", choice));
        Ok(Input::Recording(recording))
    }

    /// Every job in the paths, oldest first. One that is there both recorded and merged comes once.
    pub fn find_all(&self) -> Result<Vec<Input>> {
        let (named, others): (Vec<_>, Vec<_>) = self.paths().into_iter().partition(|it| Dataset::locate(it).is_some());
        if self.job.is_some() && named.is_empty() {
            return Ok(vec![self.find()?]);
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
        let mut jobs = BTreeMap::new();
        for (at, folder) in folders.into_iter().enumerate() {
            let Manifest { job, start_unix_ns, .. } = Dataset::open(&folder)?.manifest;
            jobs.entry(job).or_insert((start_unix_ns.unwrap_or(0), at < named_count, Input::Dataset(folder)));
        }
        // A dataset beside its recording may have been merged while the job ran.
        for recording in if recorded.is_empty() { Vec::new() } else { perfmpi_merge::find_recordings(&recorded)? } {
            if jobs.get(&recording.job).is_some_and(|&(_, is_named, _)| is_named) {
                continue;
            } else if let Some(why) = &recording.set_aside {
                output::note("perfreport", &format!("leaving out job {}: {why}; --job shows it", recording.job));
                jobs.remove(&recording.job);
            } else {
                let started_unix_ns = recording.started_unix_ns as i64;
                jobs.insert(recording.job.clone(), (started_unix_ns, false, Input::Recording(recording)));
            }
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
    pub fn name(&self) -> String {
        match self {
            Self::Dataset(folder) => format!("{folder:?}"),
            Self::Recording(recording) => format!("job {}", recording.job),
        }
    }

    /// Merges a recording into `scratch`.
    pub fn open(&self, scratch: &mut Option<tempfile::TempDir>) -> Result<Dataset> {
        match self {
            Self::Dataset(folder) => Dataset::open(folder),
            Self::Recording(recording) => {
                let folder = perfmpi_merge::interrupt::scratch_folder()?;
                Dataset::open(&perfmpi_merge::merge(recording, scratch.insert(folder).path())?)
            }
        }
    }
}
