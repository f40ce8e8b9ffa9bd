//! What `perfmpi run` warns of, since it would spoil a report on the GPUs.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use once_cell::race::OnceBox;

use crate::environment::{self, text};
use crate::job;
use crate::schedule::SECOND_NS;
use crate::warnings::{say, warn};

pub const SHORTEST_NS: u64 = 10 * SECOND_NS;

/// Why this process, whose turn it was, found no GPU.
static NO_GPU: OnceBox<String> = OnceBox::new();

fn is_in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv", "/.singularity.d"].iter().any(|mark| Path::new(mark).exists())
        || ["container", "ENROOT_PID", "APPTAINER_CONTAINER", "CH_RUNNING"].into_iter().any(|it| text(it).is_some())
}

/// Warns if what is written there is likely to go with the container, and returns a note for the report.
pub fn vanishing_folder(folder: &Path) -> Option<String> {
    let existing = folder.ancestors().find(|path| path.exists())?;
    let path = CString::new(existing.as_os_str().as_bytes()).ok()?;
    // SAFETY: zeroes are a valid `statfs`, and the pointers are to a C string and a live local.
    let kind = unsafe {
        let mut about: libc::statfs = std::mem::zeroed();
        (libc::statfs(path.as_ptr(), &mut about) == 0).then_some(about.f_type)?
    };
    let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
    // Real storage is mounted through FUSE too, and a host's /tmp may be in memory.
    let is_containers = device(existing) == device("/".as_ref()) || is_in_container();
    let system = match kind {
        libc::OVERLAYFS_SUPER_MAGIC => "an overlay",
        libc::FUSE_SUPER_MAGIC if is_containers => "a FUSE",
        libc::TMPFS_MAGIC if is_containers => "an in-memory",
        _ => return None,
    };
    say(&format!(
        "{:?} is on {system} file system, so the recording may vanish with its container; give -o a folder that is mounted from outside",
        folder.parent()?
    ));
    Some(format!("The recording was written to {system} file system, which may vanish with its container."))
}

fn warn_of_no_gpu() {
    let is_given_none = environment::get("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty() || list == "-1");
    if let Some(why) = NO_GPU.get().map(String::as_str).or(is_given_none.then_some("CUDA_VISIBLE_DEVICES names none")) {
        warn("no GPU", &format!("no GPU is visible on {} ({why}), so none is graded", job::host()));
    }
}

/// An MPI job is told only if it seems to expect one, since most do not.
pub fn note_no_gpu(why: String, uses_mpi: bool) {
    NO_GPU.get_or_init(|| Box::new(why));
    let expects_one =
        ["CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"].map(text).iter().any(Option::is_some);
    if uses_mpi && expects_one && super::is_under_run() {
        warn_of_no_gpu();
    }
}

pub fn on_gpus_and_length(program: &str, age_ns: u64, (rank, size): (u32, u32)) {
    warn_of_no_gpu();
    if age_ns < SHORTEST_NS && rank == 0 {
        let (seconds, part) = (age_ns as f64 / 1e9, if size > 1 { "rank 0 of " } else { "" });
        say(&format!("{part}{program:?} lasted {seconds:.1} s, which is too short to judge; a minute or more is best"));
    }
}

pub fn on_stranger(gpu: u32, pid: u32) {
    if super::is_under_run() {
        say(&format!(
            "GPU {gpu} of {} is in use by another job (process {pid}); if this job shares it, its figures include the other's work",
            job::host()
        ));
    }
}
