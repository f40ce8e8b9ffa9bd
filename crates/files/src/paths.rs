//! Which file a path stands for.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// As in the kernel.
const MAX_LINKS: usize = 40;

/// Like `canonicalize`, but also for a file that has yet to be made, and for a symlink to one.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let from_ancestor = |ancestor: &Path| {
        let mut resolved = ancestor.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(ancestor).ok()?);
        Some(resolved)
    };
    path.ancestors().find_map(from_ancestor).unwrap_or(path)
}

/// The entry of `/proc/PID/fd` that a path such as `/dev/stdout` leads to.
pub fn descriptor_entry(path: &Path) -> Option<PathBuf> {
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MAX_LINKS {
        let target = fs::read_link(&path).ok()?;
        let folder = path.parent()?.canonicalize().ok()?;
        if folder.starts_with("/proc") && folder.ends_with("fd") {
            return Some(folder.join(path.file_name()?));
        }
        path = folder.join(target);
    }
    None
}

/// Also through symlinks and hard links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}
