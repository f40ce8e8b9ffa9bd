//! Learns that a process has ended, and how, without being its parent.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use perfmpi_format::records::{EndedBy, process_signature};

use crate::sample::procfs::Stat;

/// Before Linux 5.3, the end is not announced, and is looked for this often.
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Watched {
    pid: u32,
    handle: Option<OwnedFd>,
    pub signature: Option<String>,
}

impl Watched {
    pub fn new(pid: u32) -> Self {
        // SAFETY: the call takes no pointer, and gives a new descriptor or -1.
        let handle = unsafe {
            Some(libc::syscall(libc::SYS_pidfd_open, pid, 0) as RawFd)
                .filter(|&it| it >= 0)
                .map(|it| OwnedFd::from_raw_fd(it))
        };
        Self { pid, handle, signature: process_signature(pid) }
    }

    /// Waits for the process to end or for `other` to be readable, and says which of the two holds.
    pub fn wait(&self, other: RawFd, longest: Duration) -> (bool, bool) {
        let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let mut both = [self.handle.as_ref().map_or(-1, AsRawFd::as_raw_fd), other].map(watch);
        let longest = if self.handle.is_some() { longest } else { longest.min(LOOK_EVERY) };
        // SAFETY: the pointer is to a live array of that length.
        unsafe { libc::poll(both.as_mut_ptr(), 2, longest.as_micros().div_ceil(1000) as i32) };
        let is_gone = || self.signature.is_none() || process_signature(self.pid) != self.signature;
        (if self.handle.is_some() { both[0].revents != 0 } else { is_gone() }, both[1].revents != 0)
    }

    pub fn ending(&self) -> EndedBy {
        let unreaped = Stat::of(self.pid).filter(Stat::is_zombie).and_then(|stat| Some(stat.field(52)? as i32));
        match unreaped.or_else(|| self.status_once_reaped()) {
            Some(status) if libc::WIFSIGNALED(status) => EndedBy::Signal { signal: libc::WTERMSIG(status) },
            Some(status) => EndedBy::Command { status: Some(libc::WEXITSTATUS(status)) },
            // What was sent to its whole group has reached this process too.
            None => pending_signal().map_or(EndedBy::Command { status: None }, |signal| EndedBy::Signal { signal }),
        }
    }

    /// From Linux 6.15.
    fn status_once_reaped(&self) -> Option<i32> {
        let wanted = u64::from(libc::PIDFD_INFO_EXIT);
        // SAFETY: zeroes are a valid `pidfd_info`, which is what the request takes.
        unsafe {
            let mut info: libc::pidfd_info = std::mem::zeroed();
            info.mask = wanted;
            let result = libc::ioctl(self.handle.as_ref()?.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info);
            (result == 0 && info.mask & wanted != 0).then_some(info.exit_code)
        }
    }
}

fn pending_signal() -> Option<i32> {
    // SAFETY: zeroes are a valid signal set, and the pointer is to a live local.
    unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&mut pending);
        let fatal = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT];
        fatal.into_iter().find(|&signal| libc::sigismember(&pending, signal) == 1)
    }
}
