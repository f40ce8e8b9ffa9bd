//! The id of a process's job, worked out without any communication.

use std::hash::BuildHasher;

use perfmpi_format::signature::process_signature;
use perfmpi_runtime::environment::{number, text};
use perfmpi_runtime::{clock, procfs};

use crate::launchers::{HYDRA, LAUNCH_VARIABLE, OPEN_MPI, SLURM, is_batch_script, slurm_step};
use crate::settings;
use crate::utc::UtcTime;

/// The same in every process of a job, different in any other job, and fit for a file name.
pub(crate) fn find() -> String {
    let sources = [chosen_id, from_mpirun, from_hydra, flux_name, from_slurm, from_pals, from_pmix];
    let id = sources.iter().find_map(|source| source());
    file_name(&id.unwrap_or_else(|| id_of_singleton(std::process::id())))
}

fn from_mpirun() -> Option<String> {
    text(LAUNCH_VARIABLE).map(str::to_owned)
}

fn from_hydra() -> Option<String> {
    let intel = || text("I_MPI_HYDRA_UUID").map(str::to_owned);
    Some(format!("hydra-{}", digest(&hydra_option("--control-port").or_else(intel)?)))
}

fn from_slurm() -> Option<String> {
    // Open MPI starts its daemons as a step.
    slurm_step_name().filter(|_| !is_under_open_mpi() && slurm_tasks() != Some(1))
}

fn from_pals() -> Option<String> {
    // Slurm and Flux set this too, on a Cray.
    let application = text("PALS_APID").filter(|_| slurm_step().is_none())?;
    Some(format!("pals-{application}"))
}

fn from_pmix() -> Option<String> {
    let is_only_task = slurm_step().is_some() && slurm_tasks() == Some(1) && !is_under_open_mpi();
    if is_only_task {
        return None;
    }
    // The namespace alone repeats: it is made from the launcher's pid.
    if let Some(key) = text("OMPI_MCA_orte_precondition_transports") {
        return Some(format!("ompi-{}", digest(key)));
    }
    Some(format!("pmix-{}", digest(text("PMIX_NAMESPACE")?.split('@').next()?)))
}

fn is_under_open_mpi() -> bool {
    text(OPEN_MPI.rank).is_some()
}

/// The user's own, for a launcher that is not known here.
pub fn chosen_id() -> Option<String> {
    let typed = settings::variable("PERFMPI_JOB")?.to_string_lossy().trim().to_owned();
    let name = file_name(&typed);
    // Two ids must not become one by losing the characters that a file name cannot have.
    let id = if name == typed { name } else { format!("{:.80}-{}", name, digest(&typed)) };
    Some(id).filter(|_| !typed.is_empty())
}

/// Of a process that has no launcher. The one task of a step may be a shell, in which many such run.
pub(crate) fn id_of_singleton(pid: u32) -> String {
    match slurm_step_name() {
        Some(step) => format!("{step}-{}", id_of_process(pid)),
        None => id_of_process(pid),
    }
}

pub(crate) fn slurm_step_name() -> Option<String> {
    Some(format!("slurm-{}.{}", text("SLURM_JOB_ID")?, slurm_step()?))
}

pub(crate) fn batch_script_name() -> Option<String> {
    let job = number("SLURM_JOB_ID").filter(|_| is_batch_script(std::process::id()))?;
    Some(format!("slurm-{job}.batch"))
}

fn slurm_tasks() -> Option<u32> {
    SLURM.size.iter().find_map(|name| number(name))
}

/// An id is unique only within its instance of Flux, so those of the enclosing instances come first.
pub(crate) fn flux_name() -> Option<String> {
    let id = text("FLUX_JOB_ID")?;
    let path = text("FLUX_JOB_ID_PATH").filter(|path| path.ends_with(id)).unwrap_or(id);
    Some(format!("flux-{}", path.trim_start_matches('/').replace('/', "-").replace('ƒ', "f")))
}

/// Tells a spawned world from its parent.
pub(crate) fn world() -> String {
    // Hydra's first world has no name, since some of its ranks may not see their proxy.
    let spawned_by_hydra = || hydra_option("--pgid").filter(|group| group != "0");
    text("PMIX_NAMESPACE").map(str::to_owned).or_else(spawned_by_hydra).unwrap_or_default()
}

pub(crate) fn file_name(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    text.trim_start_matches('.').chars().take(100).map(safe).collect()
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:012x}", rustc_hash::FxBuildHasher.hash_one(text) >> 16)
}

/// Hydra puts no job id in the environment, but its proxy, an ancestor of every rank, has one on its command line.
fn hydra_option(option: &str) -> Option<String> {
    text(HYDRA.rank)?;
    procfs::lineage(std::os::unix::process::parent_id()).take(8).find_map(|pid| {
        let command = procfs::read(format!("/proc/{pid}/cmdline"))?;
        let mut words = command.split('\0');
        words.next().filter(|program| program.ends_with("hydra_pmi_proxy"))?;
        words.skip_while(|&word| word != option).nth(1).map(str::to_owned)
    })
}

/// Names a job after its first process, so that a child of that process can work the name out too.
/// It is the time of its start in UTC, so that folders sort by age, and a suffix.
pub fn id_of_process(pid: u32) -> String {
    let booted_s = procfs::read("/proc/stat").and_then(|stat| procfs::number(&stat, "btime"));
    let since_boot_us = procfs::Stat::of(pid).and_then(|stat| stat.field(22)).map(procfs::jiffies_to_us);
    let started_s = booted_s.zip(since_boot_us).map(|(booted_s, since_boot_us)| booted_s + since_boot_us / 1_000_000);
    let started = UtcTime::from_unix(started_s.unwrap_or(clock::unix_ns() / 1_000_000_000));
    let UtcTime { year, month, day, hour, minute, second } = started;
    let suffix = &digest(&format!("{pid} {:?}", process_signature(pid)))[..6];
    format!("{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}-{suffix}")
}
