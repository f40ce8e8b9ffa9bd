//! Which job a process belongs to, and where its recording goes, worked out without any communication.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use once_cell::race::OnceBox;
use perfmpi_format::records::process_signature;

use crate::sample::procfs;
use crate::settings;

/// Open MPI sends variables with this prefix to other hosts unasked; other launchers send them all.
pub(crate) const JOB_VARIABLE: &str = "OMPI_PERFMPI_JOB";
pub(crate) const FOLDER_VARIABLE: &str = "PERFMPI_DIR";

static START_FOLDER: OnceBox<PathBuf> = OnceBox::new();

/// Of this process's job, once it records.
static OWN: OnceBox<(String, PathBuf)> = OnceBox::new();

/// A script may change folder before it starts MPI; the user meant the one they stood in.
pub(crate) fn note_start_folder() {
    START_FOLDER.get_or_init(|| Box::new(std::env::current_dir().unwrap_or_default()));
}

/// The folder that holds a folder for each job.
pub fn folder() -> PathBuf {
    let folder = perfmpi_format::folder_from_setting(settings::variable(FOLDER_VARIABLE));
    START_FOLDER.get().map_or(folder.clone(), |start| start.join(folder))
}

/// Makes this process one of the job whose files are in `folder`.
pub(crate) fn adopt(folder: &Path) {
    OWN.get_or_init(|| {
        Box::new((folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), folder.to_owned()))
    });
}

fn own() -> &'static (String, PathBuf) {
    OWN.get_or_init(|| {
        let id = id();
        Box::new((id.clone(), folder().join(id)))
    })
}

pub(crate) fn own_id() -> &'static str {
    &own().0
}

pub(crate) fn own_folder() -> &'static Path {
    &own().1
}

/// Without its extension, like the next.
pub(crate) fn ranks_file(pid: u32) -> String {
    format!("{}.{pid}", file_name(&host()))
}

pub(crate) fn watchers_file(pid: u32) -> String {
    ranks_file(pid) + ".task"
}

/// Whether a process of this host is one of the job's ranks.
pub(crate) fn has_file(pid: u32) -> bool {
    let exists = |stem: String| own_folder().join(format!("{stem}.{}", perfmpi_format::EXTENSION)).exists();
    exists(watchers_file(pid)) || exists(ranks_file(pid))
}

pub(crate) fn shortened(command: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    command.take(64).map(|word| word.as_ref().chars().take(256).collect()).collect()
}

/// The same in every process of a job, different in any other job, and fit for a file name.
pub(crate) fn id() -> String {
    let from_launcher = variable(JOB_VARIABLE);
    let open_mpi = || {
        // The namespace alone repeats: it is made from the launcher's pid.
        let nonce = variable("OMPI_MCA_orte_precondition_transports")?;
        Some(format!("ompi-{}", digest(&nonce)))
    };
    let hydra = || {
        let intel = || variable("I_MPI_HYDRA_UUID");
        Some(format!("hydra-{}", digest(&hydra_option("--control-port").or_else(intel)?)))
    };
    let slurm = || Some(format!("slurm-{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?));
    let pmix = || Some(format!("pmix-{}", digest(variable("PMIX_NAMESPACE")?.split('@').next()?)));
    let launched_by_slurm = || slurm().filter(|_| variable("OMPI_COMM_WORLD_RANK").is_none());
    file_name(
        &from_launcher
            .or_else(hydra)
            .or_else(launched_by_slurm)
            .or_else(open_mpi)
            .or_else(pmix)
            .unwrap_or_else(|| id_of_process(std::process::id())),
    )
}

/// Tells a spawned world from its parent.
pub(crate) fn world() -> String {
    variable("PMIX_NAMESPACE").or_else(|| hydra_option("--pgid")).unwrap_or_default()
}

/// Rank and size as the launcher gives them, which is all there is to go by if `MPI_Init` never returns.
pub fn launched_as() -> Option<(u32, u32)> {
    perfmpi_format::LAUNCHERS_VARIABLES
        .into_iter()
        .find_map(|(rank, size)| Some((variable(rank)?.parse().ok()?, variable(size)?.parse().ok()?)))
}

/// True also where the launcher does not say.
pub(crate) fn is_first_on_node() -> bool {
    let local_rank = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"].into_iter().find_map(variable);
    local_rank.is_none_or(|rank| rank == "0")
}

pub(crate) fn host() -> String {
    procfs::read("/proc/sys/kernel/hostname").map_or("unknown".into(), |name| name.trim().to_owned())
}

pub(crate) fn file_name(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    text.trim_start_matches('.').chars().take(100).map(safe).collect()
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:012x}", rustc_hash::FxBuildHasher.hash_one(text) >> 16)
}

/// Hydra puts no job id in the environment, but its proxy, an ancestor of every rank, has one on its command line.
fn hydra_option(option: &str) -> Option<String> {
    variable("PMI_RANK")?;
    procfs::lineage(std::os::unix::process::parent_id()).take(8).find_map(|pid| {
        let command = procfs::read(format!("/proc/{pid}/cmdline"))?;
        let mut words = command.split('\0');
        words.next().filter(|program| program.ends_with("hydra_pmi_proxy"))?;
        words.skip_while(|&word| word != option).nth(1).map(str::to_owned)
    })
}

/// Names a job after its first process, so that a child of that process can work the name out too.
/// It is the time of its start in UTC, so that folders sort by age, and a suffix.
pub(crate) fn id_of_process(pid: u32) -> String {
    let booted_s = procfs::read("/proc/stat").and_then(|stat| procfs::number(&stat, "btime"));
    let since_boot_us = procfs::Stat::of(pid).and_then(|stat| stat.field(22)).map(procfs::jiffies_to_us);
    let started_s = booted_s.zip(since_boot_us).map(|(booted_s, since_boot_us)| booted_s + since_boot_us / 1_000_000);
    let started = started_s.unwrap_or(crate::clock::unix_ns() / 1_000_000_000) as libc::time_t;
    // SAFETY: zeroes are a valid `tm`, and both pointers are to live locals.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::gmtime_r(&started, &mut time);
        time
    };
    let (year, month, day) = (time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    let suffix = &digest(&format!("{pid} {:?}", process_signature(pid)))[..6];
    format!("{year}{month:02}{day:02}-{:02}{:02}{:02}-{suffix}", time.tm_hour, time.tm_min, time.tm_sec)
}
