//! What the process's descendants use, in sum: data loaders, pools and shell commands.

use perfmpi_format::readings::Usage;
use perfmpi_runtime::procfs::{self, Stat, jiffies_to_us, number};
use rustc_hash::FxHashMap;

use crate::usage::{from_files, from_rusage};

/// Many kernels do not list a process's children, so they are found in `/proc`, once in this many samples.
pub const SEARCH_EVERY: u32 = 4;

/// The parent of every process seen in the last search, so that only new ones have to be read.
#[derive(Default)]
pub struct ProcessTree(FxHashMap<u32, u32>);

impl ProcessTree {
    /// Searches anew. Each comes with its parent, and its distance from `root`.
    pub fn descendants(&mut self, root: u32) -> impl Iterator<Item = (u32, u32, usize)> {
        let parent = |pid| Some((pid, self.parent(pid).or_else(|| procfs::parent_of(pid))?));
        self.0 = procfs::ids_in("/proc").filter_map(parent).collect();
        let tree = &*self;
        tree.0.iter().filter_map(move |(&pid, &parent)| {
            let ancestors = std::iter::successors(Some(parent), |&pid| tree.parent(pid));
            Some((pid, parent, 1 + ancestors.take(32).position(|ancestor| ancestor == root)?))
        })
    }

    fn parent(&self, pid: u32) -> Option<u32> {
        self.0.get(&pid).copied()
    }
}

#[derive(Default)]
pub struct Children {
    tree: ProcessTree,
    live: FxHashMap<u32, Usage>,
    /// The last totals of descendants that have ended.
    departed: Usage,
    /// The totals that have been reported, which never fall.
    reported: Option<Usage>,
    until_search: u32,
}

impl Children {
    /// The change since the last sample. `None` while there are no descendants and nothing has changed.
    pub fn sample(&mut self) -> Option<Usage> {
        if !has_children() {
            self.until_search = 0;
            self.tree = ProcessTree::default();
        } else if self.until_search == 0 {
            for (pid, ..) in self.tree.descendants(std::process::id()) {
                self.live.entry(pid).or_default();
            }
            self.until_search = SEARCH_EVERY - 1;
        } else {
            self.until_search -= 1;
        }
        let mut totals = Usage::default();
        self.live.retain(|&pid, last| match read(pid).map(|usage| Usage { main_thread_cpu_us: None, ..usage }) {
            Some(usage) => {
                *last = usage;
                totals.add(&usage);
                true
            }
            None => {
                self.departed.add(&last.totals());
                false
            }
        });
        // For children that have been waited for, the kernel's own sum is exact, and covers those too brief to see.
        let Usage { run_delay_us, read_bytes, written_bytes, disk_read_bytes, disk_written_bytes, .. } = self.departed;
        let ended = from_rusage(libc::RUSAGE_CHILDREN);
        totals.add(&Usage { run_delay_us, read_bytes, written_bytes, disk_read_bytes, disk_written_bytes, ..ended });
        totals.processes = Some(self.live.len() as u64);

        let reported = self.reported.get_or_insert(totals.totals());
        // A field that had no reading before starts from zero.
        reported.add(&totals.totals().since(&totals));
        let change = totals.since(reported);
        reported.add(&change.totals());
        let used_cpu = change.cpu_user_us > Some(0) || change.cpu_system_us > Some(0);
        (used_cpu || !self.live.is_empty()).then_some(change)
    }

    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.live.keys().copied()
    }

    pub fn departed(&self) -> Usage {
        self.departed
    }
}

/// Asks without reaping anything, in one system call.
fn has_children() -> bool {
    // SAFETY: zeroes are a valid `siginfo_t`, and the pointer is to a live local.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT) == 0
    }
}

/// One process, with the children that it has waited for.
pub fn read(pid: u32) -> Option<Usage> {
    let stat = Stat::of(pid)?;
    let status = procfs::read(format!("/proc/{pid}/status"))?;
    let sum = |own, children| Some(stat.field(own)? + stat.field(children)?);
    Some(Usage {
        cpu_user_us: sum(14, 16).map(jiffies_to_us),
        cpu_system_us: sum(15, 17).map(jiffies_to_us),
        minor_faults: sum(10, 11),
        major_faults: sum(12, 13),
        voluntary_switches: number(&status, "voluntary_ctxt_switches"),
        involuntary_switches: number(&status, "nonvoluntary_ctxt_switches"),
        ..from_files(&pid.to_string(), &status)
    })
}
