//! Who may read what we write.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use tempfile::TempDir;

const ACCESS_LISTS: [&str; 3] = ["system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"];
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
const GROUP_BITS: u32 = 0o070;

/// A temporary folder that only its owner can enter, since others share `/tmp` and project folders.
pub fn private_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Gives `new` the owner, group, mode and access lists of `old`, which it is about to replace, if that exists.
/// In a folder, it does the same for each entry that both have.
pub fn keep_permissions(old: &Path, new: &Path) -> io::Result<()> {
    let is_folder = new.is_dir();
    let Some(metadata) = old.metadata().ok().filter(|old| old.is_dir() == is_folder) else { return Ok(()) };
    if is_folder {
        for entry in fs::read_dir(new)? {
            let name = entry?.file_name();
            keep_permissions(&old.join(&name), &new.join(&name))?;
        }
    }
    // Only root can give a file away, and only a member can give it to a group.
    let _ = chown(new, Some(metadata.uid()), Some(metadata.gid())).or_else(|_| chown(new, None, Some(metadata.gid())));
    let has_same_lists = ACCESS_LISTS.map(|name| copy_attribute(old, new, name).is_ok()) == [true; ACCESS_LISTS.len()];
    let has_same_group = new.metadata()?.gid() == metadata.gid();
    // Otherwise the group's bits would let in others than before.
    let mode = if has_same_group && has_same_lists { metadata.mode() } else { metadata.mode() & !GROUP_BITS };
    if new.metadata()?.mode() == mode {
        // Some file systems have one mode for all files, and refuse to set any.
        return Ok(());
    }
    fs::set_permissions(new, Permissions::from_mode(mode))
}

fn copy_attribute(old: &Path, new: &Path, name: &str) -> io::Result<()> {
    let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
    match getxattr(old, name, &mut value[..]) {
        Ok(length) => setxattr(new, name, &value[..length], XattrFlags::empty())?,
        // The new one may have inherited a list from its folder.
        Err(_) => _ = removexattr(new, name),
    }
    Ok(())
}
