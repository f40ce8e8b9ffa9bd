//! Writes files so that no error is missed.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::paths::resolve;
use crate::permissions::keep_permissions;

/// NFS reports a full disk or quota only here, and dropping a `File` would ignore that.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and nothing else owns it.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Like `std::fs::write`, but it ends with [`close`].
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content.as_ref())?;
    close(file)
}

/// A plain file is afterwards either the old one or the new, never half of one. A symlink to it stays.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let is_descriptor = path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"));
    if is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(path, content);
    }
    let target = if path.is_symlink() { resolve(path) } else { path.to_owned() };
    let permissions = Permissions::from_mode(if target.exists() { 0o600 } else { 0o666 });
    let folder = target.parent().unwrap_or(Path::new("."));
    let (mut file, new) = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?.into_parts();
    file.write_all(content)?;
    close(file)?;
    keep_permissions(&target, &new)?;
    Ok(new.persist(target)?)
}
