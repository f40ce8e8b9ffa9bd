//! What a notebook's kernel, its user, its node and its Slurm job use, all read at one moment.

mod gpus;
mod processes;

use std::path::Path;

use perfmpi_format::notebook::Level;
use perfmpi_format::readings::LevelUsage;
use perfmpi_runtime::environment;
use perfmpi_runtime::procfs::{self, number};
use perfmpi_sampler::cgroup::{self, Cgroup};
use perfmpi_sampler::gpu::LatestGpus;
use perfmpi_sampler::node::busy_ms;

use self::processes::Processes;

pub struct LevelSampler {
    kernel: u32,
    levels: Vec<Level>,
    processes: Processes,
    node_totals: LevelUsage,
    quota_millicores: Option<u64>,
    memory_limit_kib: Option<u64>,
    pub gpus: LatestGpus,
}

fn slurm_number(name: &str) -> Option<u64> {
    environment::text(name)?.trim().parse().ok()
}

fn least(limits: [Option<u64>; 3]) -> Option<u64> {
    limits.into_iter().flatten().filter(|&limit| limit > 0).min()
}

impl LevelSampler {
    /// For a process that has the kernel's cgroup and variables.
    pub fn new(kernel: u32) -> Self {
        let slurm_job = environment::text("SLURM_JOB_ID").map(str::to_owned);
        let slurm = slurm_job.is_some().then_some(Level::Slurm);
        let mut sampler = Self {
            kernel,
            levels: [Level::Process, Level::User, Level::Node].into_iter().chain(slurm).collect(),
            processes: Processes::new(kernel, slurm_job),
            node_totals: LevelUsage::default(),
            quota_millicores: Cgroup::find(Path::new("/")).and_then(|cgroup| cgroup.read().cgroup_quota_millicores),
            memory_limit_kib: cgroup::memory_limit_kib(Path::new("/")),
            gpus: LatestGpus::default(),
        };
        sampler.sample();
        sampler
    }

    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// What has been used since the last sample.
    pub fn sample(&mut self) -> Vec<(Level, LevelUsage)> {
        self.processes.read();
        let now = node_totals();
        let node = now.since(&std::mem::replace(&mut self.node_totals, now));
        let own_millicores = least([self.quota_millicores, allowed_cores(self.kernel).map(|it| 1000 * it), None]);
        let by_cores = || Some(slurm_number("SLURM_MEM_PER_CPU")? * slurm_number("SLURM_CPUS_ON_NODE")?);
        let job_kib = slurm_number("SLURM_MEM_PER_NODE").or_else(by_cores).map(|mib| 1024 * mib);
        let own_kib = least([self.memory_limit_kib, job_kib, node.memory_limit_kib]);
        let job_millicores = slurm_number("SLURM_CPUS_ON_NODE").map(|cores| 1000 * cores).or(own_millicores);
        let usage_at = |level: Level| {
            let (millicores, memory_limit_kib) = match level {
                Level::Process => (own_millicores, own_kib),
                Level::Slurm => (job_millicores, least([job_kib.or(own_kib), node.memory_limit_kib, None])),
                Level::User | Level::Node => (node.millicores, node.memory_limit_kib),
            };
            let used = if level == Level::Node { node } else { self.processes.used_by(level) };
            // Forked workers share their parent's pages, and each counts them.
            let most_kib = node.memory_kib.filter(|_| used.processes > Some(1)).unwrap_or(u64::MAX);
            let above_kib = used.peak_memory_kib.zip(used.memory_kib).map(|(peak, now)| peak.saturating_sub(now));
            let memory_kib = used.memory_kib.map(|kib| kib.min(most_kib));
            let peak_memory_kib = memory_kib.zip(above_kib).map(|(now, above)| now + above);
            let mut usage = LevelUsage { millicores, memory_kib, peak_memory_kib, memory_limit_kib, ..used };
            usage.add(&gpus::used_by(&self.gpus, level, |pid| self.processes.is_in(level, pid)));
            (level, usage)
        };
        self.levels.iter().copied().map(usage_at).collect()
    }
}

fn node_totals() -> LevelUsage {
    let [stat, memory, paging] =
        ["stat", "meminfo", "vmstat"].map(|name| procfs::read(format!("/proc/{name}")).unwrap_or_default());
    let cores = stat.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count() as u64;
    let total_kib = number(&memory, "MemTotal");
    LevelUsage {
        cpu_us: procfs::text(&stat, "cpu").and_then(busy_ms).map(|ms| 1000 * ms),
        disk_read_bytes: number(&paging, "pgpgin").map(|kib| 1024 * kib),
        disk_written_bytes: number(&paging, "pgpgout").map(|kib| 1024 * kib),
        memory_kib: total_kib.zip(number(&memory, "MemAvailable")).map(|(total, free)| total.saturating_sub(free)),
        millicores: (cores > 0).then_some(1000 * cores),
        memory_limit_kib: total_kib,
        ..LevelUsage::default()
    }
}

fn allowed_cores(pid: u32) -> Option<u64> {
    // SAFETY: zeroes are a valid set, and the size is its own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(pid as i32, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as u64)
    }
}
