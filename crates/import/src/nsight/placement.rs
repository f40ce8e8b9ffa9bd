//! What an export's process ids, threads, devices and times are in the dataset.

use std::collections::BTreeMap;

use perfmpi_dataset::{Name, Span};
use rustc_hash::FxHashMap;

use super::database::Fields;
use super::survey::Export;
use crate::sink::GpuNumbers;

#[derive(Clone, Copy)]
pub struct Owner {
    pub process: u32,
    pub host: Name,
    /// Sets a helper's correlation ids apart from its leader's.
    high_bits: u64,
}

impl Owner {
    pub fn correlation(&self, id: Option<u32>) -> Option<u64> {
        id.filter(|&id| id != 0).map(|id| self.high_bits | u64::from(id))
    }
}

#[derive(Default)]
pub struct Placement {
    pub shift_ns: i64,
    /// Where a range that never ended does.
    pub end_ns: i64,
    owners: FxHashMap<u32, Owner>,
    threads: FxHashMap<(u32, u32), u32>,
    /// By process id and device, and by Nsight's own number.
    devices: FxHashMap<(u32, u32), u32>,
    pub metered: BTreeMap<u32, (Name, u32)>,
}

/// The dataset's process and host for some process ids.
pub type Leaders = BTreeMap<u32, (u32, Name)>;

/// By process: how many thread numbers are taken.
pub type ThreadCounts = FxHashMap<u32, u32>;

impl Placement {
    /// Every other process counts as part of the leader that began last before it, going by their ids.
    pub fn new(
        export: &Export,
        leaders: &Leaders,
        shift_ns: i64,
        gpus: &mut GpuNumbers,
        counts: &mut ThreadCounts,
    ) -> Option<Self> {
        let (_, &(_, first_host)) = leaders.first_key_value()?;
        let end_ns = export.processes.values().filter_map(|process| process.span).map(|span| span.1).max().unwrap_or(0);
        let mut placement = Self { shift_ns, end_ns, ..Self::default() };
        let mut in_order: Vec<_> = export.processes.iter().collect();
        in_order.sort_by_key(|(pid, _)| !leaders.contains_key(pid));
        for (&pid, traced) in in_order {
            let (&leader, &(process, host)) = leaders.range(..=pid).next_back().or(leaders.first_key_value())?;
            let is_first = leader == pid && !placement.owners.values().any(|owner| owner.process == process);
            let owner = Owner { process, host, high_bits: if is_first { 0 } else { u64::from(pid) << 32 } };
            placement.owners.insert(pid, owner);
            let main = Some(pid)
                .filter(|pid| traced.threads.contains(pid))
                .or(traced.threads.first().copied())
                .filter(|_| is_first);
            for &tid in &traced.threads {
                let count = counts.entry(process).or_insert(1);
                let thread = if Some(tid) == main { 0 } else { std::mem::replace(count, *count + 1) };
                placement.threads.insert((pid, tid), thread);
            }
            // Rows without a process id are those of the first that has a GPU.
            let stands_for_none = !traced.devices.is_empty() && !placement.owners.contains_key(&0);
            placement.owners.extend(stands_for_none.then_some((0, owner)));
            for &device in &traced.devices {
                let gpu = gpus.adopt(perfmpi_dataset::tables::Gpu { host, ..export.gpu_of(pid, device) });
                placement.devices.insert((pid, device), gpu);
                placement.devices.extend(stands_for_none.then_some(((0, device), gpu)));
            }
        }
        for &gpu in &export.metered {
            let number = gpus.adopt(perfmpi_dataset::tables::Gpu { host: first_host, ..export.gpu(gpu) });
            placement.metered.insert(gpu, (first_host, number));
        }
        Some(placement)
    }

    pub fn shifted(&self, (start_ns, end_ns): Span) -> Span {
        (start_ns + self.shift_ns, end_ns + self.shift_ns)
    }

    /// For a row whose third column is a `globalTid`.
    pub fn thread(&self, row: &Fields) -> Option<(Owner, u32)> {
        let (pid, tid) = row.thread(2);
        Some((*self.owners.get(&pid)?, self.threads.get(&(pid, tid)).copied().unwrap_or(0)))
    }

    /// For a row whose third and fourth columns are `globalPid` and `deviceId`.
    pub fn gpu(&self, row: &Fields) -> Option<(Owner, u32)> {
        let (pid, _) = row.thread(2);
        Some((*self.owners.get(&pid)?, *self.devices.get(&(pid, row.get(3).unwrap_or(0)))?))
    }
}
