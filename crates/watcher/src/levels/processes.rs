//! The host's processes: which levels each is in, and what those have used.

use std::os::unix::fs::MetadataExt;

use perfmpi_format::notebook::Level;
use perfmpi_format::readings::LevelUsage;
use perfmpi_runtime::procfs::{self, Stat, jiffies_to_us, number};
use rustc_hash::FxHashMap;

/// In the flags of `stat`.
const KERNEL_THREAD: u64 = 0x0020_0000;

/// The kernel loads the library straight after this sampler has started.
const SEARCHES: u32 = 8;

struct Process {
    parent: u32,
    levels: Vec<Level>,
    /// With the children that it has waited for.
    totals: LevelUsage,
    change: LevelUsage,
}

pub struct Processes {
    root: u32,
    slurm_job: Option<String>,
    live: FxHashMap<u32, Process>,
    /// Since the reading before the last.
    ended: FxHashMap<u32, Process>,
    /// The kernel's highest resident size so far.
    peak_kib: u64,
    /// How far that lies above its present size, if it is new.
    new_peak_above_kib: u64,
    /// The recorder's threads in the kernel, whose I/O is not the user's.
    recorder_threads: Vec<u32>,
    searches_left: u32,
}

impl Processes {
    pub fn new(root: u32, slurm_job: Option<String>) -> Self {
        Self {
            root,
            slurm_job,
            live: FxHashMap::default(),
            ended: FxHashMap::default(),
            peak_kib: 0,
            new_peak_above_kib: 0,
            recorder_threads: Vec::new(),
            searches_left: SEARCHES,
        }
    }

    /// Only those that are in some level are read, and only new ones are sorted into levels.
    pub fn read(&mut self) {
        let mut before = std::mem::take(&mut self.live);
        let mut new = Vec::new();
        for pid in procfs::ids_in("/proc") {
            let known = before.remove(&pid).or_else(|| self.classify(pid).inspect(|_| new.push(pid)));
            self.live.extend(known.map(|process| (pid, process)));
        }
        self.ended = before;
        for pid in new {
            let mut lineage = std::iter::successors(Some(pid), |pid| Some(self.live.get(pid)?.parent)).take(64);
            if lineage.any(|pid| pid == self.root || self.is_in(Level::Process, pid)) {
                self.live.entry(pid).and_modify(|process| process.levels.push(Level::Process));
            }
        }
        let recorders_io = self.recorders_io();
        for (&pid, process) in self.live.iter_mut().filter(|(_, process)| !process.levels.is_empty()) {
            let mut now = totals(pid).unwrap_or_default();
            if pid == self.root {
                now = less(now, recorders_io);
            }
            // What it had used before it was first seen counts now.
            process.change = less(now, process.totals);
            process.totals.add(&process.change.totals());
        }
        let status = procfs::read(format!("/proc/{}/status", self.root)).unwrap_or_default();
        let [peak, resident] = ["VmHWM", "VmRSS"].map(|key| number(&status, key).unwrap_or(0));
        self.new_peak_above_kib = if peak > self.peak_kib { peak.saturating_sub(resident) } else { 0 };
        self.peak_kib = peak;
    }

    fn recorders_io(&mut self) -> LevelUsage {
        let folder = format!("/proc/{}/task", self.root);
        if self.searches_left > 0 {
            let is_ours =
                |id: &u32| procfs::read(format!("{folder}/{id}/comm")).is_some_and(|it| it.starts_with("perfmpi-"));
            self.recorder_threads = procfs::ids_in(&folder).filter(is_ours).collect();
            self.searches_left -= 1;
        }
        let mut sum = LevelUsage::default();
        for id in &self.recorder_threads {
            sum.add(&io_of(&format!("{folder}/{id}")));
        }
        sum
    }

    fn classify(&self, pid: u32) -> Option<Process> {
        let stat = Stat::of(pid)?;
        // SAFETY: it has no preconditions.
        let user = unsafe { libc::geteuid() };
        let is_users = std::fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == user)
            && stat.field(9)? & KERNEL_THREAD == 0;
        let is_in_job = |job: &String| {
            let groups = procfs::read(format!("/proc/{pid}/cgroup")).unwrap_or_default();
            groups.split(['/', '\n']).any(|group| group.strip_prefix("job_") == Some(job))
                || procfs::variable_of(pid, "SLURM_JOB_ID").as_ref() == Some(job)
        };
        let is_jobs = is_users && self.slurm_job.as_ref().is_some_and(is_in_job);
        let levels = is_users.then_some(Level::User).into_iter().chain(is_jobs.then_some(Level::Slurm)).collect();
        Some(Process {
            parent: stat.field(4)? as u32,
            levels,
            totals: LevelUsage::default(),
            change: LevelUsage::default(),
        })
    }

    pub fn is_in(&self, level: Level, pid: u32) -> bool {
        self.live.get(&pid).is_some_and(|process| process.levels.contains(&level))
    }

    pub fn used_by(&self, level: Level) -> LevelUsage {
        let mut used = LevelUsage::default();
        let mut counted_twice = LevelUsage::default();
        self.live.values().filter(|it| it.levels.contains(&level)).for_each(|process| used.add(&process.change));
        // Linux adds the totals of a process that has ended to those of the parent that waits for it.
        for process in self.ended.values().filter(|it| it.levels.contains(&level)) {
            let ancestors = std::iter::successors(Some(process.parent), |pid| Some(self.ended.get(pid)?.parent));
            if ancestors.take(64).any(|pid| self.is_in(level, pid)) {
                counted_twice.add(&process.totals);
            }
        }
        let above_kib = if self.is_in(level, self.root) { self.new_peak_above_kib } else { 0 };
        let peak_memory_kib = used.memory_kib.filter(|_| above_kib > 0).map(|kib| kib + above_kib);
        LevelUsage { peak_memory_kib, ..less(used, counted_twice) }
    }
}

/// What `other` lacks counts as zero.
fn less(usage: LevelUsage, mut other: LevelUsage) -> LevelUsage {
    other.add(&usage.since(&usage).totals());
    usage.since(&other)
}

fn io_of(folder: &str) -> LevelUsage {
    let io = procfs::read(format!("{folder}/io")).unwrap_or_default();
    LevelUsage {
        read_bytes: number(&io, "rchar"),
        written_bytes: number(&io, "wchar"),
        read_calls: number(&io, "syscr"),
        write_calls: number(&io, "syscw"),
        disk_read_bytes: number(&io, "read_bytes"),
        disk_written_bytes: number(&io, "write_bytes"),
        ..LevelUsage::default()
    }
}

fn totals(pid: u32) -> Option<LevelUsage> {
    let stat = Stat::of(pid)?;
    let jiffies = |first: usize| Some(jiffies_to_us(stat.field(first)? + stat.field(first + 1)?));
    // SAFETY: it has no preconditions.
    let page_kib = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 / 1024;
    Some(LevelUsage {
        cpu_us: Some(exact_cpu_us(pid).or(jiffies(14))? + jiffies(16)?),
        memory_kib: stat.field(24).map(|pages| pages * page_kib),
        processes: Some(1),
        ..io_of(&format!("/proc/{pid}"))
    })
}

/// `stat` counts in hundredths of a second, which is too coarse for a brief cell.
fn exact_cpu_us(pid: u32) -> Option<u64> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointers are to live locals.
    let is_read =
        unsafe { libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0 };
    is_read.then(|| time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000)
}
