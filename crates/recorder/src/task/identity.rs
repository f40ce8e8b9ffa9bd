//! Which rank of which job a task is, by its launcher's variables.

use crate::job::{self, variable};
use crate::sample::procfs;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Launcher {
    Torchrun,
    OpenMpi,
    Hydra,
    Slurm,
    /// PyTorch's variables alone, as other launchers set them, but programs for themselves too.
    Unknown,
}

pub struct Identity {
    launcher: Launcher,
    pub rank: u32,
    pub size: u32,
}

/// Slurm numbers the batch script and the interactive shell from here up.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

fn number(name: &str) -> Option<u32> {
    variable(name)?.trim().parse().ok()
}

fn slurm_step() -> Option<u32> {
    number("SLURM_STEP_ID").or_else(|| number("SLURM_STEPID")).filter(|&step| step < FIRST_SPECIAL_STEP)
}

impl Identity {
    /// The innermost launcher's.
    pub fn find() -> Option<Self> {
        let is_in_step = slurm_step().is_some() && variable(job::JOB_VARIABLE).is_none();
        let sources = [
            (Launcher::Torchrun, "RANK", "WORLD_SIZE", variable("TORCHELASTIC_RUN_ID").is_some()),
            (Launcher::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true),
            (Launcher::Hydra, "PMI_RANK", "PMI_SIZE", true),
            (Launcher::Slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", is_in_step),
            (Launcher::Slurm, "SLURM_PROCID", "SLURM_NTASKS", is_in_step),
            (Launcher::Unknown, "RANK", "WORLD_SIZE", true),
        ];
        sources.into_iter().filter(|source| source.3).find_map(|(launcher, rank, size, _)| {
            Some(Self { launcher, rank: number(rank)?, size: number(size)? })
                .filter(|it| it.rank < it.size && it.size <= perfmpi_format::MAX_RANKS)
        })
    }

    pub fn is_from_launcher(&self) -> bool {
        self.launcher != Launcher::Unknown
    }

    pub fn is_from_torchrun(&self) -> bool {
        self.launcher == Launcher::Torchrun
    }

    pub fn place() -> (u32, u32) {
        Self::find().map_or((0, 1), |identity| (identity.rank, identity.size))
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}:{}/{}@{}", self.launcher, self.rank, self.size, slurm_step().unwrap_or_default())
    }
}

/// Where the launcher gives nothing unique, two runs can get the same. The merge tells those apart by time.
pub fn job_id(identity: Option<&Identity>) -> String {
    let own = || job::id_of_process(std::process::id());
    let slurm = || Some(format!("slurm-{}.{}", variable("SLURM_JOB_ID")?, slurm_step()?));
    let Some(&Identity { launcher, size, .. }) = identity else { return own() };
    job::file_name(&match launcher {
        Launcher::OpenMpi | Launcher::Hydra => job::id(),
        // The one task of a step may be a shell, in which many commands run.
        Launcher::Slurm if size == 1 => slurm().map_or_else(own, |step| format!("{step}-{}", own())),
        Launcher::Slurm => slurm().unwrap_or_else(own),
        Launcher::Unknown if size == 1 => own(),
        _ if number("LOCAL_WORLD_SIZE") == Some(size) => format!("{}-torch", job::id_of_process(torch_agent())),
        _ => slurm().map(|step| step + "-torch").unwrap_or_else(|| {
            let meeting = ["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"].map(variable);
            format!("torch-{}", job::digest(&format!("{meeting:?}")))
        }),
    })
}

/// The nearest ancestor that is no worker.
fn torch_agent() -> u32 {
    let parent = std::os::unix::process::parent_id();
    procfs::lineage(parent).find(|&pid| procfs::variable_of(pid, "LOCAL_RANK").is_none()).unwrap_or(parent)
}
