//! Learns that a process has ended, and how, without being its parent.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use perfmpi_format::records::{Death, EndedBy};
use perfmpi_format::signature::process_signature;
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::procfs::Stat;

/// Before Linux 5.3, the end is not announced, and is looked for this often.
const POLL_EVERY: Duration = Duration::from_millis(100);

pub struct WatchedProcess {
    pub pid: u32,
    handle: Option<OwnedFd>,
    pub signature: Option<String>,
}

impl WatchedProcess {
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
    pub fn wait(&self, other: RawFd, timeout: Duration) -> (bool, bool) {
        let is_readable = wait_for_any(&[self], other, timeout);
        (self.has_ended(), is_readable)
    }

    pub fn has_ended(&self) -> bool {
        match &self.handle {
            Some(handle) => poll(&[handle.as_raw_fd()], Duration::ZERO)[0],
            None => self.signature.is_none() || process_signature(self.pid) != self.signature,
        }
    }

    /// Call it as soon as the process has ended, since its parent takes the status away.
    pub fn death(&self) -> Death {
        let at_ns = now_ns();
        let unreaped = Stat::of(self.pid).filter(Stat::is_zombie).and_then(|stat| Some(stat.field(52)? as i32));
        // What was sent to its whole group has reached this process too.
        let (how, is_alone) = match (unreaped.or_else(|| self.status_once_reaped()), pending_signal()) {
            (Some(status), pending) if libc::WIFSIGNALED(status) => {
                (EndedBy::Signal { signal: libc::WTERMSIG(status) }, pending.is_none())
            }
            (Some(status), pending) => {
                (EndedBy::Command { status: Some(libc::WEXITSTATUS(status)) }, pending.is_none())
            }
            (None, Some(signal)) => (EndedBy::Signal { signal }, false),
            (None, None) => (EndedBy::Command { status: None }, true),
        };
        Death { at_ns, how, is_alone }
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

/// Waits for one of the processes to end or for `other` to be readable. Returns whether that is.
pub fn wait_for_any(processes: &[&WatchedProcess], other: RawFd, timeout: Duration) -> bool {
    let handles = processes.iter().filter_map(|process| process.handle.as_ref().map(AsRawFd::as_raw_fd));
    let descriptors: Vec<RawFd> = std::iter::once(other).chain(handles).collect();
    let is_announced = descriptors.len() > processes.len();
    poll(&descriptors, if is_announced { timeout } else { timeout.min(POLL_EVERY) })[0]
}

/// Which of them are readable.
fn poll(descriptors: &[RawFd], timeout: Duration) -> Vec<bool> {
    let mut watched: Vec<_> =
        descriptors.iter().map(|&fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    // SAFETY: the pointer is to a live array of that length.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, timeout.as_micros().div_ceil(1000) as i32) };
    watched.iter().map(|it| it.revents != 0).collect()
}

/// Of a process that has said that it is exiting.
pub fn announced_death(status: u8) -> Death {
    Death {
        at_ns: now_ns(),
        how: EndedBy::Command { status: Some(status.into()) },
        is_alone: pending_signal().is_none(),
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
