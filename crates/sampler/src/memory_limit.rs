//! The limit that a cgroup, version 1 or 2, sets on the process's memory, and what is left of it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use perfmpi_format::readings::Usage;
use perfmpi_runtime::procfs::{self, nth_number, number};

use crate::cgroup;

/// The cgroup is read again once the process has grown by this much, so one that does not grow pays nothing.
const GROWTH_KIB: u64 = 1024;

/// A process can be moved and a limit set at any time, so the group is looked for again once in so many readings.
const READINGS_PER_SEARCH: u64 = 8;

pub struct MemoryLimit {
    root: PathBuf,
    /// Of the process's group and those above it, the one that had least left.
    tightest: Option<PathBuf>,
    readings: u64,
    /// The least that the process has held since the last reading.
    lowest_kib: u64,
}

impl MemoryLimit {
    /// `root` stands for `/`.
    pub fn new(root: PathBuf) -> Self {
        Self { root, tightest: None, readings: 0, lowest_kib: 0 }
    }

    /// The fields on the cgroup's memory, if there is a limit and the process has grown.
    pub fn read_if_grown(&mut self, held_kib: u64) -> Option<Usage> {
        self.lowest_kib = self.lowest_kib.min(held_kib);
        if held_kib < self.lowest_kib + GROWTH_KIB {
            return None;
        }
        self.lowest_kib = held_kib;
        if self.readings.is_multiple_of(READINGS_PER_SEARCH) {
            self.tightest = find_tightest(&self.root);
        }
        self.readings += 1;
        read(self.tightest.as_ref()?)
    }
}

/// The memory that the kernel cannot simply drop. Before Linux 4.5, file pages cannot be told from the rest.
pub fn held_kib(usage: &Usage) -> u64 {
    let parts = [usage.anonymous_kib.or(usage.resident_kib), usage.shared_kib, usage.swapped_kib];
    parts.into_iter().flatten().sum()
}

fn find_tightest(root: &Path) -> Option<PathBuf> {
    let with_room = |folder: PathBuf| Some((read(&folder)?.cgroup_memory_available_kib?, folder));
    let (_, folder) = cgroup::folders(root, "memory")?.into_iter().filter_map(with_room).min()?;
    Some(folder)
}

/// `None` if the group has no limit.
fn read(folder: &Path) -> Option<Usage> {
    let limit_kib = cgroup::own_memory_limit_kib(folder)?;
    let file = |name| procfs::read(folder.join(name));
    let used = file("memory.current").or_else(|| file("memory.usage_in_bytes"))?;
    let stat = file("memory.stat")?;
    // Version 1 counts the groups below only under `total_`. Shared memory is on neither list, as it cannot be dropped.
    let listed = |list: &str| number(&stat, &format!("total_{list}")).or_else(|| number(&stat, list));
    let cache_bytes = listed("active_file")? + listed("inactive_file")?;
    let held_kib = nth_number(&used, 0)?.saturating_sub(cache_bytes) / 1024;
    Some(Usage {
        cgroup_memory_limit_kib: Some(limit_kib),
        cgroup_memory_available_kib: Some(limit_kib.saturating_sub(held_kib)),
        cgroup_memory_id: folder.metadata().ok().map(|about| about.ino()),
        ..Usage::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cgroup::tests::tree;

    fn limit_and_available_kib(files: &[(&str, &str)]) -> Option<(u64, u64)> {
        let root = tree(files);
        let usage = MemoryLimit::new(root.path().into()).read_if_grown(GROWTH_KIB)?;
        usage.cgroup_memory_limit_kib.zip(usage.cgroup_memory_available_kib)
    }

    const VERSION_2: [(&str, &str); 9] = [
        ("proc/self/cgroup", "0::/job/step/task\n"),
        ("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"),
        ("sys/fs/cgroup/job/memory.max", "8192000\n"),
        ("sys/fs/cgroup/job/memory.current", "8089600\n"),
        ("sys/fs/cgroup/job/memory.stat", "file 2048000\nshmem 1024000\ninactive_file 614400\nactive_file 409600\n"),
        ("sys/fs/cgroup/job/step/memory.max", "4096000\n"),
        ("sys/fs/cgroup/job/step/memory.current", "1024000\n"),
        ("sys/fs/cgroup/job/step/memory.stat", "inactive_file 0\nactive_file 0\n"),
        ("sys/fs/cgroup/job/step/task/memory.max", "max\n"),
    ];

    #[test]
    fn the_group_with_least_left_binds_and_its_page_cache_is_available() {
        assert_eq!(limit_and_available_kib(&VERSION_2), Some((8000, 1100)));
    }

    #[test]
    fn version_1_counts_the_cache_of_the_groups_below_and_has_a_huge_number_for_no_limit() {
        let limited_to = |limit| {
            limit_and_available_kib(&[
                ("proc/self/cgroup", "4:memory:/job/task\n0::/\n"),
                ("proc/self/mountinfo", "3 0 0:3 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"),
                ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", limit),
                ("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3072000\n"),
                (
                    "sys/fs/cgroup/memory/job/memory.stat",
                    "inactive_file 0\nactive_file 0\ntotal_inactive_file 1024000\ntotal_active_file 0\n",
                ),
            ])
        };
        assert_eq!(limited_to("4096000\n"), Some((4000, 2000)));
        assert_eq!(limited_to("9223372036854771712\n"), None);
    }

    #[test]
    fn it_is_read_only_when_the_process_has_grown() {
        let root = tree(&VERSION_2);
        let mut limit = MemoryLimit::new(root.path().into());
        let is_read = [5000, 5000, 2000, 2500, 3100].map(|held_kib| limit.read_if_grown(held_kib).is_some());
        assert_eq!(is_read, [true, false, false, false, true]);
    }
}
