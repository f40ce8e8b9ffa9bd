//! CPU throttling and the limit on memory by the process's cgroup, version 1 or 2.

use std::path::{Path, PathBuf};

use perfmpi_format::readings::NodeUsage;
use perfmpi_runtime::procfs::{self, nth_number, number};

pub struct Cgroup {
    /// The process's own group, and then each one above it.
    folders: Vec<PathBuf>,
    /// The group whose quota binds, or else the process's own.
    limiting: usize,
    quota_millicores: Option<u64>,
}

impl Cgroup {
    /// `root` stands for `/`.
    pub fn find(root: &Path) -> Option<Self> {
        let mut cgroup = Self { folders: folders(root, "cpu")?, limiting: 0, quota_millicores: None };
        cgroup.refresh_quota();
        Some(cgroup)
    }

    /// Looks for the tightest quota again. Returns whether it now belongs to another group.
    pub fn refresh_quota(&mut self) -> bool {
        let tightest =
            self.folders.iter().enumerate().filter_map(|(at, folder)| Some((quota_millicores(folder)?, at))).min();
        self.quota_millicores = tightest.map(|(quota, _)| quota);
        let limiting = tightest.map_or(0, |(_, at)| at);
        std::mem::replace(&mut self.limiting, limiting) != limiting
    }

    pub fn read(&self) -> NodeUsage {
        let stat = procfs::read(self.folders[self.limiting].join("cpu.stat")).unwrap_or_default();
        NodeUsage {
            cgroup_periods: number(&stat, "nr_periods"),
            cgroup_throttled_periods: number(&stat, "nr_throttled"),
            cgroup_throttled_us: number(&stat, "throttled_usec")
                .or_else(|| Some(number(&stat, "throttled_time")? / 1000)),
            cgroup_quota_millicores: self.quota_millicores,
            ..NodeUsage::default()
        }
    }
}

/// This process's group, and then each one above it.
pub(crate) fn folders(root: &Path, controller: &str) -> Option<Vec<PathBuf>> {
    let groups = procfs::read(root.join("proc/self/cgroup"))?;
    let mounts = procfs::read(root.join("proc/self/mountinfo"))?;
    let has_controller = |list: &str| list.split(',').any(|name| name == controller);
    let groups: Vec<(&str, &str)> = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')).collect();
    // Where both versions are mounted, a controller that version 1 has is missing from version 2.
    let version_1 = groups.iter().find(|(controllers, _)| has_controller(controllers));
    let (_, path) = version_1.or_else(|| groups.iter().find(|(controllers, _)| controllers.is_empty()))?;
    let (mounted_group, mount_point) = mounts.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let mut mount = mount.split(' ').skip(3);
        let mut filesystem = filesystem.split(' ');
        let wanted = match filesystem.next()? {
            "cgroup" => version_1.is_some() && has_controller(filesystem.nth(1)?),
            kind => version_1.is_none() && kind == "cgroup2",
        };
        wanted.then(|| mount.next().zip(mount.next()))?
    })?;
    // A container may mount only its own part of the tree.
    let below = Path::new(path).strip_prefix(mounted_group).unwrap_or(Path::new(""));
    let top = root.join(mount_point.trim_start_matches('/'));
    Some(below.ancestors().map(|path| top.join(path)).collect())
}

/// The tightest one.
pub fn memory_limit_kib(root: &Path) -> Option<u64> {
    folders(root, "memory")?.iter().filter_map(|folder| own_memory_limit_kib(folder)).min()
}

/// `None` for no limit, which version 2 writes as `max` and version 1 as nearly 2^63.
pub(crate) fn own_memory_limit_kib(folder: &Path) -> Option<u64> {
    const UNLIMITED_BYTES: u64 = 1 << 62;
    let read = |name| procfs::read(folder.join(name));
    let limit = read("memory.max").or_else(|| read("memory.limit_in_bytes"))?;
    nth_number(&limit, 0).filter(|&bytes| bytes < UNLIMITED_BYTES).map(|bytes| bytes / 1024)
}

/// Watches the quota of one process, which may differ from that of the node's sampler.
#[derive(Default)]
pub struct OwnQuota {
    cgroup: Option<Cgroup>,
    next_search_ns: u64,
    last: NodeUsage,
}

impl OwnQuota {
    /// The quota in millicores, and the percentage of periods since the last reading in which it was used up.
    /// A process can be moved and a quota set at any time, so the group is looked for again after `search_every_ns`.
    pub fn read(&mut self, now_ns: u64, search_every_ns: u64) -> Option<(u64, u64)> {
        if now_ns >= self.next_search_ns {
            self.cgroup = Cgroup::find(Path::new("/"));
            self.next_search_ns = now_ns + search_every_ns;
        }
        let now = self.cgroup.as_ref().filter(|cgroup| cgroup.quota_millicores.is_some())?.read();
        let change = now.since(&std::mem::replace(&mut self.last, now));
        let percent = (100 * change.cgroup_throttled_periods?).checked_div(change.cgroup_periods?)?;
        Some((now.cgroup_quota_millicores?, percent.min(100)))
    }
}

/// `None` for no limit, which version 2 writes as `max` and version 1 as -1.
fn quota_millicores(folder: &Path) -> Option<u64> {
    let read = |name| procfs::read(folder.join(name));
    let limit = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?))?;
    (nth_number(&limit, 0)? * 1000).checked_div(nth_number(&limit, 1)?)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A stand-in for the kernel's files.
    pub fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        root
    }

    fn throttling(files: &[(&str, &str)]) -> [Option<u64>; 4] {
        let root = tree(files);
        let usage = Cgroup::find(root.path()).unwrap().read();
        [usage.cgroup_periods, usage.cgroup_throttled_periods, usage.cgroup_throttled_us, usage.cgroup_quota_millicores]
    }

    #[test]
    fn version_2_reads_the_ancestor_whose_quota_binds() {
        let found = throttling(&[
            ("proc/self/cgroup", "0::/job/step\n"),
            ("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"),
            ("sys/fs/cgroup/job/cpu.max", "150000 100000\n"),
            ("sys/fs/cgroup/job/cpu.stat", "usage_usec 5\nnr_periods 40\nnr_throttled 30\nthrottled_usec 9000\n"),
            ("sys/fs/cgroup/job/step/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/job/step/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_usec 0\n"),
        ]);
        assert_eq!(found, [40, 30, 9000, 1500].map(Some));
    }

    #[test]
    fn the_tightest_limit_on_memory_counts() {
        let root = tree(&[
            ("proc/self/cgroup", "0::/job/step\n"),
            ("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"),
            ("sys/fs/cgroup/job/memory.max", "4194304\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
        ]);
        assert_eq!(memory_limit_kib(root.path()), Some(4096));
    }

    #[test]
    fn version_1_is_found_in_a_container_beside_version_2() {
        let mounts = "1 0 0:1 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
            2 0 0:2 /docker/a /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
            3 0 0:3 /docker/a /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";
        let found = throttling(&[
            ("proc/self/cgroup", "3:cpuset:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n"),
            ("proc/self/mountinfo", mounts),
            ("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
            ("sys/fs/cgroup/cpu,cpuacct/cpu.stat", "nr_periods 7\nnr_throttled 2\nthrottled_time 3000000\n"),
        ]);
        assert_eq!(found, [Some(7), Some(2), Some(3000), None]);
    }
}
