//! Finds what the user named: a dataset, or a recording that has yet to be merged.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use perfmpi_dataset::Dataset;
use perfmpi_merge::Recording;
use perfmpi_views::output;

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
            ensure!(paths.len() == 1, "{folder:?} is a dataset, and a report covers one; name it alone");
            return Ok(Input::Dataset(folder));
        }
        let recording = perfmpi_merge::find_recording(&paths, self.job.as_deref())?;
        recording.choice().inspect(|choice| output::note("perfreport", choice));
        Ok(Input::Recording(recording))
    }
}

impl Input {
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
