//! The process that samples a task from outside, and its node if no other does.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use perfmpi_format::facts;
use perfmpi_format::frame::Kind;
use perfmpi_format::records::{EndedBy, Ending, Process, Record, Span, World, process_signature};

use super::leaving::Watched;
use super::line::{self, Message};
use super::tree::TreeSampler;
use super::{COMMAND_VARIABLE, Identity, SEPARATOR, Task, advice};
use crate::clock::{self, now_ns};
use crate::lifecycle::{LAST_WRITE_PATIENCE, fail, has_failed};
use crate::sample::node_duty::{NodeDuty, STUCK_AFTER_NS};
use crate::sample::procfs;
use crate::schedule::{CLOCK_EVERY_NS, Schedule, until_next};
use crate::settings::Settings;
use crate::warnings::warn;
use crate::writer::{self, Output};
use crate::{description, job, node_claim};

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

    fn describe(&self, settings: &Settings) -> Process {
        let (own, watcher) = (description::of_task(settings, &self.task), std::process::id());
        let signature = format!("{watcher} {}", process_signature(watcher).unwrap_or_default());
        Process {
            pid: self.task.pid,
            signature: self.watched.signature.clone().unwrap_or_default(),
            command: std::env::var(COMMAND_VARIABLE).unwrap_or_default().split(SEPARATOR).map(str::to_owned).collect(),
            start_ns: self.task.start_ns,
            start_unix_ns: own.start_unix_ns - own.start_ns.saturating_sub(self.task.start_ns),
            facts: own.facts.into_iter().chain([(facts::WATCHER.into(), signature)]).collect(),
            ..own
        }
    }

    fn record(&mut self) -> io::Result<()> {
        let (settings, start_ns, (rank, size)) = (Settings::from_environment(), self.task.start_ns, Identity::place());
        let (tree, process) = (TreeSampler::new(self.task.pid, start_ns), self.describe(&settings));
        let vanishing = (rank == 0).then(|| advice::vanishing_folder(&self.task.folder)).flatten();
        let mut end = self.wait_until(start_ns + GRACE_NS);
        if let Some(End::Dismissed { .. }) = end {
            return Ok(());
        }
        let init = Span::between(start_ns, start_ns);
        let (mut output, written) = writer::spawn(self.task.folder.clone(), job::watchers_file(self.task.pid))?;
        let first =
            [Record::Process(Box::new(process.clone())), Record::World(World { rank, size, spawned: false, init })];
        output.add(
            Kind::Definitions,
            init,
            &first.into_iter().chain(vanishing.map(Record::Note)).collect::<Vec<_>>(),
        )?;
        output.try_send();
        let schedule = Schedule::new(start_ns, settings.interval);
        let node_duty = NodeDuty::new(schedule.clone());
        let mut samples = Samples {
            process,
            tree,
            node_duty,
            schedule,
            output,
            written,
            flushed_ns: start_ns,
            records: Vec::new(),
            clock_ns: 0,
        };
        samples.node_duty.try_to_take(&samples.output)?;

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

struct Samples {
    process: Process,
    tree: TreeSampler,
    node_duty: NodeDuty,
    schedule: Schedule,
    output: Output,
    written: Receiver<()>,
    records: Vec<Record>,
    flushed_ns: u64,
    /// When the wall clock was last noted.
    clock_ns: u64,
}

impl Samples {
    fn tick(&mut self, period_ns: u64) -> io::Result<()> {
        if !self.output.is_backed_up() {
            // With a long period, the frames between samples only show that the task lives.
            if self.tree.age_ns() + period_ns / 4 >= period_ns {
                self.tree.sample(&mut self.records);
                self.note_visible_gpus()?;
            }
            let (now, stuck) = (now_ns(), self.node_duty.newly_stuck(STUCK_AFTER_NS));
            self.output.add(Kind::Definitions, Span::between(now, now), &stuck)?;
            if self.schedule.is_flush_due(now, self.flushed_ns) {
                self.flush(now)?;
            }
            self.node_duty.try_to_take(&self.output)?;
        }
        self.output.try_send();
        Ok(())
    }

    /// A script often chooses the GPUs for the program that it runs.
    fn note_visible_gpus(&mut self) -> io::Result<()> {
        let known = self.process.fact(facts::VISIBLE_GPUS);
        let Some(list) = self.tree.visible_gpus().filter(|list| known != Some(list)) else { return Ok(()) };
        self.process.facts.retain(|fact| fact.0 != facts::VISIBLE_GPUS);
        self.process.facts.push((facts::VISIBLE_GPUS.into(), list));
        let now = now_ns();
        let again = Record::Process(Box::new(self.process.clone()));
        self.output.add(Kind::Definitions, Span::between(now, now), &[again]).map(drop)
    }

    fn flush(&mut self, now: u64) -> io::Result<()> {
        if now >= self.clock_ns + CLOCK_EVERY_NS || self.records.is_empty() {
            let (at_ns, unix_ns) = clock::read_together(now_ns, clock::unix_ns);
            self.records.push(Record::Clock { at_ns, unix_ns });
            self.clock_ns = now;
        }
        let span = Span::between(std::mem::replace(&mut self.flushed_ns, now), now);
        self.schedule.counter_budget.charge(self.output.add(
            Kind::Counters,
            span,
            &std::mem::take(&mut self.records),
        )?);
        Ok(())
    }

    fn finish(&mut self, how: EndedBy) -> io::Result<()> {
        self.tree.sample(&mut self.records);
        let now = now_ns();
        self.flush(now)?;
        self.output.try_send();
        let (span, notes) = (Span::between(now, now), self.node_duty.resign());
        self.output.add(Kind::Definitions, span, &notes)?;
        self.output.add(Kind::Definitions, span, &[Record::Ending(Ending { how, span })])?;
        self.output.close();
        let _ = self.written.recv_timeout(LAST_WRITE_PATIENCE);
        Ok(())
    }

    fn discard(&mut self) {
        self.output.discard();
        let _ = self.written.recv_timeout(LAST_WRITE_PATIENCE);
    }
}
