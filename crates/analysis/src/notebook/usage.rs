//! The least, mean and most of each resource over some samples of one level, and what bounds them.

use perfmpi_dataset::tables::LevelSample;
use serde::Serialize;

use crate::axis::seconds;
use perfmpi_units::Unit;

/// A rate over less time than this is too uncertain to be a least or a most, or to tell what bounds a cell.
const MIN_S: f64 = 0.1;

/// These shares are JUmPER's, so that a cell gets the label that its users know.
const BUSY_CPU: f64 = 0.7;
const FULL: f64 = 0.8;
const HELD_BYTES: u64 = 100_000_000;
const IDLE_GPU: f64 = 0.05;

/// A GPU's sample can be this old, so a briefer cell cannot be said to leave it unused.
const GPU_AGE_S: f64 = 1.0;
const MAX_ONE_CORE: f64 = 1.3;
const WAITING_CORES: f64 = 0.3;
/// Bytes a second that explain a busy core, and that explain an idle one. Starting a program reads some megabytes.
const HEAVY_IO: f64 = 100e6;
const SOME_IO: f64 = 20e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Cpu,
    Memory,
    Read,
    Written,
    Gpu,
    GpuMemory,
}

impl Resource {
    pub const ALL: [Self; 6] = [Self::Cpu, Self::Memory, Self::Read, Self::Written, Self::Gpu, Self::GpuMemory];

    pub fn title(self) -> &'static str {
        ["CPU", "Memory", "Read", "Written", "GPU", "GPU memory"][self as usize]
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Cpu => Unit::Cores,
            Self::Memory | Self::GpuMemory => Unit::Bytes,
            Self::Read | Self::Written => Unit::BytesPerSecond,
            Self::Gpu => Unit::Share,
        }
    }

    fn is_rate(self) -> bool {
        matches!(self, Self::Cpu | Self::Read | Self::Written)
    }

    /// For the node, only what reaches a disk is known.
    pub fn of(self, row: &LevelSample) -> Option<f64> {
        let rate = |amount: Option<u64>| Some(amount? as f64 / seconds((row.end_ns - row.start_ns).max(1)));
        match self {
            Self::Cpu => rate(row.cpu_ns).map(|ns| ns / 1e9),
            Self::Memory => row.memory_bytes.map(|bytes| bytes as f64),
            Self::Read => rate(row.read_bytes.or(row.disk_read_bytes)),
            Self::Written => rate(row.written_bytes.or(row.disk_written_bytes)),
            Self::Gpu => row.gpu_utilisation,
            Self::GpuMemory => row.gpu_memory_bytes.map(|bytes| bytes as f64),
        }
    }

    pub fn limit(self, row: &LevelSample) -> Option<f64> {
        match self {
            Self::Cpu => row.cores,
            Self::Memory => row.memory_limit_bytes.map(|bytes| bytes as f64),
            Self::GpuMemory => row.gpu_memory_limit_bytes.map(|bytes| bytes as f64),
            Self::Read | Self::Written | Self::Gpu => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// What the level may use.
    pub limit: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Gpu,
    GpuMemory,
    Memory,
    Io,
    Cpu,
    OneCore,
    Waiting,
    Nothing,
}

impl Bound {
    pub fn words(self) -> &'static str {
        match self {
            Self::Gpu => "bound by the GPU",
            Self::GpuMemory => "bound by GPU memory",
            Self::Memory => "bound by memory",
            Self::Io => "bound by I/O",
            Self::Cpu => "bound by the CPU",
            Self::OneCore => "bound by one core",
            Self::Waiting => "mostly waiting",
            Self::Nothing => "bound by nothing",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Use {
    pub sampled_s: f64,
    /// `None` if the time is too short to tell, or a GPU that is in use gives no utilisation.
    pub bound: Option<Bound>,
    /// The memory held on a GPU that was idle for at least half of the time.
    pub unused_gpu_bytes: Option<u64>,
    pub cpu_cores: Option<Spread>,
    pub memory_bytes: Option<Spread>,
    pub read_bytes_per_s: Option<Spread>,
    pub written_bytes_per_s: Option<Spread>,
    pub gpu_utilisation: Option<Spread>,
    pub gpu_memory_bytes: Option<Spread>,
}

impl Use {
    pub fn of(&self, resource: Resource) -> Option<Spread> {
        match resource {
            Resource::Cpu => self.cpu_cores,
            Resource::Memory => self.memory_bytes,
            Resource::Read => self.read_bytes_per_s,
            Resource::Written => self.written_bytes_per_s,
            Resource::Gpu => self.gpu_utilisation,
            Resource::GpuMemory => self.gpu_memory_bytes,
        }
    }

    fn find_bound(&self) -> Option<Bound> {
        let cpu = self.cpu_cores.filter(|_| self.sampled_s >= MIN_S)?;
        let mean = |resource| self.of(resource).map_or(0.0, |spread| spread.mean);
        let is_full = |resource| self.of(resource).is_some_and(|it| it.limit.is_some_and(|all| it.max >= FULL * all));
        let least_io = if cpu.mean < BUSY_CPU { SOME_IO } else { HEAVY_IO };
        // A MIG part gives no utilisation, and a thread that waits for it looks busy or idle.
        let may_wait_for_gpu = self.gpu_utilisation.is_none() && mean(Resource::GpuMemory) >= HELD_BYTES as f64;
        Some(match () {
            () if mean(Resource::Gpu) >= FULL => Bound::Gpu,
            () if is_full(Resource::Memory) => Bound::Memory,
            () if is_full(Resource::GpuMemory) && self.unused_gpu_bytes.is_none() => Bound::GpuMemory,
            () if mean(Resource::Read) + mean(Resource::Written) >= least_io.max(SOME_IO / self.sampled_s) => Bound::Io,
            () if may_wait_for_gpu && cpu.mean < MAX_ONE_CORE => return None,
            () if cpu.limit.is_some_and(|cores| cpu.mean >= BUSY_CPU * cores) => Bound::Cpu,
            () if (BUSY_CPU..MAX_ONE_CORE).contains(&cpu.mean) => Bound::OneCore,
            () if cpu.mean < WAITING_CORES => Bound::Waiting,
            () => Bound::Nothing,
        })
    }
}

/// A mean over time, as it is added up.
#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    sum: f64,
    time_s: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64, time_s: f64) {
        self.sum += value * time_s;
        self.time_s += time_s;
    }

    pub fn value(self) -> Option<f64> {
        (self.time_s > 0.0).then(|| self.sum / self.time_s)
    }
}

#[derive(Clone, Copy, Default)]
struct Running {
    whole: Mean,
    /// The latest samples of a rate, until they are long enough.
    pooled: Mean,
    extremes: Option<(f64, f64)>,
    limit: Option<f64>,
}

impl Running {
    fn see(&mut self, value: f64) {
        self.extremes = Some(self.extremes.map_or((value, value), |(min, max)| (min.min(value), max.max(value))));
    }

    fn spread(mut self, resource: Resource) -> Option<Spread> {
        let mean = self.whole.value()?;
        self.see(mean);
        // The node's CPU time comes in hundredths of a second.
        let most = self.limit.filter(|_| resource == Resource::Cpu).unwrap_or(f64::INFINITY);
        self.extremes.map(|(min, max)| Spread {
            min: min.min(most),
            mean: mean.min(most),
            max: max.min(most),
            limit: self.limit,
        })
    }
}

#[derive(Clone, Default)]
pub struct UsageAccumulator {
    resources: [Running; Resource::ALL.len()],
    time_s: f64,
    unused_gpu: (f64, u64),
}

impl UsageAccumulator {
    /// `before` is the sample before it, which says how much memory was held at its start.
    pub fn add(&mut self, row: &LevelSample, before: Option<&LevelSample>) {
        let time_s = seconds((row.end_ns - row.start_ns).max(1));
        self.time_s += time_s;
        for (resource, running) in Resource::ALL.into_iter().zip(&mut self.resources) {
            let Some(value) = resource.of(row) else { continue };
            running.whole.add(value, time_s);
            running.pooled.add(value, time_s);
            running.limit = resource.limit(row);
            if !resource.is_rate() || running.pooled.time_s >= MIN_S {
                std::mem::take(&mut running.pooled).value().inspect(|&value| running.see(value));
            }
        }
        for bytes in [before.and_then(|before| before.memory_bytes), row.peak_memory_bytes].into_iter().flatten() {
            self.resources[Resource::Memory as usize].see(bytes as f64);
        }
        let is_idle = row.idlest_gpu_utilisation.is_some_and(|busy| busy < IDLE_GPU);
        if let Some(bytes) = row.idlest_gpu_memory_bytes.filter(|&bytes| is_idle && bytes >= HELD_BYTES) {
            self.unused_gpu = (self.unused_gpu.0 + time_s, self.unused_gpu.1.max(bytes));
        }
    }

    pub fn result(&self) -> Use {
        let [cpu_cores, memory_bytes, read_bytes_per_s, written_bytes_per_s, gpu_utilisation, gpu_memory_bytes] =
            Resource::ALL.map(|resource| self.resources[resource as usize].spread(resource));
        let is_unused = self.time_s >= GPU_AGE_S && self.unused_gpu.0 >= self.time_s / 2.0;
        let used = Use {
            sampled_s: self.time_s,
            bound: None,
            unused_gpu_bytes: is_unused.then_some(self.unused_gpu.1),
            cpu_cores,
            memory_bytes,
            read_bytes_per_s,
            written_bytes_per_s,
            gpu_utilisation,
            gpu_memory_bytes,
        };
        Use { bound: used.find_bound(), ..used }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GB: u64 = 1_000_000_000;

    fn sample(length_ms: i64, cores: f64) -> LevelSample {
        LevelSample {
            end_ns: length_ms * 1_000_000,
            cpu_ns: Some((cores * length_ms as f64 * 1e6) as u64),
            cores: Some(8.0),
            memory_bytes: Some(GB),
            memory_limit_bytes: Some(10 * GB),
            ..LevelSample::default()
        }
    }

    fn used(rows: &[LevelSample]) -> Use {
        let mut tally = UsageAccumulator::default();
        rows.iter().for_each(|row| tally.add(row, None));
        tally.result()
    }

    #[test]
    fn a_sliver_counts_in_the_mean_and_is_no_extreme() {
        let cpu = used(&[sample(500, 1.0), sample(490, 3.0), sample(10, 7.0)]).cpu_cores.unwrap();
        assert_eq!([cpu.min, cpu.mean, cpu.max].map(|it| (it * 100.0).round()), [100.0, 204.0, 300.0]);
    }

    #[test]
    fn each_bound_is_found() {
        let gpu = |busy| LevelSample {
            gpu_utilisation: Some(busy),
            idlest_gpu_utilisation: Some(busy),
            gpu_memory_bytes: Some(9 * GB),
            idlest_gpu_memory_bytes: Some(9 * GB),
            gpu_memory_limit_bytes: Some(10 * GB),
            ..sample(1000, 1.0)
        };
        for (row, bound) in [
            (sample(50, 1.0), None),
            (sample(1000, 0.1), Some(Bound::Waiting)),
            (sample(1000, 1.0), Some(Bound::OneCore)),
            (sample(1000, 3.0), Some(Bound::Nothing)),
            (sample(1000, 6.0), Some(Bound::Cpu)),
            (LevelSample { peak_memory_bytes: Some(9 * GB), ..sample(1000, 6.0) }, Some(Bound::Memory)),
            (LevelSample { read_bytes: Some(GB / 20), ..sample(1000, 0.1) }, Some(Bound::Io)),
            (LevelSample { read_bytes: Some(GB / 20), ..sample(1000, 1.0) }, Some(Bound::OneCore)),
            (LevelSample { read_bytes: Some(GB / 100), ..sample(200, 0.1) }, Some(Bound::Waiting)),
            (gpu(0.9), Some(Bound::Gpu)),
            (gpu(0.4), Some(Bound::GpuMemory)),
            (gpu(0.0), Some(Bound::OneCore)),
            (LevelSample { gpu_memory_bytes: Some(GB), ..sample(1000, 1.0) }, None),
        ] {
            assert_eq!(used(&[row]).bound, bound, "{row:?}");
        }
        assert_eq!(used(&[gpu(0.0), gpu(0.9)]).unused_gpu_bytes, Some(9 * GB));
        assert_eq!(used(&[gpu(0.0), gpu(0.9), gpu(0.9)]).unused_gpu_bytes, None);
    }
}
