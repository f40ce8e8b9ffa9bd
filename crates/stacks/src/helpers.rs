//! Samples a rank's other threads, and those of its child processes: one at a time, and the busier ones more often.

use std::collections::BTreeSet;

use perfmpi_format::stacks::{HelperSample, NO_FRAME, ThreadState};
use perfmpi_runtime::clock::{now_ns, own_cpu_ns, thread_cpu_ns};
use perfmpi_runtime::procfs;
use rustc_hash::FxHashMap;

use crate::random::Random;
use crate::reader::{Request, StackReader};
use crate::thread_state::Thread;

const SECOND_NS: u64 = 1_000_000_000;
const MILLISECOND_NS: u64 = 1_000_000;

/// Threads are listed this often, but so that it takes no more than this part of a core.
const SURVEY_PAUSE_NS: u64 = SECOND_NS;
const SURVEY_COST_RATIO: u64 = 5000;
const SOONER_IF_WAITING: u64 = 8;

/// A thread that has not run for this long is passed over, unless it is a child's main thread.
const IDLE_AFTER_NS: u64 = 30 * SECOND_NS;

/// A worker that only waits for files or sleeps is sampled like one that uses this much of a core.
const MIN_WEIGHT: f64 = 0.1;

/// The rank may be making calls meanwhile, which its collector must not be kept from.
const PATIENCE_MS: i32 = 3;

struct Helper {
    thread: Thread,
    cpu_ns: u64,
    cores: f64,
    /// When it was last seen to have run.
    ran_ns: Option<u64>,
}

#[derive(Default)]
pub struct Helpers {
    threads: FxHashMap<u32, Helper>,
    surveyed_ns: Option<u64>,
    survey_cost_ns: u64,
    random: Random,
}

/// The moment of a sample of the main thread.
pub struct Moment {
    pub main: Thread,
    pub main_is_waiting: bool,
    pub period_ns: u64,
}

fn cpu_ns(thread: Thread) -> Option<u64> {
    if thread.pid == std::process::id() {
        return thread_cpu_ns(thread.id);
    }
    procfs::nth_number(&thread.read_file("schedstat")?, 0)
}

/// A search of all processes is too dear to do often, and would miss a pool that lives for one step. Most kernels list
/// the children of a thread, and a pool is mostly started by the main one.
fn with_children(pids: impl Iterator<Item = u32>) -> BTreeSet<u32> {
    let mut all = BTreeSet::new();
    let mut unread: Vec<u32> = pids.collect();
    while let Some(pid) = unread.pop() {
        if all.insert(pid) {
            let children = Thread::main_of(pid).read_file("children").unwrap_or_default();
            let children = children.split_ascii_whitespace().filter_map(|child| child.parse::<u32>().ok());
            unread.extend(children.filter(|&child| child != std::process::id()));
        }
    }
    all
}

impl Helpers {
    /// While the main thread waits, a helper that has just started matters more, and the rank has time to spare.
    pub fn is_survey_due(&self, main_is_waiting: bool) -> bool {
        let pause_ns = SURVEY_PAUSE_NS.max(self.survey_cost_ns * SURVEY_COST_RATIO);
        let pause_ns = if main_is_waiting { pause_ns / SOONER_IF_WAITING } else { pause_ns };
        self.surveyed_ns.is_none_or(|surveyed_ns| now_ns() - surveyed_ns >= pause_ns)
    }

    pub fn has_process(&self, pid: u32) -> bool {
        self.threads.contains_key(&pid)
    }

    /// Lists the threads of these processes and of their latest children, and notes how busy each has been.
    pub fn survey(&mut self, pids: impl Iterator<Item = u32>, is_helper: impl Fn(u32) -> bool) {
        let started_ns = own_cpu_ns();
        let now = now_ns();
        let threads_of = |pid| procfs::ids_in(&(procfs::folder_of(pid) + "/task")).map(move |id| Thread { pid, id });
        let helpers = with_children(pids).into_iter().flat_map(threads_of).filter(|thread| is_helper(thread.id));
        self.threads = helpers.filter_map(|thread| Some((thread.id, self.measure(thread, now)?))).collect();
        self.surveyed_ns = Some(now);
        self.survey_cost_ns = own_cpu_ns() - started_ns;
    }

    fn measure(&self, thread: Thread, now: u64) -> Option<Helper> {
        let cpu_ns = cpu_ns(thread)?;
        let Some(surveyed_ns) = self.surveyed_ns else {
            // It may be busy. Taken for idle, it would get few samples that each count for very much.
            return Some(Helper { thread, cpu_ns, cores: 1.0, ran_ns: None });
        };
        let before = self.threads.get(&thread.id);
        let used_ns = cpu_ns.saturating_sub(before.map_or(0, |before| before.cpu_ns));
        let ran_ns = if used_ns > 0 { Some(now) } else { before.and_then(|before| before.ran_ns) };
        Some(Helper { thread, cpu_ns, cores: (used_ns as f64 / (now - surveyed_ns).max(1) as f64).min(1.0), ran_ns })
    }

    /// Chooses a thread, and says how many samples it stands for. While the rank works and its helpers hardly do, most
    /// moments get none.
    fn draw(&mut self, main: Thread, is_awaited: bool) -> Option<(Thread, f64)> {
        let now = now_ns();
        let is_active = |helper: &&Helper| {
            helper.thread.id == helper.thread.pid || helper.ran_ns.is_some_and(|ran_ns| now - ran_ns < IDLE_AFTER_NS)
        };
        let mut weights = self
            .threads
            .values()
            .filter(is_active)
            .filter(|it| it.thread != main)
            .map(|it| (it.thread, it.cores + MIN_WEIGHT));
        let sum: f64 = weights.clone().map(|(_, weight)| weight).sum();
        let range = if is_awaited { sum } else { sum.max(1.0) };
        let mut left = self.random.fraction() * range;
        let (thread, weight) = weights.find(|(_, weight)| {
            left -= weight;
            left < 0.0
        })?;
        Some((thread, range / weight))
    }

    pub fn sample(&mut self, reader: &mut StackReader, moment: &Moment) -> Option<HelperSample> {
        let is_awaited = moment.main_is_waiting;
        let (thread, turns) = self.draw(moment.main, is_awaited)?;
        let status = thread.status()?;
        // What a thread sleeps for matters only to a rank that waits, and cannot be told from idling without Python.
        let is_asleep = status.state == ThreadState::Asleep;
        let python = (is_awaited || !is_asleep).then(|| reader.find_python(thread))?;
        if is_asleep && python.is_none() {
            return None;
        }
        let wants_native = python.is_none() || (!is_asleep && self.random.looks_below_python());
        let patience_ms = wants_native.then_some(PATIENCE_MS);
        let look = reader.look(Request { thread, status: Some(status), python, patience_ms });
        Some(HelperSample {
            at_ms: now_ns() / MILLISECOND_NS,
            period_ms: (moment.period_ns as f64 * turns) as u64 / MILLISECOND_NS,
            is_in_child: thread.pid != moment.main.pid,
            frame: look.frame,
            native: reader.native_stack(&look),
            state: status.state,
            is_awaited,
        })
        .filter(|sample| !is_asleep || sample.frame != NO_FRAME)
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_whose_load_is_not_known_yet_gets_every_sample() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let mut helpers = Helpers::default();
        helpers.survey([child.id()].into_iter(), |_| true);
        let drawn = helpers.draw(Thread::main_of(std::process::id()), false);
        child.wait().unwrap();
        assert_eq!(drawn.map(|(thread, turns)| (thread.pid, turns)), Some((child.id(), 1.0)));
    }
}
