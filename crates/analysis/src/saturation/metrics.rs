//! What is read of each GPU, and its sums over time.

use anyhow::Result;
use perfmpi_dataset::tables::GpuSample;
use perfmpi_units::Unit;
use rustc_hash::FxHashMap;

use crate::axis::{Axis, Means, Span, clip, seconds};
use crate::distribution::{Distribution, Durations};
use crate::scope::Scope;
use crate::series::{Layer, Metric, mean, rounded};
use crate::totals::Gpu;

/// These bound the size of the maps.
const MAX_ROWS: usize = 256;
const MAX_CELLS: usize = 30_720;

const fn share(key: &'static str, title: &'static str, meaning: &'static str) -> Metric {
    Metric::new(key, title, Unit::Share, meaning)
}

const fn traffic(key: &'static str, title: &'static str, meaning: &'static str) -> Metric {
    Metric::new(key, title, Unit::BytesPerSecond, meaning)
}

pub const UTILISATION: Metric =
    share("utilisation", "GPU utilisation", "The share of time in which some kernel ran, however little it did.");
pub const SM_ACTIVITY: Metric =
    share("sm_activity", "SM activity", "The share of the streaming multiprocessors that had work, on average.");
pub const TENSOR: Metric =
    share("tensor", "Tensor activity", "The share of time in which the tensor cores were at work.");
pub const DRAM: Metric = share("dram", "DRAM activity", "The share of the GPU memory's bandwidth that was in use.");
pub const ARITHMETIC: [Metric; 4] = [
    TENSOR,
    share("fp64", "FP64 activity", "The share of time in which the double-precision units were at work."),
    share("fp32", "FP32 activity", "The share of time in which the single-precision units were at work."),
    share("fp16", "FP16 activity", "The share of time in which the half-precision units were at work."),
];
const OCCUPANCY: Metric = share("sm_occupancy", "SM occupancy", "Resident warps, as a share of the most that fit.");
const MEMORY: Metric = Metric::new("memory", "Memory used", Unit::Bytes, "What processes hold of the GPU's memory.");
const FREE: Metric =
    Metric::new("memory_free", "Memory free", Unit::Bytes, "What neither processes nor the driver hold of it.");
const POWER: Metric = Metric::new("power", "Power", Unit::Watts, "What one GPU's board draws.");
const CLOCK: Metric =
    Metric::new("clock", "SM clock", Unit::Megahertz, "It falls when the GPU is idle, too hot or short of power.");

pub const ACTIVITIES: [Metric; 7] = [SM_ACTIVITY, OCCUPANCY, TENSOR, ARITHMETIC[1], ARITHMETIC[2], ARITHMETIC[3], DRAM];

/// An older GPU's traffic is read only at every eighth sample, and stands for those between.
const LONGEST_HELD: i64 = 8;

const MAPPED: [Metric; 6] = [UTILISATION, SM_ACTIVITY, TENSOR, ARITHMETIC[1], ARITHMETIC[2], ARITHMETIC[3]];

fn real(value: Option<u64>) -> Option<f64> {
    value.map(|value| value as f64)
}

fn free_bytes(it: &GpuSample) -> Option<f64> {
    let taken = it.memory_used_bytes?.saturating_add(it.memory_reserved_bytes.unwrap_or(0));
    Some(it.memory_total_bytes?.saturating_sub(taken) as f64)
}

type Read = fn(&GpuSample) -> Option<f64>;

const METRICS: [(Metric, Read); 18] = [
    (UTILISATION, |it| it.utilisation),
    (DRAM, |it| it.dram_activity),
    (SM_ACTIVITY, |it| it.sm_activity),
    (OCCUPANCY, |it| it.sm_occupancy),
    (TENSOR, |it| it.tensor_activity),
    (ARITHMETIC[1], |it| it.fp64_activity),
    (ARITHMETIC[2], |it| it.fp32_activity),
    (ARITHMETIC[3], |it| it.fp16_activity),
    (MEMORY, |it| real(it.memory_used_bytes)),
    (FREE, free_bytes),
    (POWER, |it| it.power_w),
    (CLOCK, |it| real(it.sm_clock_mhz)),
    (traffic("pcie_sent", "PCIe sent", "What one GPU sends over PCIe."), |it| real(it.pcie_sent_bytes_per_s)),
    (traffic("pcie_received", "PCIe received", "What one GPU gets over PCIe."), |it| {
        real(it.pcie_received_bytes_per_s)
    }),
    (traffic("nvlink_sent", "NVLink sent", "What one GPU sends to others."), |it| real(it.nvlink_sent_bytes_per_s)),
    (traffic("nvlink_received", "NVLink received", "What one GPU gets from others."), |it| {
        real(it.nvlink_received_bytes_per_s)
    }),
    (traffic("c2c_sent", "C2C sent", "What one GPU sends to its Grace CPU."), |it| real(it.c2c_sent_bytes_per_s)),
    (traffic("c2c_received", "C2C received", "What one GPU gets from its Grace CPU."), |it| {
        real(it.c2c_received_bytes_per_s)
    }),
];

/// One metric.
struct Sums {
    /// By GPU, like the next.
    series: Vec<Means>,
    /// After start-up: the sum over time, and that time.
    judged: Vec<(f64, f64)>,
    /// Where its last reading ended.
    last_ns: Vec<Option<i64>>,
    durations: Durations,
}

pub struct Readings {
    axis: Axis,
    sums: [Sums; METRICS.len()],
}

impl Readings {
    pub fn read(scope: &Scope, gpus: &[&Gpu], max_bins: usize, judged: Span) -> Result<Self> {
        let axis = Axis::even(scope.axis.span, max_bins.min(MAX_CELLS / gpus.len().min(MAX_ROWS)));
        let mut sums = METRICS.map(|_| Sums {
            series: vec![Means::new(&axis); gpus.len()],
            judged: vec![(0.0, 0.0); gpus.len()],
            last_ns: vec![None; gpus.len()],
            durations: Durations::default(),
        });
        let places: FxHashMap<_, usize> =
            gpus.iter().enumerate().map(|(at, gpu)| ((gpu.host, gpu.index), at)).collect();
        scope.inside().scan(|sample: &GpuSample| {
            let Some(&gpu) = places.get(&(sample.host, sample.gpu)) else { return };
            let (start_ns, end_ns) = (sample.start_ns, sample.end_ns);
            let earliest_ns = end_ns.saturating_sub((end_ns - start_ns).saturating_mul(LONGEST_HELD));
            // The parts of a split GPU speak for all but its board.
            let is_wanted =
                |metric: &Metric| !gpus[gpu].is_split || matches!(metric.unit, Unit::Watts | Unit::Megahertz);
            for ((metric, read), sums) in METRICS.iter().zip(&mut sums) {
                let Some(value) = read(sample).filter(|value| value.is_finite() && is_wanted(metric)) else { continue };
                let held = sums.last_ns[gpu].replace(end_ns).filter(|_| matches!(metric.unit, Unit::BytesPerSecond));
                let span = (held.map_or(start_ns, |last_ns| last_ns.max(earliest_ns).min(start_ns)), end_ns);
                let (from_ns, to_ns) = clip(span, judged);
                let judged_s = seconds(to_ns - from_ns);
                sums.series[gpu].level(&axis, span, Some(value));
                sums.judged[gpu] = (sums.judged[gpu].0 + value * judged_s, sums.judged[gpu].1 + judged_s);
                sums.durations.add(value, judged_s);
            }
        })?;
        Ok(Self { axis, sums })
    }

    fn of(&self, metric: &Metric) -> Option<&Sums> {
        Some(&self.sums[METRICS.iter().position(|(other, _)| other.key == metric.key)?])
    }

    pub fn mean(&self, gpu: usize, metric: &Metric) -> Option<f64> {
        let (sum, time_s) = self.of(metric)?.judged[gpu];
        (time_s > 0.0).then(|| sum / time_s)
    }

    pub fn sampled_s(&self, gpu: usize, metric: &Metric) -> f64 {
        self.of(metric).map_or(0.0, |sums| sums.judged[gpu].1)
    }

    pub fn distributions(&self) -> Vec<Distribution> {
        let distribution = |((metric, _), sums): (&(Metric, Read), &Sums)| {
            let rows: Vec<Vec<Option<f32>>> = sums.series.iter().map(|series| series.values().collect()).collect();
            let rows: Vec<&[Option<f32>]> = rows.iter().map(Vec::as_slice).collect();
            Distribution::new(*metric, seconds(self.axis.bin_ns), &rows, &sums.durations)
        };
        METRICS.iter().zip(&self.sums).filter_map(distribution).collect()
    }

    /// With how many of `gpus` share a row.
    pub fn maps(&self, gpus: &[usize]) -> (usize, Vec<Layer>) {
        let (group, bins) = (gpus.len().div_ceil(MAX_ROWS), self.axis.bins);
        let map = |metric: &Metric| {
            let series = &self.of(metric)?.series;
            let row = |members: &[usize]| {
                let rows: Vec<Vec<_>> = members.iter().map(|&gpu| series[gpu].values().collect()).collect();
                (0..bins).map(move |bin| mean(rows.iter().filter_map(|row| row[bin])).map(|it| rounded(it, -2)))
            };
            let values: Vec<Option<f32>> = gpus.chunks(group).flat_map(row).collect();
            let bin_s = seconds(self.axis.bin_ns);
            values.iter().any(Option::is_some).then_some(Layer { metric: *metric, bin_s, bins, values })
        };
        (group, MAPPED.iter().filter_map(map).collect())
    }
}
