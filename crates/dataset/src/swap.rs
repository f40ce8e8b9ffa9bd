//! Puts a new dataset in the place of an old one, while others read it or do the same.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::hidden::DRAFT;
use crate::manifest;

/// In a draft: the dataset that is being written, and the one that has made way for it.
pub(crate) const NEW: &str = "new";
const OLD: &str = "old";

const MAX_ATTEMPTS: usize = 8;
/// For a merge that is between its two renames, and may have been killed there.
const SWAP_TIMEOUT: Duration = Duration::from_secs(5);

/// Tells a dataset from any that takes its place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    inode: u64,
    /// A later file may get the same inode.
    modified: (i64, i64),
}

impl Identity {
    pub fn of(dataset: &Path) -> Option<Self> {
        let manifest = dataset.join(manifest::FILE).metadata().ok()?;
        Some(Self { inode: manifest.ino(), modified: (manifest.mtime(), manifest.mtime_nsec()) })
    }
}

/// Afterwards the draft holds the old dataset, if there was one.
pub(crate) fn swap_in(draft: &Path, destination: &Path) -> io::Result<()> {
    renameat_with(CWD, draft.join(NEW), CWD, destination, RenameFlags::EXCHANGE)
        .or_else(|_| swap_in_two_steps(draft, destination))
}

/// For the first dataset, and for a file system that cannot exchange two folders, such as NFS.
fn swap_in_two_steps(draft: &Path, destination: &Path) -> io::Result<()> {
    let new = draft.join(NEW);
    let old = draft.join(OLD);
    for _ in 0..MAX_ATTEMPTS {
        let _ = fs::remove_dir_all(&old);
        match fs::rename(destination, &old) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        match fs::rename(&new, destination) {
            // Another merge has come in between.
            Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) => {}
            result => return result.inspect_err(|_| _ = fs::rename(&old, destination)),
        }
    }
    Err(io::Error::other("other merges keep replacing it"))
}

/// Looks again if a look at `path` may have failed only because of a swap. `path` is a dataset, or the folder around one.
pub(crate) fn despite_swaps<T>(path: &Path, look: impl Fn() -> Option<T>) -> Option<T> {
    let out = if path.ends_with(crate::FOLDER) { path.with_file_name(".") } else { path.to_owned() };
    let is_swapping = || DRAFT.all_in(&out).any(|draft| draft.join(OLD).exists() && draft.join(NEW).exists());
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return Some(found);
        } else if !is_swapping() || began.elapsed() > SWAP_TIMEOUT {
            return look();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft_in(out: &Path, content: &str) -> tempfile::TempDir {
        let draft = DRAFT.create_in(out, std::process::id()).unwrap();
        fs::create_dir(draft.path().join(NEW)).unwrap();
        fs::write(draft.path().join(NEW).join(manifest::FILE), content).unwrap();
        draft
    }

    #[test]
    fn a_reader_waits_for_a_merge_that_is_between_its_two_renames() {
        let out = tempfile::tempdir().unwrap();
        let dataset = out.path().join(crate::FOLDER);
        let read = || fs::read_to_string(dataset.join(manifest::FILE)).ok();
        for content in ["first", "second"] {
            swap_in_two_steps(draft_in(out.path(), content).path(), &dataset).unwrap();
            assert_eq!(read().as_deref(), Some(content));
        }

        let draft = draft_in(out.path(), "third");
        fs::rename(&dataset, draft.path().join(OLD)).unwrap();
        let looks = std::cell::Cell::new(0);
        let found = despite_swaps(&dataset, || {
            if looks.replace(looks.get() + 1) == 3 {
                fs::rename(draft.path().join(NEW), &dataset).unwrap();
            }
            read()
        });
        assert_eq!(found.as_deref(), Some("third"));
    }
}
