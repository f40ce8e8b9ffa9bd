//! Finds the jobs in the user's inputs, and chooses one.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use perfmpi_format::frame::Kind;
use perfmpi_format::records::{Process, Record};
use rayon::prelude::*;

use crate::file::{NewerFormat, RecordingFile};
use crate::nesting::{self, Nesting};
use crate::tasks;

/// Deep enough for `gathered/<host>/perfmpi-out/<job>/`.
const MAX_DEPTH: usize = 4;

/// The files of one job.
#[derive(Default)]
pub struct Recording {
    pub job: String,
    /// Of its last process.
    pub started_unix_ns: u64,
    pub(crate) files: Vec<RecordingFile>,
    /// The inputs' other jobs, newest first.
    other_jobs: Vec<String>,
    /// Why some files beside the job's were passed over.
    pub(crate) skipped: Vec<String>,
    /// Files of those can come and go at any time.
    pub(crate) has_tasks: bool,
    pub(crate) nesting: Nesting,
    /// Why another job, which covers the same time, is taken in its place.
    pub set_aside: Option<String>,
}

impl Recording {
    pub(crate) fn of_files(job: String, files: Vec<RecordingFile>) -> Self {
        Self { job, files, ..Self::default() }
    }

    /// Tells the user which job was taken, if there were others.
    pub fn choice(&self) -> Option<String> {
        let others = self.other_jobs.join(", ");
        (!others.is_empty()).then(|| format!("taking job {}; --job chooses one of the others: {others}", self.job))
    }

    /// The folder that holds the job's first file.
    pub fn folder(&self) -> &Path {
        self.files[0].path.parent().unwrap_or(Path::new("."))
    }
}

/// Takes the job whose id contains `wanted`, or else the newest.
pub fn find_recording(inputs: &[PathBuf], wanted: Option<&str>) -> Result<Recording> {
    let mut jobs = find_jobs(inputs, wanted.is_none())?;
    let names: Vec<String> = jobs.iter().map(|recording| recording.job.clone()).collect();
    let chosen = jobs.swap_remove(choose_job(&names, wanted)?);
    Ok(Recording { other_jobs: names.into_iter().filter(|name| *name != chosen.job).collect(), ..chosen })
}

/// Every job, newest first, but those that are set aside last.
pub fn find_recordings(inputs: &[PathBuf]) -> Result<Vec<Recording>> {
    find_jobs(inputs, true)
}

fn find_jobs(inputs: &[PathBuf], needs_newest: bool) -> Result<Vec<Recording>> {
    let mut files = Vec::new();
    for input in inputs {
        files.extend(list(input)?);
    }
    let identities: Vec<_> = files.par_iter().map(identify).collect();
    if tasks::wait_for_watchers(identities.iter().flatten()) {
        files.iter_mut().for_each(|file| file.len = file.path.metadata().map_or(file.len, |metadata| metadata.len()));
    }
    let mut by_id: BTreeMap<String, Vec<(Process, RecordingFile)>> = BTreeMap::new();
    let (mut seen, mut failures) = (HashSet::new(), Vec::new());
    // Of two copies of a file, the longer is kept.
    let mut found: Vec<_> = files.into_iter().zip(identities).collect();
    found.sort_by_key(|(file, _)| (std::cmp::Reverse(file.len), file.path.clone()));
    for (file, identity) in found {
        match identity {
            Ok(process) if seen.insert((process.host.clone(), process.pid, process.start_ns)) => {
                by_id.entry(process.job.clone()).or_default().push((process, file));
            }
            Ok(_) => {}
            // It may be the newest job, and an older one must not be taken for it.
            Err(error) if error.is::<NewerFormat>() && needs_newest => return Err(error),
            Err(error) if inputs.contains(&file.path) && !has_our_extension(&file.path) => return Err(error),
            // A watcher has taken its file with it.
            Err(_) if file.path.symlink_metadata().is_err() => {}
            Err(error) => failures.push((file.path, error)),
        }
    }
    let mut jobs: Vec<_> = by_id.into_iter().flat_map(|(id, files)| runs_of(&id, files)).collect();
    nesting::set_aside(&mut jobs);
    jobs.sort_by_key(|recording| (recording.set_aside.is_some(), std::cmp::Reverse(recording.started_unix_ns)));
    if jobs.is_empty() {
        return Err(failures.into_iter().next().map_or(anyhow!("no input was given"), |(_, error)| error));
    }
    let with_skipped = |mut recording: Recording| {
        recording.files.sort_by(|a, b| a.path.cmp(&b.path));
        let folders: HashSet<_> = recording.files.iter().map(|file| file.path.parent()).collect();
        let beside = failures.iter().filter(|(path, _)| folders.contains(&path.parent()));
        Recording { skipped: beside.map(|(_, error)| format!("{error:#}")).collect(), ..recording }
    };
    Ok(jobs.into_iter().map(with_skipped).collect())
}

fn runs_of(id: &str, mut files: Vec<(Process, RecordingFile)>) -> impl Iterator<Item = Recording> + use<> {
    files.sort_by_key(|(process, _)| process.start_unix_ns);
    let numbers = tasks::runs(&files.iter().map(|(process, _)| process).collect::<Vec<_>>());
    let mut runs = BTreeMap::new();
    for (run, (process, file)) in numbers.into_iter().zip(files) {
        let name = || if run == 0 { id.to_owned() } else { format!("{id}-run{}", run + 1) };
        let recording = runs.entry(run).or_insert_with(|| Recording::of_files(name(), Vec::new()));
        recording.started_unix_ns = process.start_unix_ns;
        recording.has_tasks |= tasks::is_of_task(&process);
        recording.nesting.add(&process);
        recording.files.push(file);
    }
    runs.into_values()
}

/// Which of the jobs, newest first, the user means.
pub fn choose_job(jobs: &[String], wanted: Option<&str>) -> Result<usize> {
    let Some(wanted) = wanted else { return Ok(0) };
    // A job's folder, as the shell completes it, names the job too.
    let wanted = wanted.trim().trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
    let matches: Vec<usize> = (0..jobs.len()).filter(|&at| jobs[at].to_lowercase().contains(&wanted)).collect();
    match (jobs.iter().position(|job| job.eq_ignore_ascii_case(&wanted)), &matches[..]) {
        (Some(at), _) | (None, &[at]) => Ok(at),
        (None, []) => bail!("no job matches {wanted:?}; give --job one of {jobs:?}"),
        (None, _) => bail!("several jobs match {wanted:?}; give --job one of {jobs:?}"),
    }
}

fn has_our_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == perfmpi_format::EXTENSION)
}

pub fn holds_recording(folder: &Path) -> bool {
    let mut files = Vec::new();
    walk(folder, MAX_DEPTH, &mut files).is_ok() && !files.is_empty()
}

fn list(input: &Path) -> Result<Vec<RecordingFile>> {
    const REMEDY: &str =
        "record a job with `perfmpi run -- mpirun ...`, or name the folder that PERFMPI_DIR pointed to";
    let metadata = fs::metadata(input).map_err(|error| anyhow!("cannot open {input:?}: {error}; {REMEDY}"))?;
    if !metadata.is_dir() {
        return Ok(vec![RecordingFile::new(input.to_owned(), metadata.len())]);
    }
    let mut files = Vec::new();
    walk(input, MAX_DEPTH, &mut files).with_context(|| format!("cannot list {input:?}"))?;
    if files.is_empty() && perfmpi_dataset::Dataset::locate(input).is_some() {
        bail!("{input:?} is already merged; give it to perfreport instead");
    } else if files.is_empty() {
        let is_empty = fs::read_dir(input)?.next().is_none();
        let what = if is_empty {
            "is empty, so it holds no recording"
        } else {
            "holds no recording (no *.perfmpi file) and no trace"
        };
        bail!("{input:?} {what}; {REMEDY}");
    }
    Ok(files)
}

fn walk(folder: &Path, depth: usize, files: &mut Vec<RecordingFile>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let path = entry.path();
        if has_our_extension(&path) && !path.is_dir() {
            let len = path.metadata().map_or(0, |metadata| metadata.len());
            files.push(RecordingFile::new(path, len));
        } else if depth > 1 && path.is_dir() {
            // Someone else's folder may be closed to us, and is no reason to stop.
            let _ = walk(&path, depth - 1, files);
        }
    }
    Ok(())
}

fn identify(file: &RecordingFile) -> Result<Process> {
    let path = &file.path;
    if file.len == 0 && path.exists() {
        bail!("{path:?} is empty; if its job is not just starting, check that the disk was not full");
    }
    let (mut process, mut frames) = (None, 0);
    let damage = file.visit(&[Kind::Definitions], |_, records| {
        frames += 1;
        process = records
            .into_iter()
            .find_map(|record| if let Record::Process(process) = record { Some(*process) } else { None });
        Ok(process.is_none())
    })?;
    process.ok_or_else(|| match frames > 0 || damage.truncated {
        true => {
            anyhow!("{path:?} has lost its beginning, which says whose it is; copy it again from where it was recorded")
        }
        false => anyhow!(
            "{path:?} is not a perfmpi recording; name the folder that a job recorded into, such as perfmpi-out"
        ),
    })
}
