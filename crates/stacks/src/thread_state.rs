//! Whether a thread is running or, if not, what holds it.

use perfmpi_format::stacks::ThreadState;
use perfmpi_runtime::procfs;

/// Their first argument may be a file, but also a pipe, a socket or a device.
const ON_DESCRIPTORS: &[libc::c_long] = &[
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
    libc::SYS_sendfile,
    libc::SYS_lseek,
    libc::SYS_ioctl,
    libc::SYS_close,
];

/// These write data out, or wait for it.
const ON_DATA: &[libc::c_long] = &[
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_sync,
    libc::SYS_syncfs,
    libc::SYS_msync,
    libc::SYS_truncate,
    libc::SYS_ftruncate,
    libc::SYS_fallocate,
    libc::SYS_copy_file_range,
    libc::SYS_readahead,
    libc::SYS_fadvise64,
    libc::SYS_io_submit,
    libc::SYS_io_getevents,
];

/// Locks are left out, since a thread that waits for one waits for its holder.
const ON_METADATA: &[libc::c_long] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_statfs,
    libc::SYS_fstatfs,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_getdents64,
    libc::SYS_chdir,
    libc::SYS_fchdir,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_unlinkat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_readlinkat,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_getxattr,
    libc::SYS_lgetxattr,
    libc::SYS_fgetxattr,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_listxattr,
    libc::SYS_llistxattr,
    libc::SYS_flistxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

/// glibc prefers the older forms where a processor has them.
#[cfg(target_arch = "x86_64")]
const ON_THIS_PROCESSOR: &[libc::c_long] = &[
    libc::SYS_open,
    libc::SYS_creat,
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_access,
    libc::SYS_getdents,
    libc::SYS_mkdir,
    libc::SYS_rmdir,
    libc::SYS_mknod,
    libc::SYS_unlink,
    libc::SYS_rename,
    libc::SYS_renameat,
    libc::SYS_link,
    libc::SYS_symlink,
    libc::SYS_readlink,
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
    libc::SYS_sync_file_range,
];

/// `renameat` and `sync_file_range`, which the `libc` crate does not name here.
#[cfg(target_arch = "aarch64")]
const ON_THIS_PROCESSOR: &[libc::c_long] = &[38, 84];

pub fn state_of(thread: u32) -> Option<ThreadState> {
    let text = procfs::read(format!("/proc/self/task/{thread}/syscall"))?;
    let mut words = text.split_ascii_whitespace();
    let Ok(call) = words.next()?.parse::<libc::c_long>() else { return Some(ThreadState::Runnable) };
    Some(match call {
        ..0 => ThreadState::PageFault,
        _ if [ON_DATA, ON_METADATA, ON_THIS_PROCESSOR].iter().any(|calls| calls.contains(&call)) => ThreadState::File,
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
