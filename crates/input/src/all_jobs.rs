//! Every job in the user's paths, for a PDF.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use perfmpi_dataset::Dataset;
use perfmpi_discovery::{Fallback, JobName, Recording, find_recordings, is_in_slurm_job};

use crate::input::Input;
use crate::query::Query;
use crate::unmerged::Unmerged;

/// Deep enough for `perfmpi-out/<job>/merged/`.
const MAX_DEPTH: usize = 3;
const MAX_JOBS: usize = 500;

struct Candidate {
    name: JobName,
    started_unix_ns: i64,
    /// Whether it is a dataset that the user named, and not one that was found in a folder.
    is_named_dataset: bool,
    input: Input,
}

/// By job id.
type Candidates = BTreeMap<String, Candidate>;

impl Query {
    /// Oldest first. A job that is there both recorded and merged comes once. `is_judged`: a script acts on the result.
    pub fn find_all(&self, is_judged: bool) -> Result<Vec<Input>> {
        let (datasets, others): (Vec<_>, Vec<_>) =
            self.paths().into_iter().partition(|path| Dataset::locate(path).is_some());
        if datasets.is_empty() && self.means_one_job(&others, is_judged) {
            return Ok(self.find_steps()?.into_iter().rev().collect());
        }
        let mut jobs = self.candidates(&datasets, others)?;
        if self.job.is_some() {
            self.keep_wanted(&mut jobs)?;
        }
        ensure!(
            jobs.len() <= MAX_JOBS,
            "{} jobs are more than the {MAX_JOBS} that one PDF takes; name fewer",
            jobs.len()
        );
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.sort_by_key(|job| job.started_unix_ns);
        Ok(jobs.into_iter().map(|job| job.input).collect())
    }

    fn means_one_job(&self, paths: &[PathBuf], is_judged: bool) -> bool {
        let has_trace = perfmpi_import::set_apart(paths).map_or(true, |(trace, _)| trace.is_some());
        // Inside a Slurm job, the folder that it records into may be shared with others.
        let is_of_own_job = is_in_slurm_job() && (is_judged || Fallback::for_showing(&self.named) == Fallback::Nothing);
        self.job.is_some() || has_trace || is_of_own_job
    }

    fn candidates(&self, datasets: &[PathBuf], others: Vec<PathBuf>) -> Result<Candidates> {
        let mut jobs = Candidates::new();
        for folder in datasets.iter().filter_map(|path| Dataset::locate(path)) {
            add_dataset(&mut jobs, folder, true)?;
        }
        let mut recorded = Vec::new();
        for path in others {
            let found = datasets_in(&path, MAX_DEPTH);
            if found.is_empty() || find_recordings(std::slice::from_ref(&path)).is_ok() {
                recorded.push(path);
            }
            for folder in found {
                add_dataset(&mut jobs, folder, false)?;
            }
        }
        if !recorded.is_empty() {
            for recording in find_recordings(&recorded)? {
                self.add_recording(&mut jobs, recording);
            }
        }
        Ok(jobs)
    }

    /// It replaces a dataset beside it, which may have been merged while the job ran.
    fn add_recording(&self, jobs: &mut Candidates, recording: Recording) {
        let id = recording.job.clone();
        if jobs.get(&id).is_some_and(|job| job.is_named_dataset) {
            return;
        }
        if let (Some(why), None) = (&recording.set_aside, &self.job) {
            (self.note)(&format!("leaving out job {id}: {why}; --job shows it"));
            jobs.remove(&id);
            return;
        }
        let candidate = Candidate {
            name: recording.name.clone(),
            started_unix_ns: recording.started_unix_ns as i64,
            is_named_dataset: false,
            input: Input::Unmerged(Unmerged::Recording(recording.into(), None)),
        };
        jobs.insert(id, candidate);
    }

    fn keep_wanted(&self, jobs: &mut Candidates) -> Result<()> {
        let mut newest_first: Vec<&Candidate> = jobs.values().collect();
        newest_first.sort_by_key(|job| Reverse(job.started_unix_ns));
        let names: Vec<JobName> = newest_first.iter().map(|job| job.name.clone()).collect();
        let chosen = self.wanted(Fallback::Nothing).choose(&names)?;
        jobs.retain(|id, _| chosen.iter().any(|&at| names[at].id == *id));
        Ok(())
    }
}

fn add_dataset(jobs: &mut Candidates, folder: PathBuf, is_named: bool) -> Result<()> {
    let manifest = Dataset::open(&folder)?.manifest;
    let candidate = Candidate {
        name: JobName::of_dataset(&manifest),
        started_unix_ns: manifest.start_unix_ns.unwrap_or(0),
        is_named_dataset: is_named,
        input: Input::Dataset(folder),
    };
    jobs.entry(manifest.job).or_insert(candidate);
    Ok(())
}

fn datasets_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_hidden || !path.is_dir() {
            continue;
        }
        match Dataset::locate(&path) {
            Some(dataset) => found.push(dataset),
            None if depth > 1 => found.extend(datasets_in(&path, depth - 1)),
            None => {}
        }
    }
    found
}
