//! The library, the settings, and the place that recordings go.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use perfmpi_launch::{LIBRARY_NAME, job, settings};
use perfmpi_runtime::descriptors;

use crate::{Check, gap, ok, output_of, probe, text, with_timeout};

/// About a week of a few dozen ranks.
const COMFORTABLE_BYTES: u64 = 5_000_000_000;

pub fn library(found: &Result<PathBuf, String>) -> Vec<Check> {
    let library = match found {
        Ok(library) => library,
        Err(error) => return vec![gap("The library cannot be used.", format!("{error}."))],
    };
    // The loader only warns of a library that it cannot preload.
    let problem = |name: &OsStr| {
        let output = output_of(Command::new("true").env("LD_PRELOAD", name))?;
        (!output.stderr.is_empty()).then(|| text(&output.stderr))
    };
    if let Some(problem) = problem(library.as_os_str()) {
        return vec![gap(format!("{} does not load: {problem}", library.display()), "Build it on this system.")];
    }
    let by_name = match problem(LIBRARY_NAME.as_ref()) {
        None => ok(format!("LD_PRELOAD={LIBRARY_NAME} works without a path.")),
        Some(_) => gap(
            format!("LD_PRELOAD={LIBRARY_NAME} does not work without a path."),
            "Use `perfmpi run` or the full path, or run `sudo make install`.",
        ),
    };
    vec![ok(format!("{} loads. Other hosts need it at the same path.", library.display())), by_name]
}

pub fn recording() -> Vec<Check> {
    let folder = std::path::absolute(job::folder()).unwrap_or_default();
    let hangs = gap(format!("The disk of {} does not answer.", folder.display()), "Set PERFMPI_DIR to another folder.");
    let mut checks = vec![with_timeout(move || destination(&folder)).unwrap_or(hangs)];
    checks.extend(probe::problems().into_iter().map(|problem| gap(format!("{problem}."), "Correct or unset it.")));
    if settings::is_disabled() {
        checks.push(gap("PERFMPI_DISABLE is set, so nothing is recorded.", "Unset it."));
    }
    checks.extend(descriptors::low_descriptor_limit().map(|limit| {
        gap(
            format!("The limit of {limit} open files leaves none to spare, so nothing is recorded."),
            "Raise it with `ulimit -n`.",
        )
    }));
    checks
}

/// Nothing is made: the nearest folder that exists answers for it.
fn destination(folder: &Path) -> Check {
    let existing: PathBuf = folder.ancestors().find(|path| path.exists()).unwrap_or(folder).into();
    let name = CString::new(existing.as_os_str().as_bytes()).unwrap_or_default();
    let shown = folder.display();
    // SAFETY: zeroes are a valid `statfs`, and the pointers are to a C string and a live local.
    let (is_writable, disk) = unsafe {
        let mut disk: libc::statfs = std::mem::zeroed();
        libc::statfs(name.as_ptr(), &mut disk);
        (libc::access(name.as_ptr(), libc::W_OK | libc::X_OK) == 0, disk)
    };
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_bsize as u64);
    let free = format!("{:.1} GB free", free_bytes as f64 / 1e9);
    let local = [
        libc::EXT4_SUPER_MAGIC,
        libc::XFS_SUPER_MAGIC,
        libc::BTRFS_SUPER_MAGIC,
        libc::TMPFS_MAGIC,
        libc::OVERLAYFS_SUPER_MAGIC,
    ];
    if !is_writable || !existing.is_dir() {
        gap(format!("{shown} cannot be written."), "Set PERFMPI_DIR to another folder.")
    } else if free_bytes < COMFORTABLE_BYTES {
        gap(format!("{shown} has only {free}."), "Allow 32 MB a rank and day, or set PERFMPI_DIR to a larger disk.")
    } else if local.contains(&disk.f_type) {
        ok(format!("{shown} has {free}. Its disk is local: after a job on several hosts, gather the folder from each."))
    } else {
        ok(format!("{shown} has {free}."))
    }
}
