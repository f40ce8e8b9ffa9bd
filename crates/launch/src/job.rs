//! Which job a process belongs to, and where its recording goes, worked out without any communication.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use once_cell::race::OnceBox;
use perfmpi_format::records::process_signature;
use perfmpi_runtime::environment::{number, text};
use perfmpi_runtime::procfs;

use crate::settings;

/// The id that `mpirun` gives its job. Open MPI sends variables with this prefix to other hosts unasked; other launchers send them all.
pub const LAUNCH_VARIABLE: &str = "OMPI_PERFMPI_LAUNCH";
pub const FOLDER_VARIABLE: &str = "PERFMPI_DIR";

/// Slurm numbers the batch script and the interactive shell from here up.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

static START_FOLDER: OnceBox<PathBuf> = OnceBox::new();

/// Of this process's job, once it records.
static OWN: OnceBox<(String, PathBuf)> = OnceBox::new();

/// A script may change folder before it starts MPI; the user meant the one they stood in.
pub fn note_start_folder() {
    START_FOLDER.get_or_init(|| Box::new(std::env::current_dir().unwrap_or_default()));
}

/// The folder that holds a folder for each job.
pub fn folder() -> PathBuf {
    let folder = perfmpi_format::folder_from_setting(settings::variable(FOLDER_VARIABLE));
    START_FOLDER.get().map_or(folder.clone(), |start| start.join(folder))
}

/// Makes this process one of the job whose files are in `folder`.
pub fn adopt(folder: &Path) {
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

pub fn own_id() -> &'static str {
    &own().0
}

pub fn own_folder() -> &'static Path {
    &own().1
}

/// Without its extension, like the next.
pub fn ranks_file(pid: u32) -> String {
    format!("{}.{pid}", file_name(&host()))
}

pub fn watchers_file(pid: u32) -> String {
    ranks_file(pid) + ".task"
}

/// Whether a process of this host is one of the job's ranks.
pub fn has_file(pid: u32) -> bool {
    let exists = |stem: String| own_folder().join(format!("{stem}.{}", perfmpi_format::EXTENSION)).exists();
    exists(watchers_file(pid)) || exists(ranks_file(pid))
}

pub fn shortened(command: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    // Masked before the cut, since half of a secret is harder to recognise. The wider cut bounds the time for that.
    let words = command.take(64).map(|word| word.as_ref().chars().take(4096).collect::<String>());
    let masked = perfmpi_format::secrets::mask_words(words);
    masked.iter().map(|word| word.chars().take(256).collect()).collect()
}

/// The same in every process of a job, different in any other job, and fit for a file name.
pub fn id() -> String {
    let from_launcher = || text(LAUNCH_VARIABLE).map(str::to_owned);
    let hydra = || {
        let intel = || text("I_MPI_HYDRA_UUID").map(str::to_owned);
        Some(format!("hydra-{}", digest(&hydra_option("--control-port").or_else(intel)?)))
    };
    // Open MPI starts its daemons as a step.
    let slurm = || slurm_step_name().filter(|_| text("OMPI_COMM_WORLD_RANK").is_none() && slurm_tasks() != Some(1));
    // Slurm and Flux set this too, on a Cray.
    let pals = || Some(format!("pals-{}", text("PALS_APID").filter(|_| slurm_step().is_none())?));
    // The namespace alone repeats: it is made from the launcher's pid.
    let open_mpi = || Some(format!("ompi-{}", digest(text("OMPI_MCA_orte_precondition_transports")?)));
    let pmix = || Some(format!("pmix-{}", digest(text("PMIX_NAMESPACE")?.split('@').next()?)));
    let is_only_task = slurm_step().is_some() && slurm_tasks() == Some(1) && text("OMPI_COMM_WORLD_RANK").is_none();
    let id = chosen_id()
        .or_else(from_launcher)
        .or_else(hydra)
        .or_else(flux_name)
        .or_else(slurm)
        .or_else(pals)
        .or_else(|| open_mpi().or_else(pmix).filter(|_| !is_only_task));
    file_name(&id.unwrap_or_else(|| id_of_singleton(std::process::id())))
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
pub fn id_of_singleton(pid: u32) -> String {
    match slurm_step_name() {
        Some(step) => format!("{step}-{}", id_of_process(pid)),
        None => id_of_process(pid),
    }
}

/// `None` in a batch script, and in the shell of `salloc`.
pub fn slurm_step() -> Option<u32> {
    number("SLURM_STEP_ID").or_else(|| number("SLURM_STEPID")).filter(|&step| step < FIRST_SPECIAL_STEP)
}

pub fn slurm_step_name() -> Option<String> {
    Some(format!("slurm-{}.{}", text("SLURM_JOB_ID")?, slurm_step()?))
}

fn slurm_tasks() -> Option<u32> {
    number("SLURM_STEP_NUM_TASKS").or_else(|| number("SLURM_NTASKS"))
}

/// An id is unique only within its instance of Flux, so those of the enclosing instances come first.
pub fn flux_name() -> Option<String> {
    let id = text("FLUX_JOB_ID")?;
    let path = text("FLUX_JOB_ID_PATH").filter(|path| path.ends_with(id)).unwrap_or(id);
    Some(format!("flux-{}", path.trim_start_matches('/').replace('/', "-").replace('ƒ', "f")))
}

/// Tells a spawned world from its parent.
pub fn world() -> String {
    text("PMIX_NAMESPACE").map(str::to_owned).or_else(|| hydra_option("--pgid")).unwrap_or_default()
}

/// Rank and size as the launcher gives them, which is all there is to go by if `MPI_Init` never returns.
pub fn launched_as() -> Option<(u32, u32)> {
    perfmpi_format::LAUNCHERS_VARIABLES.into_iter().find_map(|(rank, size)| number(rank).zip(number(size)))
}

/// True also where the launcher does not say.
pub fn is_first_on_node() -> bool {
    let names =
        ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID", "PALS_LOCAL_RANKID"];
    names.into_iter().find_map(number).is_none_or(|rank| rank == 0)
}

pub fn host() -> String {
    procfs::read("/proc/sys/kernel/hostname").map_or("unknown".into(), |name| name.trim().to_owned())
}

pub fn file_name(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    text.trim_start_matches('.').chars().take(100).map(safe).collect()
}

pub fn digest(text: &str) -> String {
    format!("{:012x}", rustc_hash::FxBuildHasher.hash_one(text) >> 16)
}

/// Hydra puts no job id in the environment, but its proxy, an ancestor of every rank, has one on its command line.
fn hydra_option(option: &str) -> Option<String> {
    text("PMI_RANK")?;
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
    let started = UtcTime::from_unix(started_s.unwrap_or(perfmpi_runtime::clock::unix_ns() / 1_000_000_000));
    let UtcTime { year, month, day, hour, minute, second } = started;
    let suffix = &digest(&format!("{pid} {:?}", process_signature(pid)))[..6];
    format!("{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}-{suffix}")
}

/// `gmtime` would read the environment, and fix the program's time zone.
#[derive(Debug, PartialEq, Eq)]
struct UtcTime {
    year: u64,
    month: u64,
    day: u64,
    hour: u64,
    minute: u64,
    second: u64,
}

impl UtcTime {
    fn from_unix(seconds: u64) -> Self {
        let (mut year, mut month, mut days_left) = (1970, 1, seconds / 86_400);
        while days_left >= days_in(year, month) {
            days_left -= days_in(year, month);
            (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
        }
        Self {
            year,
            month,
            day: days_left + 1,
            hour: seconds / 3600 % 24,
            minute: seconds / 60 % 60,
            second: seconds % 60,
        }
    }
}

fn days_in(year: u64, month: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u64::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_day_has_its_date() {
        let expected = UtcTime { year: 2028, month: 2, day: 29, hour: 23, minute: 59, second: 58 };
        assert_eq!(UtcTime::from_unix(1_835_481_598), expected);
    }
}
