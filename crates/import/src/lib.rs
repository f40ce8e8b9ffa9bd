//! Other tools' traces. Each importer says what it finds to a [`sink::Sink`], which writes what a recording would give.

mod find;
mod functions;
mod nsight;
mod paraver;
mod sink;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest};

pub use self::find::set_apart;
use perfmpi_merge::job::Job;

/// The trace of one run.
#[derive(Clone)]
pub enum Trace {
    /// Exports or reports, in order.
    Nsight(Vec<PathBuf>),
    Paraver(PathBuf),
}

impl Trace {
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Nsight(files) => files,
            Self::Paraver(file) => std::slice::from_ref(file),
        }
    }

    pub fn import(&self, draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
        match self {
            Self::Nsight(files) => nsight::import(files, draft, progress),
            Self::Paraver(file) => paraver::import(file, draft, progress),
        }
    }

    /// Adds the GPUs' work to a recording's tables, and NVTX ranges too unless it `is_annotated`.
    pub fn join(
        &self,
        job: &Job,
        is_annotated: bool,
        manifest: &mut Manifest,
        draft: &Draft,
        progress: &ProgressBar,
    ) -> Result<()> {
        let Self::Nsight(files) = self else { bail!("only Nsight's exports can be added to a recording") };
        nsight::join(files, job, is_annotated, manifest, draft, progress)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Without the extensions of any format.
fn stem(path: &Path) -> String {
    let name = file_name(path);
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
}
