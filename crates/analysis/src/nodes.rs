//! The hosts and their GPUs: totals, and tracks for the timeline.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perfmpi_dataset::{Name, tables};

use crate::axis::{Means, accrue, seconds};
use crate::report::{Gpu, Host, Line, Track, Unit};
use crate::scope::Scope;

/// With more hosts or GPUs than this, a track shows their highest, mean and lowest.
const MOST_LINES: usize = 8;

/// Hardware slowdown, thermal limits and the power brake. The power cap is left out: a healthy, busy GPU sits at it.
pub const SLOWED_REASONS: u64 = 0x8 | 0x20 | 0x40 | 0x80;

type TrackKind = (&'static str, &'static str, Unit);

const HOST_TRACKS: [TrackKind; 3] = [
    ("Node CPU", "The share of all the host's cores that was busy, other jobs included.", Unit::Share),
    ("Node memory", "Memory in use on the host, not counting caches that it can drop.", Unit::Bytes),
    ("Network", "Bytes sent and received over the host's interfaces, without loopback and RDMA.", Unit::BytesPerSecond),
];

const GPU_TRACKS: [TrackKind; 5] = [
    ("GPU utilisation", "The share of time in which some kernel ran.", Unit::Share),
    ("GPU memory", "Memory in use on the GPU, by any process.", Unit::Bytes),
    ("GPU power", "What the board draws.", Unit::Watts),
    ("GPU temperature", "At the chip.", Unit::Celsius),
    ("GPU clock", "The clock of the multiprocessors. It falls when the GPU is idle or throttled.", Unit::Megahertz),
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
    fn new(scope: &Scope, totals: T, label: String, tracks: &[TrackKind]) -> Self {
        Self { totals, label, series: vec![Means::new(&scope.axis); tracks.len()], extra: Means::new(&scope.axis) }
    }
}

pub fn read(scope: &Scope) -> Result<Nodes> {
    let hosts = read_hosts(scope)?;
    let gpus = read_gpus(scope, &hosts)?;
    let tracks = tracks(&HOST_TRACKS, &hosts).chain(tracks(&GPU_TRACKS, &gpus)).collect();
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
    Ok(Nodes { hosts: hosts.into_iter().map(host).collect(), gpus: gpus.into_iter().map(gpu).collect(), tracks })
}

fn read_hosts(scope: &Scope) -> Result<Vec<Device<Host>>> {
    let axis = &scope.axis;
    let mut hosts: BTreeMap<Name, Device<Host>> = BTreeMap::new();
    for (_, member) in scope.selected() {
        let host = member.process.host;
        let fresh = || Device::new(scope, Host { host, ..Host::default() }, host.to_string(), &HOST_TRACKS);
        hosts.entry(host).or_insert_with(fresh).totals.ranks.push(member.rank);
    }
    scope.dataset.scan(|sample: &tables::NodeSample| {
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
    for tables::Gpu { host, gpu, uuid, name } in
        scope.dataset.rows()?.into_iter().filter(|gpu: &tables::Gpu| hosts.contains(&gpu.host))
    {
        let label = if hosts.len() == 1 { format!("GPU {gpu}") } else { format!("{host} GPU {gpu}") };
        gpus.insert(
            (host, gpu),
            Device::new(scope, Gpu { host, index: gpu, uuid, name, ..Gpu::default() }, label, &GPU_TRACKS),
        );
    }
    scope.dataset.scan(|sample: &tables::GpuSample| {
        let span = (sample.start_ns, sample.end_ns);
        let Some(gpu) = gpus.get_mut(&(sample.host, sample.gpu)).filter(|_| axis.share(span) > 0.0) else { return };
        let real = |value: Option<u64>| value.map(|value| value as f64);
        let levels = [
            sample.utilisation,
            real(sample.memory_used_bytes),
            sample.power_w,
            real(sample.temperature_c),
            real(sample.sm_clock_mhz),
        ];
        gpu.series.iter_mut().zip(levels).for_each(|(series, level)| series.level(axis, span, level));
        gpu.extra.level(axis, span, sample.throttle_reasons.map(|reasons| f64::from(reasons & SLOWED_REASONS != 0)));

        let totals = &mut gpu.totals;
        totals.max_memory_used_bytes = totals.max_memory_used_bytes.max(sample.memory_used_bytes);
        totals.max_temperature_c = totals.max_temperature_c.max(sample.temperature_c);
        // Older GPUs have no energy counter.
        let from_power = sample.power_w.map(|watts| watts * seconds(span.1 - span.0));
        accrue(&mut totals.energy_j, sample.energy_j.or(from_power), axis.share(span));
    })?;
    scope.dataset.scan(|holder: &tables::GpuProcess| {
        if let Some((gpu, rank)) =
            gpus.get_mut(&(holder.host, holder.gpu)).zip(holder.process.and_then(|it| scope.world.rank_of(it)))
            && let Err(at) = gpu.totals.ranks.binary_search(&rank)
        {
            gpu.totals.ranks.insert(at, rank);
        }
    })?;
    Ok(gpus.into_values().collect())
}

fn tracks<T>(kinds: &[TrackKind], devices: &[Device<T>]) -> impl Iterator<Item = Track> {
    kinds.iter().enumerate().filter_map(|(at, &(title, meaning, unit))| {
        let measured = devices.iter().filter(|device| device.series[at].overall().is_some());
        let lines: Vec<Line> = measured
            .map(|device| Line { label: device.label.clone(), values: device.series[at].values().collect() })
            .collect();
        let lines = if lines.len() > MOST_LINES { envelope(&lines) } else { lines };
        (!lines.is_empty()).then_some(Track { title, meaning, unit, lines })
    })
}

fn envelope(lines: &[Line]) -> Vec<Line> {
    let line = |label: &str, combine: fn(Vec<f32>) -> Option<f32>| Line {
        label: format!("{label} of {}", lines.len()),
        values: (0..lines[0].values.len())
            .map(|bin| combine(lines.iter().filter_map(|line| line.values[bin]).collect()))
            .collect(),
    };
    vec![
        line("highest", |values| values.into_iter().reduce(f32::max)),
        line("mean", |values| (!values.is_empty()).then(|| values.iter().sum::<f32>() / values.len() as f32)),
        line("lowest", |values| values.into_iter().reduce(f32::min)),
    ]
}
