//! What the recorded process uses.

use perfmpi_format::readings::Usage;
use perfmpi_format::records::{Record, Span};
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::{procfs, threads};
use rustc_hash::FxHashMap;

use crate::cgroup::OwnQuota;
use crate::children::Children;
use crate::memory_limit::{MemoryLimit, held_kib};
use crate::suspension::Suspension;
use crate::usage::{from_files, from_rusage, lacks_core, running_and_waiting_us};

/// Reading a thread costs about 30 µs, so on average no more than this many are read per sample. Listing them
/// counts as two.
const THREADS_PER_SAMPLE: u64 = 1;

/// A main thread that is runnable for this share of a sample, in percent, has not slept to speak of.
const AWAKE_PERCENT: u64 = 95;

/// One that lacks a core may be throttled. Its cgroup is then looked for once in so many samples.
const SAMPLES_PER_SEARCH: u64 = 6;

pub struct ProcessSampler {
    pub suspension: Suspension,
    quota: OwnQuota,
    memory_limit: MemoryLimit,
    lacks_core: bool,
    never_sleeps: bool,
    is_abandoned: bool,
    last_ns: u64,
    last: Usage,
    affinity: String,
    children: Children,
    other_threads: OtherThreads,
}

impl ProcessSampler {
    pub fn start() -> Self {
        let mut sampler = Self {
            suspension: Suspension::default(),
            quota: OwnQuota::default(),
            memory_limit: MemoryLimit::new("/".into()),
            lacks_core: false,
            never_sleeps: false,
            is_abandoned: false,
            last_ns: 0,
            last: Usage::default(),
            affinity: String::new(),
            children: Children::default(),
            other_threads: OtherThreads::default(),
        };
        sampler.sample(&mut Vec::new());
        sampler.affinity.clear();
        sampler
    }

    /// As far as the last sample shows.
    pub fn never_sleeps(&self) -> bool {
        self.never_sleeps
    }

    /// Likewise, of the main thread.
    pub fn lacks_core(&self) -> bool {
        self.lacks_core
    }

    /// The descendants that were alive at the last sample.
    pub fn children(&self) -> impl Iterator<Item = u32> {
        self.children.pids()
    }

    /// Whether only our own threads were left at the last sample.
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned
    }

    pub fn sample(&mut self, records: &mut Vec<Record>) {
        let status = procfs::read("/proc/self/status").unwrap_or_default();
        let (own_reads, own_writes) = procfs::own_io();
        let mut totals = from_files("self", &status);
        totals.add(&from_rusage(libc::RUSAGE_SELF));
        let now = now_ns();
        let children = self.children.sample();

        // The kernel adds the I/O of a child that has ended to its parent's.
        let inherited = self.children.departed();
        let less = |total: &mut Option<u64>, amount: u64| *total = total.map(|total| total.saturating_sub(amount));
        less(&mut totals.read_bytes, own_reads + inherited.read_bytes.unwrap_or(0));
        less(&mut totals.written_bytes, own_writes + inherited.written_bytes.unwrap_or(0));
        less(&mut totals.disk_read_bytes, inherited.disk_read_bytes.unwrap_or(0));
        less(&mut totals.disk_written_bytes, inherited.disk_written_bytes.unwrap_or(0));
        let ours = threads::ours();
        less(&mut totals.threads, ours.len() as u64);
        // A main thread that has ended stays, as a zombie.
        let has_main_ended = procfs::text(&status, "State").is_some_and(|state| state.starts_with('Z'));
        self.is_abandoned = has_main_ended && totals.threads == Some(1);
        totals.other_threads_run_delay_us = self.other_threads.run_delay_us(totals.threads.unwrap_or(1), &ours);

        let span = Span::between(self.last_ns, now);
        let mut own = totals.since(&self.last);
        own.suspended_us = Some(self.suspension.take_us());
        let awake_us = own.main_thread_cpu_us.zip(own.run_delay_us).map_or(0, |(running, waiting)| running + waiting);
        self.never_sleeps = awake_us * 100 >= span.length_ns / 1000 * AWAKE_PERCENT;
        self.lacks_core = lacks_core(&own, span);
        if self.lacks_core {
            (own.cgroup_quota_millicores, own.cgroup_throttled_percent) =
                self.quota.read(now, SAMPLES_PER_SEARCH * span.length_ns).unzip();
        }
        let held_kib = held_kib(&own) + children.as_ref().map_or(0, held_kib);
        own.add(&self.memory_limit.read_if_grown(held_kib).unwrap_or_default());
        // Those corrections can make a total dip for a moment. Keeping its peak stops the rebound from being counted.
        let mut peak = self.last.totals();
        peak.add(&own.totals());
        self.last = if self.last_ns == 0 { totals } else { peak };
        self.last_ns = now;
        records.push(Record::Usage { span, own: Box::new(own), children: children.map(Box::new) });

        if let Some(affinity) = procfs::text(&status, "Cpus_allowed_list").filter(|&now| now != self.affinity) {
            self.affinity = affinity.to_owned();
            records.push(Record::Affinity(self.affinity.clone()));
        }
    }
}

/// The kernel keeps run-queue delay per thread only.
#[derive(Default)]
struct OtherThreads {
    seen: FxHashMap<u32, u64>,
    total_us: u64,
    /// Threads read ahead of the allowance.
    debt: u64,
}

impl OtherThreads {
    fn run_delay_us(&mut self, threads: u64, ours: &[u32]) -> Option<u64> {
        self.debt = self.debt.saturating_sub(THREADS_PER_SAMPLE);
        if self.debt == 0 && threads > 1 {
            let others = procfs::ids_in("/proc/self/task").filter(|id| *id != std::process::id() && !ours.contains(id));
            let now: FxHashMap<u32, u64> = others
                .filter_map(|id| Some((id, running_and_waiting_us(&format!("/proc/self/task/{id}"))?.1)))
                .collect();
            let rise = |(id, delay): (&u32, &u64)| delay.saturating_sub(self.seen.get(id).copied().unwrap_or(0));
            self.total_us += now.iter().map(rise).sum::<u64>();
            self.debt = now.len() as u64 + 2;
            self.seen = now;
        }
        (threads <= 1 || !self.seen.is_empty()).then_some(self.total_us)
    }
}
