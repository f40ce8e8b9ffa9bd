//! What a file says first: whose it is.

use perfmpi_format::records::{Process, process_signature};
use perfmpi_format::{MAX_NAME, facts};

use crate::sample::procfs;
use crate::settings::Settings;
use crate::task::{Identity, Task};
use crate::{clock, job};

const FROM_VARIABLES: [(&str, &str); 7] = [
    ("cluster", "SLURM_CLUSTER_NAME"),
    ("scheduler_job", "SLURM_JOB_ID"),
    ("step", "SLURM_STEPID"),
    ("step", "SLURM_STEP_ID"),
    ("job_name", "SLURM_JOB_NAME"),
    (facts::VISIBLE_GPUS, "CUDA_VISIBLE_DEVICES"),
    (facts::GPU_ORDER, "CUDA_DEVICE_ORDER"),
];

pub fn of_rank(settings: &Settings, mpi_library: &str) -> Process {
    describe(settings, (facts::MPI, mpi_library.to_owned()))
}

pub fn of_task(settings: &Settings, task: &Task) -> Process {
    Process {
        world: String::new(),
        launched_as: Some(Identity::place()),
        ..describe(settings, (facts::TASK, task.name()))
    }
}

fn describe(settings: &Settings, role: (&'static str, String)) -> Process {
    let (start_ns, start_unix_ns) = clock::read_together(clock::now_ns, clock::unix_ns);
    let command = procfs::read("/proc/self/cmdline").unwrap_or_default();
    let given = FROM_VARIABLES.into_iter().filter_map(|(name, variable)| {
        Some((name, std::env::var_os(variable)?.to_string_lossy().chars().take(MAX_NAME).collect()))
    });
    let within = crate::task::outer_job().map(|outer| (facts::WITHIN, outer));
    let first = [("perfmpi", env!("CARGO_PKG_VERSION").to_owned()), role];
    let facts = first.into_iter().chain(settings.facts()).chain(given).chain(within);
    Process {
        job: job::own_id().to_owned(),
        world: job::world(),
        host: job::host(),
        pid: std::process::id(),
        clock_id: clock::id(),
        signature: process_signature(std::process::id()).unwrap_or_default(),
        command: job::shortened(command.split_terminator('\0')),
        launched_as: job::launched_as(),
        start_ns,
        start_unix_ns,
        facts: facts.map(|(name, value)| (name.to_owned(), value)).collect(),
    }
}
