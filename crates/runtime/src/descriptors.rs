//! Keeps our files apart from the program's, which may close any descriptor and open something else under its number.

use std::os::fd::RawFd;

use once_cell::race::OnceBox;

use crate::procfs;

/// With fewer descriptors left at the start, the handful that recording takes could be those that MPI needs.
const SPARE_DESCRIPTORS: u64 = 48;

static STDERR: OnceBox<Option<FileId>> = OnceBox::new();

/// Tells one open file, pipe or socket from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId {
    device: (u32, u32),
    pub inode: u64,
}

impl FileId {
    /// It does not ask a file server, which may be lost.
    pub fn of(descriptor: RawFd) -> Option<Self> {
        use rustix::fs::{AtFlags, StatxFlags, fstat, major, minor, statx};
        // SAFETY: a descriptor that is closed only gives an error.
        let file = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
        match statx(file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::INO) {
            Ok(about) => Some(Self { device: (about.stx_dev_major, about.stx_dev_minor), inode: about.stx_ino }),
            Err(_) => fstat(file)
                .ok()
                .map(|about| Self { device: (major(about.st_dev), minor(about.st_dev)), inode: about.st_ino }),
        }
    }
}

/// Whether descriptor 2 is what it was at the first call, which the library makes on loading.
pub fn is_stderr_unchanged() -> bool {
    let now = FileId::of(libc::STDERR_FILENO);
    *STDERR.get_or_init(|| Box::new(now)) == now && now.is_some()
}

/// Gives this thread, and those that it starts, an empty table of descriptors. False where a sandbox refuses.
pub fn make_private() -> bool {
    // SAFETY: each call leaves the program's table as it is, and what is closed afterwards are this thread's copies.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0u32, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 {
            return true;
        }
        // Before Linux 5.9.
        if libc::unshare(libc::CLONE_FILES) != 0 {
            return false;
        }
        let table = format!("/proc/self/task/{}/fd", procfs::thread_id());
        procfs::ids_in(&table).for_each(|descriptor| _ = libc::close(descriptor as RawFd));
    }
    true
}

/// Lets go of a descriptor that someone may be waiting to see closed. Its number stays taken.
pub fn replace_with_null(descriptor: RawFd) {
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        // SAFETY: the callers own the descriptor.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&null), descriptor) };
    }
}

/// The limit on open files, if it is too near.
pub fn low_descriptor_limit() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let open = procfs::ids_in("/proc/self/fd").count() as u64;
    Some(limit.rlim_cur).filter(|&limit| limit < open + SPARE_DESCRIPTORS)
}
