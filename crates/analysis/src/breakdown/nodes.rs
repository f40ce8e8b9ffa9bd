//! The hosts and their GPUs: totals, and tracks for the timeline.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perfmpi_dataset::{Name, tables};
use perfmpi_units::Unit;

use super::gpu_ownership;
use crate::axis::{Means, accrue, seconds};
use crate::history::machines::SLOWED_REASONS;
use crate::saturation::{DRAM, SM_ACTIVITY, TENSOR};
use crate::scope::Scope;

use crate::series::{Line, Metric, Track, envelope};
use crate::totals::{Gpu, Host};

const HOST_TRACKS: [Metric; 3] = [
    Metric::new(
        "node_cpu",
        "Node CPU",
        Unit::Share,
        "The share of all the host's cores that was busy, other jobs included.",
    ),
    Metric::new(
        "node_memory",
        "Node memory",
        Unit::Bytes,
        "Memory in use on the host, not counting caches that it can drop.",
    ),
    Metric::new(
        "network",
        "Network",
        Unit::BytesPerSecond,
        "Bytes sent and received over the host's interfaces, without loopback and RDMA.",
    ),
];

const GPU_TRACKS: [Metric; 8] = [
    Metric::new("gpu_utilisation", "GPU utilisation", Unit::Share, "The share of time in which some kernel ran."),
    Metric::new("gpu_memory", "GPU memory", Unit::Bytes, "Memory in use on the GPU, by any process."),
    Metric::new("gpu_power", "GPU power", Unit::Watts, "What the board draws."),
    Metric::new("gpu_temperature", "GPU temperature", Unit::Celsius, "The temperature at the chip."),
    Metric::new(
        "gpu_clock",
        "GPU clock",
        Unit::Megahertz,
        "The clock of the multiprocessors. It falls when the GPU is idle or throttled.",
    ),
    SM_ACTIVITY,
    TENSOR,
    DRAM,
];

pub struct Nodes {
    pub hosts: Vec<Host>,
    pub gpus: Vec<Gpu>,
    pub tracks: Vec<Track>,
}

/// A host or a GPU, with a series for each of its tracks and one more that only its totals use.
struct Device<T> {
    totals: T,
    label: String,
    series: Vec<Means>,
    extra: Means,
}

impl<T> Device<T> {
    fn new(scope: &Scope, totals: T, label: String, tracks: &[Metric]) -> Self {
        Self { totals, label, series: vec![Means::new(&scope.axis); tracks.len()], extra: Means::new(&scope.axis) }
    }
}

pub fn read(scope: &Scope) -> Result<Nodes> {
    let hosts = read_hosts(scope)?;
    let gpus = read_gpus(scope, &hosts)?;
    let tracks = [tracks(scope, &HOST_TRACKS, &hosts, "hosts"), tracks(scope, &GPU_TRACKS, &gpus, "GPUs")].concat();
    let host = |host: Device<Host>| Host {
        cpu_busy: host.series[0].overall(),
        cpu_steal: host.extra.overall(),
        ..host.totals
    };
    let gpu = |gpu: Device<Gpu>| Gpu {
        utilisation: gpu.series[0].overall(),
        mean_power_w: gpu.series[2].overall(),
        slowed_fraction: gpu.extra.overall(),
        ..gpu.totals
    };
    let mut gpus: Vec<Gpu> = gpus.into_iter().map(gpu).collect();
    gpu_ownership::assign(scope, &mut gpus)?;
    Ok(Nodes { hosts: hosts.into_iter().map(host).collect(), gpus, tracks })
}

fn read_hosts(scope: &Scope) -> Result<Vec<Device<Host>>> {
    let axis = &scope.axis;
    let mut hosts: BTreeMap<Name, Device<Host>> = BTreeMap::new();
    for (_, member) in scope.selected() {
        let host = member.process.host;
        let fresh = || Device::new(scope, Host { host, ..Host::default() }, host.to_string(), &HOST_TRACKS);
        hosts.entry(host).or_insert_with(fresh).totals.ranks.push(member.number);
    }
    scope.inside().scan(|sample: &tables::NodeSample| {
        let span = (sample.start_ns, sample.end_ns);
        let Some(host) = hosts.get_mut(&sample.host).filter(|_| axis.share(span) > 0.0) else { return };
        let times =
            [sample.cpu_user_ns, sample.cpu_system_ns, sample.cpu_idle_ns, sample.cpu_iowait_ns, sample.cpu_steal_ns];
        let all_ns = times.into_iter().sum::<Option<u64>>().filter(|&all| all > 0);
        let share_of_cpu = |time_ns: Option<u64>| time_ns.zip(all_ns).map(|(time, all)| time as f64 / all as f64);
        let used = sample
            .memory_total_bytes
            .zip(sample.memory_available_bytes)
            .map(|(total, free)| total.saturating_sub(free));
        let network = sample
            .network_received_bytes
            .zip(sample.network_sent_bytes)
            .map(|(received, sent)| (received + sent) as f64);
        host.series[0].level(axis, span, share_of_cpu(times[..2].iter().copied().sum()));
        host.series[1].level(axis, span, used.map(|bytes| bytes as f64));
        host.series[2].rate(axis, span, network);
        host.extra.level(axis, span, share_of_cpu(sample.cpu_steal_ns));

        let totals = &mut host.totals;
        totals.cores = totals.cores.max(Some(sample.cores).filter(|&cores| cores > 0));
        totals.memory_total_bytes = totals.memory_total_bytes.max(sample.memory_total_bytes);
        totals.max_memory_used_bytes = totals.max_memory_used_bytes.max(used);
        totals.max_swap_used_bytes = totals.max_swap_used_bytes.max(sample.swap_used_bytes);
        accrue(&mut totals.cgroup_throttled_s, sample.cgroup_throttled_ns.map(seconds), axis.share(span));
    })?;
    let mut hosts: Vec<_> = hosts.into_values().collect();
    hosts.sort_by_key(|host| host.totals.ranks[0]);
    Ok(hosts)
}

fn read_gpus(scope: &Scope, hosts: &[Device<Host>]) -> Result<Vec<Device<Gpu>>> {
    let (axis, hosts) = (&scope.axis, hosts.iter().map(|host| host.totals.host).collect::<BTreeSet<_>>());
    let mut gpus: BTreeMap<(Name, u32), Device<Gpu>> = BTreeMap::new();
    for tables::Gpu { host, gpu, uuid, name, part_of } in
        scope.dataset.rows()?.into_iter().filter(|gpu: &tables::Gpu| hosts.contains(&gpu.host))
    {
        let label = if hosts.len() == 1 { format!("GPU {gpu}") } else { format!("{host} GPU {gpu}") };
        gpus.insert(
            (host, gpu),
            Device::new(scope, Gpu { host, index: gpu, uuid, name, part_of, ..Gpu::default() }, label, &GPU_TRACKS),
        );
    }
    scope.inside().scan(|sample: &tables::GpuSample| {
        let span = (sample.start_ns, sample.end_ns);
        let Some(gpu) = gpus.get_mut(&(sample.host, sample.gpu)).filter(|_| axis.share(span) > 0.0) else { return };
        let real = |value: Option<u64>| value.map(|value| value as f64);
        let levels = [
            sample.utilisation,
            real(sample.memory_used_bytes),
            sample.power_w,
            real(sample.temperature_c),
            real(sample.sm_clock_mhz),
            sample.sm_activity,
            sample.tensor_activity,
            sample.dram_activity,
        ];
        gpu.series.iter_mut().zip(levels).for_each(|(series, level)| series.level(axis, span, level));
        gpu.extra.level(axis, span, sample.throttle_reasons.map(|reasons| f64::from(reasons & SLOWED_REASONS != 0)));

        let totals = &mut gpu.totals;
        totals.max_memory_used_bytes = totals.max_memory_used_bytes.max(sample.memory_used_bytes);
        totals.max_temperature_c = totals.max_temperature_c.max(sample.temperature_c);
        let lost_at_s = sample.lost.filter(|&lost| lost).map(|_| seconds(span.0.max(0)));
        totals.lost_at_s = totals.lost_at_s.into_iter().chain(lost_at_s).reduce(f64::min);
        // Older GPUs have no energy counter.
        let from_power = sample.power_w.map(|watts| watts * seconds(span.1 - span.0));
        accrue(&mut totals.energy_j, sample.energy_j.or(from_power), axis.share(span));
    })?;
    Ok(gpus.into_values().collect())
}

fn tracks<T>(scope: &Scope, metrics: &[Metric], devices: &[Device<T>], noun: &str) -> Vec<Track> {
    let track = |(at, &metric): (usize, &Metric)| {
        let measured = devices.iter().filter(|device| device.series[at].overall().is_some());
        let line =
            |device: &Device<T>| Line { label: device.label.clone(), values: device.series[at].values().collect() };
        Track { metric, bin_s: seconds(scope.axis.bin_ns), lines: envelope(measured.map(line).collect(), noun) }
    };
    metrics.iter().enumerate().map(track).filter(|track| !track.lines.is_empty()).collect()
}
