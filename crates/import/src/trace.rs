//! The kinds of trace, and the importer of each.

use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use perfmpi_dataset::{Draft, Manifest};
use perfmpi_merge::job::Job;

use crate::{nsight, paraver, pytorch};

/// The trace of one run.
#[derive(Clone)]
pub enum Trace {
    /// Exports or reports, in order.
    Nsight(Vec<PathBuf>),
    Paraver(PathBuf),
    /// One file for each rank.
    PyTorch(Vec<PathBuf>),
}

impl Trace {
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Nsight(files) | Self::PyTorch(files) => files,
            Self::Paraver(file) => std::slice::from_ref(file),
        }
    }

    pub fn import(&self, draft: &Draft, progress: &ProgressBar) -> Result<Manifest> {
        match self {
            Self::Nsight(files) => nsight::import(files, draft, progress),
            Self::Paraver(file) => paraver::import(file, draft, progress),
            Self::PyTorch(files) => pytorch::import(files, draft, progress),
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
