//! Which job the user has asked for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use perfmpi_dataset::Dataset;
use perfmpi_discovery::{Fallback, JobName, Recording, Wanted, default_input};

use crate::input::Input;
use crate::unmerged::Unmerged;

pub struct Query {
    /// The paths that the user typed, if any.
    pub named: Vec<PathBuf>,
    /// What was given to `--job`.
    pub job: Option<String>,
    /// Gets what the user should know of the choice.
    pub note: fn(&str),
}

impl Query {
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.named.is_empty() { vec![default_input()] } else { self.named.clone() }
    }

    /// For a command that only shows a result.
    pub fn find(&self) -> Result<Input> {
        self.find_with(Fallback::for_showing(&self.named))
    }

    pub fn find_with(&self, fallback: Fallback) -> Result<Input> {
        Ok(self.find_steps_with(fallback)?.swap_remove(0))
    }

    /// The job, and then the other steps of its Slurm job. A script will act on them, so no other job's will do.
    pub fn find_steps(&self) -> Result<Vec<Input>> {
        self.find_steps_with(Fallback::Nothing)
    }

    pub(crate) fn wanted(&self, fallback: Fallback) -> Wanted {
        Wanted { typed: self.job.clone(), fallback }
    }

    fn find_steps_with(&self, fallback: Fallback) -> Result<Vec<Input>> {
        let paths = self.paths();
        let wanted = self.wanted(fallback);
        if let Some(folder) = paths.iter().find_map(|path| Dataset::locate(path)) {
            ensure!(paths.len() == 1, "{folder:?} is a dataset, and only a PDF covers several; name it alone");
            check_job_of_dataset(&folder, &wanted)?;
            return Ok(vec![Input::Dataset(folder)]);
        }
        let (chosen, other_steps) = Unmerged::find_with_other_steps(&paths, &wanted)?;
        if let Some(choice) = chosen.recording().and_then(Recording::choice) {
            (self.note)(&choice);
        }
        let other_steps = other_steps.into_iter().map(|step| Unmerged::Recording(step.into(), None));
        Ok(std::iter::once(chosen).chain(other_steps).map(Input::Unmerged).collect())
    }
}

fn check_job_of_dataset(folder: &Path, wanted: &Wanted) -> Result<()> {
    if wanted.typed.is_some() {
        let name = JobName::of_dataset(&Dataset::open(folder)?.manifest);
        wanted.choose(&[name]).with_context(|| format!("{folder:?} is the dataset of one job"))?;
    }
    Ok(())
}
