//! Whether a thread is running or, if not, what holds it.

use perfmpi_format::stacks::ThreadState;
use perfmpi_runtime::procfs;

const ON_DESCRIPTORS: [libc::c_long; 11] = [
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_readv,
    libc::SYS_writev,
    libc::SYS_pread64,
    libc::SYS_pwrite64,
    libc::SYS_preadv,
    libc::SYS_pwritev,
    libc::SYS_preadv2,
    libc::SYS_pwritev2,
    libc::SYS_close,
];

const ON_FILES: [libc::c_long; 14] = [
    libc::SYS_openat,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_sync,
    libc::SYS_syncfs,
    libc::SYS_msync,
    libc::SYS_ftruncate,
    libc::SYS_fallocate,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_getdents64,
    libc::SYS_unlinkat,
    libc::SYS_renameat2,
    libc::SYS_copy_file_range,
];

pub fn state_of(thread: u32) -> Option<ThreadState> {
    let text = procfs::read(format!("/proc/self/task/{thread}/syscall"))?;
    let mut words = text.split_ascii_whitespace();
    let Ok(call) = words.next()?.parse::<libc::c_long>() else { return Some(ThreadState::Runnable) };
    Some(match call {
        ..0 => ThreadState::PageFault,
        _ if ON_FILES.contains(&call) => ThreadState::File,
        _ if ON_DESCRIPTORS.contains(&call) && is_file(words.next()?) => ThreadState::File,
        _ => ThreadState::Asleep,
    })
}

/// By its name alone, since asking a stalled file system about it would stall the recorder too.
fn is_file(descriptor: &str) -> bool {
    let number = u32::from_str_radix(descriptor.trim_start_matches("0x"), 16).ok();
    let path = number.and_then(|number| std::fs::read_link(format!("/proc/self/fd/{number}")).ok());
    path.is_some_and(|path| path.is_absolute() && !path.starts_with("/dev"))
}
