//! What is read of each GPU, and its sums over time.

use anyhow::Result;
use perfmpi_dataset::Series;
use perfmpi_dataset::derived::GPU_MEMORY_FREE;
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

/// An older GPU's traffic is read only at every eighth sample, and stands for those between.
const MAX_HELD_SAMPLES: i64 = 8;

/// What this section calls a metric, and how to read it.
type Entry = (Metric, Series<GpuSample>);

const fn declared(key: &str) -> Entry {
    let series = GpuSample::series_by_key(key);
    (Metric::of(&series), series)
}

/// This section has its own words for a few, since all in it is of GPUs.
const fn renamed(declared_key: &str, key: &'static str, title: &'static str, meaning: &'static str) -> Entry {
    let series = GpuSample::series_by_key(declared_key);
    (Metric::new(key, title, series.unit, meaning), series)
}

const METRICS: [Entry; 18] = [
    renamed(
        "gpu_utilisation",
        "utilisation",
        "GPU utilisation",
        "The share of time in which some kernel ran, however little it did.",
    ),
    declared("dram"),
    declared("sm_activity"),
    declared("sm_occupancy"),
    declared("tensor"),
    declared("fp64"),
    declared("fp32"),
    declared("fp16"),
    renamed("gpu_memory", "memory", "Memory used", "What processes hold of the GPU's memory."),
    (Metric::of(&GPU_MEMORY_FREE), GPU_MEMORY_FREE),
    renamed("gpu_power", "power", "Power", "What one GPU's board draws."),
    renamed("gpu_clock", "clock", "SM clock", "It falls when the GPU is idle, too hot or short of power."),
    declared("pcie_sent"),
    declared("pcie_received"),
    declared("nvlink_sent"),
    declared("nvlink_received"),
    declared("c2c_sent"),
    declared("c2c_received"),
];

pub const UTILISATION: Metric = METRICS[0].0;
pub const SM_ACTIVITY: Metric = declared("sm_activity").0;
pub const DRAM: Metric = declared("dram").0;
const OCCUPANCY: Metric = declared("sm_occupancy").0;
const TENSOR: Metric = declared("tensor").0;
const FP64: Metric = declared("fp64").0;
const FP32: Metric = declared("fp32").0;
const FP16: Metric = declared("fp16").0;

pub const ARITHMETIC: [Metric; 4] = [TENSOR, FP64, FP32, FP16];
pub const ACTIVITIES: [Metric; 7] = [SM_ACTIVITY, OCCUPANCY, TENSOR, FP64, FP32, FP16, DRAM];
const MAPPED: [Metric; 6] = [UTILISATION, SM_ACTIVITY, TENSOR, FP64, FP32, FP16];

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
            let earliest_ns = end_ns.saturating_sub((end_ns - start_ns).saturating_mul(MAX_HELD_SAMPLES));
            // The parts of a split GPU speak for all but its board.
            let is_wanted =
                |metric: &Metric| !gpus[gpu].is_split || matches!(metric.unit, Unit::Watts | Unit::Megahertz);
            for ((metric, series), sums) in METRICS.iter().zip(&mut sums) {
                let Some(value) = series.value(sample).filter(|value| value.is_finite() && is_wanted(metric)) else {
                    continue;
                };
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
        let distribution = |((metric, _), sums): (&Entry, &Sums)| {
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
