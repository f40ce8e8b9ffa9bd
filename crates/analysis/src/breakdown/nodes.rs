//! The hosts and their GPUs: totals, and tracks for the timeline.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perfmpi_dataset::derived::NODE_CPU;
use perfmpi_dataset::tables::{self, GpuSample, NodeSample};
use perfmpi_dataset::{Name, Sample, Series};

use super::gpu_ownership;
use super::sampled::Sampled;
use crate::axis::{Axis, Means, accrue, seconds};
use crate::history::machines::SLOWED_REASONS;
use crate::scope::Scope;
use crate::series::{Line, Metric, Track, envelope};
use crate::totals::{Gpu, Host};

const GPU_UTILISATION: Series<GpuSample> = GpuSample::series_by_key("gpu_utilisation");
const GPU_POWER: Series<GpuSample> = GpuSample::series_by_key("gpu_power");

pub struct Nodes {
    pub hosts: Vec<Host>,
    pub gpus: Vec<Gpu>,
    pub tracks: Vec<Track>,
}

pub fn read(scope: &Scope) -> Result<Nodes> {
    let hosts = read_hosts(scope)?;
    let gpus = read_gpus(scope, &hosts)?;
    let host_lines: Vec<_> = hosts.iter().map(|host| (host.totals.host.to_string(), &host.sampled)).collect();
    let gpu_lines: Vec<_> = gpus.iter().map(|gpu| (gpu.label(hosts.len()), &gpu.sampled)).collect();
    let tracks = [tracks(&scope.axis, &host_lines, "hosts"), tracks(&scope.axis, &gpu_lines, "GPUs")].concat();
    let mut gpus: Vec<Gpu> = gpus.into_iter().map(GpuSums::finish).collect();
    gpu_ownership::assign(scope, &mut gpus)?;
    Ok(Nodes { hosts: hosts.into_iter().map(HostSums::finish).collect(), gpus, tracks })
}

struct HostSums {
    totals: Host,
    sampled: Sampled<NodeSample>,
    steal: Means,
}

impl HostSums {
    fn new(axis: &Axis, host: Name) -> Self {
        Self { totals: Host { host, ..Host::default() }, sampled: Sampled::new(axis), steal: Means::new(axis) }
    }

    fn add(&mut self, axis: &Axis, sample: &NodeSample) {
        self.sampled.add(axis, sample);
        self.steal.level(axis, sample.span(), sample.steal_share());
        let totals = &mut self.totals;
        totals.cores = totals.cores.max(Some(sample.cores).filter(|&cores| cores > 0));
        totals.memory_total_bytes = totals.memory_total_bytes.max(sample.memory_total_bytes);
        totals.max_memory_used_bytes = totals.max_memory_used_bytes.max(sample.memory_used_bytes());
        totals.max_swap_used_bytes = totals.max_swap_used_bytes.max(sample.swap_used_bytes);
        accrue(&mut totals.cgroup_throttled_s, sample.cgroup_throttled_ns.map(seconds), axis.share(sample.span()));
    }

    fn finish(self) -> Host {
        Host { cpu_busy: self.sampled.of(&NODE_CPU).overall(), cpu_steal: self.steal.overall(), ..self.totals }
    }
}

struct GpuSums {
    totals: Gpu,
    sampled: Sampled<GpuSample>,
    slowed: Means,
}

impl GpuSums {
    fn new(axis: &Axis, tables::Gpu { host, gpu, uuid, name, part_of }: tables::Gpu) -> Self {
        let totals = Gpu { host, index: gpu, uuid, name, part_of, ..Gpu::default() };
        Self { totals, sampled: Sampled::new(axis), slowed: Means::new(axis) }
    }

    fn label(&self, hosts: usize) -> String {
        let Gpu { host, index, .. } = self.totals;
        if hosts == 1 { format!("GPU {index}") } else { format!("{host} GPU {index}") }
    }

    fn add(&mut self, axis: &Axis, sample: &GpuSample) {
        let span = sample.span();
        self.sampled.add(axis, sample);
        self.slowed.level(axis, span, sample.throttle_reasons.map(|reasons| f64::from(reasons & SLOWED_REASONS != 0)));
        let totals = &mut self.totals;
        totals.max_memory_used_bytes = totals.max_memory_used_bytes.max(sample.memory_used_bytes);
        totals.max_temperature_c = totals.max_temperature_c.max(sample.temperature_c);
        if sample.lost == Some(true) {
            let at_s = seconds(span.0.max(0));
            totals.lost_at_s = Some(totals.lost_at_s.map_or(at_s, |earlier_s| earlier_s.min(at_s)));
        }
        // Older GPUs have no energy counter.
        let from_power = sample.power_w.map(|watts| watts * seconds(span.1 - span.0));
        accrue(&mut totals.energy_j, sample.energy_j.or(from_power), axis.share(span));
    }

    fn finish(self) -> Gpu {
        Gpu {
            utilisation: self.sampled.of(&GPU_UTILISATION).overall(),
            mean_power_w: self.sampled.of(&GPU_POWER).overall(),
            slowed_fraction: self.slowed.overall(),
            ..self.totals
        }
    }
}

/// In the order of their first ranks.
fn read_hosts(scope: &Scope) -> Result<Vec<HostSums>> {
    let axis = &scope.axis;
    let mut hosts = BTreeMap::new();
    for (_, member) in scope.selected() {
        let host = member.process.host;
        hosts.entry(host).or_insert_with(|| HostSums::new(axis, host)).totals.ranks.push(member.number);
    }
    scope.inside().scan(|sample: &NodeSample| {
        if let Some(host) = hosts.get_mut(&sample.host).filter(|_| axis.share(sample.span()) > 0.0) {
            host.add(axis, sample);
        }
    })?;
    let mut hosts: Vec<_> = hosts.into_values().collect();
    hosts.sort_by_key(|host| host.totals.ranks[0]);
    Ok(hosts)
}

fn read_gpus(scope: &Scope, hosts: &[HostSums]) -> Result<Vec<GpuSums>> {
    let axis = &scope.axis;
    let hosts: BTreeSet<Name> = hosts.iter().map(|host| host.totals.host).collect();
    let mut gpus = BTreeMap::new();
    for row in scope.dataset.rows::<tables::Gpu>()? {
        if hosts.contains(&row.host) {
            gpus.insert((row.host, row.gpu), GpuSums::new(axis, row));
        }
    }
    scope.inside().scan(|sample: &GpuSample| {
        if let Some(gpu) = gpus.get_mut(&(sample.host, sample.gpu)).filter(|_| axis.share(sample.span()) > 0.0) {
            gpu.add(axis, sample);
        }
    })?;
    Ok(gpus.into_values().collect())
}

/// One for each series that some device has a reading of. Each device comes with its label, and `noun` says what they are.
fn tracks<S: Sample>(axis: &Axis, devices: &[(String, &Sampled<S>)], noun: &str) -> Vec<Track> {
    let mut tracks = Vec::new();
    for series in S::series() {
        let mut lines = Vec::new();
        for (label, sampled) in devices {
            let means = sampled.of(&series);
            if means.overall().is_some() {
                lines.push(Line { label: label.clone(), values: means.values().collect() });
            }
        }
        if !lines.is_empty() {
            tracks.push(Track {
                metric: Metric::of(&series),
                bin_s: seconds(axis.bin_ns),
                lines: envelope(lines, noun),
            });
        }
    }
    tracks
}
