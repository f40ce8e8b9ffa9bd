//! The process that samples a task from outside, and its node if no other does.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use perfmpi_format::records::{EndedBy, Record};

use super::leaving::Watched;
use super::line::{self, Message};
use super::samples::{self, Samples};
use super::tree::TreeSampler;
use super::{COMMAND_VARIABLE, Identity, SEPARATOR, Task, advice};
use crate::clock::now_ns;
use crate::lifecycle::{fail, has_failed};
use crate::sample::procfs;
use crate::schedule::until_next;
use crate::settings::Settings;
use crate::warnings::warn;
use crate::{job, node_claim};

/// A compiled MPI program starts MPI within this time, and so costs no file.
const GRACE_NS: u64 = 50_000_000;

/// What ends a wait. Whoever has sent a message waits until its stream is closed, which the end of this process does.
enum End {
    Task(EndedBy),
    Dismissed { with_folder: bool },
}

struct Watcher {
    task: Task,
    watched: Watched,
    listener: UnixListener,
    senders: Vec<UnixStream>,
    /// Whether the task has launched a job of its own, which is then what the user is after.
    is_outer: bool,
}

/// For `perfmpi watch`, whose standard input is the task's line. It goes on in a process that is not the task's child.
pub fn run() -> io::Result<()> {
    let task = Task::inherited().ok_or(io::Error::other("only `perfmpi run` starts this"))?;
    let inherited: Vec<u32> = procfs::ids_in("/proc/self/fd").filter(|&descriptor| descriptor > 2).collect();
    // SAFETY: this process has one thread, and owns every descriptor. It stays in the task's group and cgroup, so it must
    // outlive the signals that are meant for the task.
    let (watched, listener) = unsafe {
        inherited.into_iter().for_each(|descriptor| _ = libc::close(descriptor as i32));
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
        let watched = Watched::new(task.pid);
        if libc::fork() != 0 {
            return Ok(());
        }
        (watched, UnixListener::from_raw_fd(0))
    };
    job::adopt(&task.folder);
    std::env::set_current_dir("/")?;
    listener.set_nonblocking(true)?;
    let mut watcher = Watcher { task, watched, listener, senders: Vec::new(), is_outer: false };
    if let Err(error) = watcher.record() {
        fail(&error.to_string());
    }
    // Exiting may close a sender's stream first, and it would then find the node's roles still taken.
    node_claim::release_all();
    // A driver's exit handlers may wait for a call that hangs.
    // SAFETY: nothing is left to write.
    unsafe { libc::_exit(0) }
}

impl Watcher {
    fn wait_until(&mut self, due_ns: u64) -> Option<End> {
        loop {
            let left = Duration::from_nanos(due_ns.saturating_sub(now_ns()));
            let (has_ended, has_message) = self.watched.wait(self.listener.as_raw_fd(), left);
            match has_message.then(|| line::receive(&self.listener)).flatten() {
                Some((Message::InnerJob, _)) => self.is_outer = true,
                Some((message, sender)) => {
                    self.senders.push(sender);
                    return Some(match message {
                        Message::Exiting(status) => End::Task(EndedBy::Command { status: Some(status.into()) }),
                        _ => End::Dismissed { with_folder: message == Message::GoWithFolder },
                    });
                }
                None if has_ended => return Some(End::Task(self.watched.ending())),
                None if now_ns() >= due_ns => return None,
                None => {}
            }
        }
    }

    fn record(&mut self) -> io::Result<()> {
        let (settings, start_ns, (rank, size)) = (Settings::from_environment(), self.task.start_ns, Identity::place());
        let command = std::env::var(COMMAND_VARIABLE).unwrap_or_default().split(SEPARATOR).map(str::to_owned).collect();
        let tree = TreeSampler::new(self.task.pid, start_ns);
        let process = samples::describe(&self.task, &self.watched, command, &settings);
        let vanishing = (rank == 0).then(|| advice::vanishing_folder(&self.task.folder)).flatten();
        let mut end = self.wait_until(start_ns + GRACE_NS);
        if let Some(End::Dismissed { .. }) = end {
            return Ok(());
        }
        let mut samples = Samples::start(&self.task, process, tree, &settings, None)?;
        vanishing.map_or(Ok(()), |note| samples.define(Record::Note(note)))?;

        let mut has_advised = false;
        loop {
            let period_ns = samples.schedule.sample_period_ns(now_ns());
            end = end.or_else(|| self.wait_until(now_ns() + until_next(samples.schedule.counter_period_ns(now_ns()))));
            let (age_ns, is_last) = (now_ns() - start_ns, end.is_some());
            match end {
                _ if has_failed() => return Ok(()),
                Some(End::Dismissed { with_folder }) => {
                    samples.discard();
                    if with_folder {
                        let _ = std::fs::remove_dir(&self.task.folder);
                    }
                    return Ok(());
                }
                Some(End::Task(how)) => samples.finish(how)?,
                None => samples.tick(period_ns)?,
            }
            // By then it is unlikely to start MPI, whose ranks speak for themselves.
            if (is_last || age_ns >= advice::SHORTEST_NS)
                && !std::mem::replace(&mut has_advised, true)
                && !self.is_outer
            {
                settings.complaints.iter().for_each(|complaint| _ = warn(complaint, complaint));
                let program = samples.process.command.first().map_or("", String::as_str);
                advice::on_gpus_and_length(program, age_ns, (rank, size));
            }
            if is_last {
                return Ok(());
            }
        }
    }
}
