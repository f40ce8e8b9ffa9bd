//! The hidden folders beside a dataset, which a merge or a reader uses while it runs.
//!
//! Locks cannot tell whether one is still in use: with Lustre's `localflock` or NFS's `nolock`, other hosts do not see
//! them. So a folder names its owner, which its own host can look up, and other hosts go by its age.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use perfmpi_format::signature::process_signature;
use tempfile::TempDir;

const OWNER_FILE: &str = "owner";
const DAY: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct HiddenKind {
    prefix: &'static str,
    /// For one whose owner cannot be looked up: how long it stays after its last change.
    max_idle: Duration,
}

pub(crate) const DRAFT: HiddenKind = HiddenKind { prefix: ".perfmerge-draft-", max_idle: DAY };
/// Nothing is written to it, and a notebook may stay open for long.
pub(crate) const SNAPSHOT: HiddenKind = HiddenKind { prefix: ".perfmpi-snapshot-", max_idle: DAY.saturating_mul(30) };

impl HiddenKind {
    pub fn create_in(&self, parent: &Path, owner_pid: u32) -> io::Result<TempDir> {
        let folder = perfmpi_files::private_folder(parent, self.prefix)?;
        if let Some((machine, signature)) = this_machine().zip(process_signature(owner_pid)) {
            perfmpi_files::write(&folder.path().join(OWNER_FILE), format!("{machine}\n{owner_pid}\n{signature}\n"))?;
        }
        Ok(folder)
    }

    /// Abandoned ones too.
    pub fn all_in(&self, parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let prefix = self.prefix;
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
    }

    pub fn remove_abandoned_in(&self, parent: &Path) {
        for folder in self.all_in(parent) {
            let is_idle = || last_change(&folder).and_then(|time| time.elapsed().ok()) > Some(self.max_idle);
            if owner_has_ended(&folder).unwrap_or_else(is_idle) {
                // It may be another user's, or another merge may be removing it too.
                let _ = fs::remove_dir_all(&folder);
            }
        }
    }
}

/// The same for all processes that can look each other up by their ids.
fn this_machine() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}

/// `None` if that cannot be told from here.
fn owner_has_ended(folder: &Path) -> Option<bool> {
    let owner = fs::read_to_string(folder.join(OWNER_FILE)).ok()?;
    let [machine, pid, signature] = owner.strip_suffix('\n')?.split('\n').collect::<Vec<_>>()[..] else { return None };
    if machine != this_machine()? {
        return None;
    }
    Some(process_signature(pid.parse().ok()?).as_deref() != Some(signature))
}

/// Of a file, or of anything in a folder.
fn last_change(path: &Path) -> Option<SystemTime> {
    let metadata = path.symlink_metadata().ok()?;
    let entries = metadata.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten().flatten();
    entries.filter_map(|entry| last_change(&entry.path())).chain(metadata.modified()).max()
}
