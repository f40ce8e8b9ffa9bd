//! Which rank of which job a task is, by its launcher's variables.

use perfmpi_runtime::environment::{number, text};
use perfmpi_runtime::procfs;

use crate::job;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Launcher {
    Torchrun,
    OpenMpi,
    /// Or any other that speaks PMI.
    Hydra,
    Flux,
    Slurm,
    Pals,
    /// PyTorch's variables alone, as other launchers set them, but programs for themselves too.
    Unknown,
}

pub struct Identity {
    launcher: Launcher,
    pub rank: u32,
    /// PALS does not always say.
    pub size: Option<u32>,
}

impl Identity {
    /// The innermost launcher's.
    pub fn find() -> Option<Self> {
        let is_under_mpirun = text(job::LAUNCH_VARIABLE).is_some();
        let is_in_step = job::slurm_step().is_some() && !is_under_mpirun;
        let sources = [
            (Launcher::Torchrun, "RANK", "WORLD_SIZE", text("TORCHELASTIC_RUN_ID").is_some()),
            (Launcher::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true),
            (Launcher::Hydra, "PMI_RANK", "PMI_SIZE", true),
            (Launcher::Flux, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", !is_under_mpirun),
            (Launcher::Slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", is_in_step),
            (Launcher::Slurm, "SLURM_PROCID", "SLURM_NTASKS", is_in_step),
            (Launcher::Pals, "PALS_RANKID", "PMI_SIZE", text("PALS_APID").is_some()),
            (Launcher::Unknown, "RANK", "WORLD_SIZE", true),
        ];
        sources.into_iter().filter(|source| source.3).find_map(|(launcher, rank, size, _)| {
            let found = Self { launcher, rank: number(rank)?, size: number(size) };
            let is_complete = found.size.is_some() || launcher == Launcher::Pals;
            let is_sound = found.rank < found.least_size() && found.least_size() <= perfmpi_format::MAX_RANKS;
            (is_complete && is_sound).then_some(found)
        })
    }

    fn least_size(&self) -> u32 {
        self.size.unwrap_or(self.rank.saturating_add(1))
    }

    pub fn is_from_launcher(&self) -> bool {
        self.launcher != Launcher::Unknown
    }

    pub fn is_from_torchrun(&self) -> bool {
        self.launcher == Launcher::Torchrun
    }

    pub fn place() -> (u32, u32) {
        Self::find().map_or((0, 1), |identity| (identity.rank, identity.least_size()))
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let launch = job::digest(&format!("{:?}", (job::slurm_step_name(), job::flux_name(), text("PALS_APID"))));
        write!(f, "{:?}:{}/{}@{launch}", self.launcher, self.rank, self.least_size())
    }
}

/// Where the launcher gives nothing unique, two runs can get the same. The merge tells those apart.
pub fn job_id(identity: Option<&Identity>) -> String {
    if let Some(id) = job::chosen_id() {
        return id;
    }
    let own = || job::id_of_process(std::process::id());
    let Some(&Identity { launcher, size, .. }) = identity else { return own() };
    job::file_name(&match launcher {
        Launcher::OpenMpi | Launcher::Hydra | Launcher::Flux | Launcher::Slurm | Launcher::Pals => job::id(),
        Launcher::Unknown if size == Some(1) => own(),
        _ if number("LOCAL_WORLD_SIZE") == size => format!("{}-torch", job::id_of_process(torch_agent())),
        _ => job::flux_name().or_else(job::slurm_step_name).map(|launch| launch + "-torch").unwrap_or_else(|| {
            let meeting = ["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"].map(text);
            format!("torch-{}", job::digest(&format!("{meeting:?}")))
        }),
    })
}

/// The nearest ancestor that is no worker.
fn torch_agent() -> u32 {
    let parent = std::os::unix::process::parent_id();
    procfs::lineage(parent).find(|&pid| procfs::variable_of(pid, "LOCAL_RANK").is_none()).unwrap_or(parent)
}
