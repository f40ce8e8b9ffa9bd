//! The history of the hosts and their GPUs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use perfmpi_dataset::{Name, tables};

use super::grid::{Grid, columns};
use crate::axis::{Axis, seconds};
use crate::nodes::SLOWED_REASONS;
use crate::scope::Scope;

const POWER_CAP: u64 = 0x4;

columns! {
    /// Times are in seconds, and levels are summed over time.
    OfHost {
        Sampled,
        Busy,
        Stolen,
        Available,
        SwappedIn,
        MemoryStalled,
    }
}

columns! {
    /// Likewise. A reading that a GPU may lack comes with the time for which it was read.
    OfGpu {
        Utilisation,
        UtilisationRead,
        Clock,
        ClockRead,
        Temperature,
        TemperatureRead,
        Slowed,
        Capped,
        ReasonsRead,
    }
}

pub struct Host {
    pub name: Name,
    pub rows: Vec<usize>,
    pub cores: Option<u32>,
}

pub struct Gpu {
    pub host: usize,
    pub index: u32,
    /// The rows that were seen to hold it most of the time.
    pub holders: Vec<usize>,
    pub is_held: bool,
    /// Another job was seen to hold it.
    pub is_shared: bool,
    /// False if it is lost, or split into parts.
    pub takes_work: bool,
}

pub struct Machines {
    pub hosts: Vec<Host>,
    pub of_hosts: Grid<OfHost>,
    pub gpus: Vec<Gpu>,
    pub of_gpus: Grid<OfGpu>,
}

impl Machines {
    pub fn read(scope: &Scope, axis: &Axis) -> Result<Self> {
        let mut rows: BTreeMap<Name, Vec<usize>> = BTreeMap::new();
        scope.members.iter().enumerate().for_each(|(row, it)| rows.entry(it.process.host).or_default().push(row));
        let hosts: Vec<Host> = rows.into_iter().map(|(name, rows)| Host { name, rows, cores: None }).collect();
        let defined = scope.dataset.rows::<tables::Gpu>()?;
        let split: BTreeSet<_> = defined.iter().filter_map(|gpu| Some((gpu.host, gpu.part_of?))).collect();
        let gpu = |&tables::Gpu { host, gpu: index, .. }| {
            let takes_work = !split.contains(&(host, index));
            let host = find_host(&hosts, host)?;
            Some(Gpu { host, index, holders: Vec::new(), is_held: false, is_shared: false, takes_work })
        };
        let mut gpus: Vec<Gpu> = defined.iter().filter_map(gpu).collect();
        gpus.sort_by_key(|gpu| (gpu.host, gpu.index));
        let mut machines =
            Self { of_hosts: Grid::new(axis, hosts.len()), of_gpus: Grid::new(axis, gpus.len()), hosts, gpus };
        machines.read_hosts(scope)?;
        machines.read_gpus(scope)?;
        machines.read_holders(scope)?;
        Ok(machines)
    }

    /// A host's level or rate. `None` if its kernel does not give it, or it was not sampled then.
    pub fn of_host(&self, host: usize, column: OfHost, bins: &Range<usize>) -> Option<f64> {
        self.of_hosts.reading(host, [column, OfHost::Sampled], bins)
    }

    pub fn find_gpu(&self, host: Name, index: u32) -> Option<usize> {
        self.gpus.binary_search_by_key(&(find_host(&self.hosts, host)?, index), |gpu| (gpu.host, gpu.index)).ok()
    }

    /// The hosts of these rows, with their numbers.
    pub fn hosts_of<'a>(&'a self, rows: &'a [usize]) -> impl Iterator<Item = (usize, &'a Host)> {
        self.hosts.iter().enumerate().filter(|(_, host)| host.rows.iter().any(|row| rows.binary_search(row).is_ok()))
    }

    fn read_hosts(&mut self, scope: &Scope) -> Result<()> {
        scope.inside().scan(|sample: &tables::NodeSample| {
            let Some(host) = find_host(&self.hosts, sample.host) else { return };
            let length_s = seconds(sample.end_ns - sample.start_ns);
            self.hosts[host].cores = self.hosts[host].cores.max(Some(sample.cores).filter(|&cores| cores > 0));
            let busy_ns = sample.cpu_user_ns.zip(sample.cpu_system_ns);
            self.of_hosts.add_readings(
                host,
                (sample.start_ns, sample.end_ns),
                [
                    (OfHost::Sampled, Some(length_s)),
                    (OfHost::Busy, busy_ns.map(|(user, system)| seconds(user) + seconds(system))),
                    (OfHost::Stolen, sample.cpu_steal_ns.map(seconds)),
                    (OfHost::Available, sample.memory_available_bytes.map(|bytes| bytes as f64 * length_s)),
                    (OfHost::SwappedIn, sample.swapped_in_pages.map(|pages| pages as f64)),
                    (OfHost::MemoryStalled, sample.memory_pressure_ns.map(seconds)),
                ],
            );
        })
    }

    fn read_gpus(&mut self, scope: &Scope) -> Result<()> {
        scope.inside().scan(|sample: &tables::GpuSample| {
            let Some(gpu) = self.find_gpu(sample.host, sample.gpu) else { return };
            let length_s = seconds(sample.end_ns - sample.start_ns);
            let when = |holds: bool| if holds { length_s } else { 0.0 };
            let level = |value: Option<u64>| value.unwrap_or(0) as f64 * length_s;
            self.gpus[gpu].takes_work &= sample.lost != Some(true);
            let reasons = sample.throttle_reasons.unwrap_or(0);
            self.of_gpus.add(
                gpu,
                (sample.start_ns, sample.end_ns),
                [
                    (OfGpu::Utilisation, sample.utilisation.unwrap_or(0.0) * length_s),
                    (OfGpu::UtilisationRead, when(sample.utilisation.is_some())),
                    (OfGpu::Clock, level(sample.sm_clock_mhz)),
                    (OfGpu::ClockRead, when(sample.sm_clock_mhz.is_some())),
                    (OfGpu::Temperature, level(sample.temperature_c)),
                    (OfGpu::TemperatureRead, when(sample.temperature_c.is_some())),
                    (OfGpu::ReasonsRead, when(sample.throttle_reasons.is_some())),
                    (OfGpu::Slowed, when(reasons & SLOWED_REASONS != 0)),
                    (OfGpu::Capped, when(reasons & POWER_CAP != 0)),
                ],
            );
        })
    }

    fn read_holders(&mut self, scope: &Scope) -> Result<()> {
        let mut listings: Vec<BTreeSet<i64>> = vec![BTreeSet::new(); self.gpus.len()];
        let mut seen: BTreeMap<(usize, usize), usize> = BTreeMap::new();
        scope.inside().scan(|holder: &tables::GpuProcess| {
            let is_inside = |_: &usize| scope.axis.share((holder.at_ns, holder.at_ns)) > 0.0;
            let Some(gpu) = self.find_gpu(holder.host, holder.gpu).filter(is_inside) else { return };
            listings[gpu].insert(holder.at_ns);
            self.gpus[gpu].is_shared |= holder.outside_job == Some(true);
            if let Some(row) = holder.process.and_then(|process| scope.row(process)) {
                *seen.entry((gpu, row)).or_default() += 1;
            }
        })?;
        self.gpus.iter_mut().zip(&listings).for_each(|(gpu, listings)| gpu.is_held = !listings.is_empty());
        for (&(gpu, row), _) in seen.iter().filter(|&(&(gpu, _), &times)| 2 * times >= listings[gpu].len()) {
            self.gpus[gpu].holders.push(row);
        }
        Ok(())
    }
}

fn find_host(hosts: &[Host], name: Name) -> Option<usize> {
    hosts.binary_search_by_key(&name, |host| host.name).ok()
}
