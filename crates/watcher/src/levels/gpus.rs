//! A level's GPUs are those that its processes hold. Their sampler has a thread of its own, so no cell waits for NVML.

use perfmpi_format::notebook::Level;
use perfmpi_format::readings::{GpuUsage, LevelUsage};
use perfmpi_format::records::{GpuProcess, Record};
use perfmpi_sampler::gpu::LatestGpus;

pub fn used_by(gpus: &LatestGpus, level: Level, is_member: impl Fn(u32) -> bool) -> LevelUsage {
    let records = gpus.get();
    // In a container the driver may give the host's ids. Such a holder could be any level's.
    let is_known =
        |process: u32| records.iter().any(|it| matches!(*it, Record::Ancestry { pid, .. } if pid == process));
    let is_ours = |process: &&GpuProcess| level == Level::Node || is_member(process.pid) || !is_known(process.pid);
    let mut all = Vec::new();
    let mut held = Vec::new();
    for record in records.iter() {
        let Record::GpuSample { usage, processes, .. } = record else { continue };
        let owned: Vec<_> = processes.iter().flatten().filter(is_ours).collect();
        let own_bytes = owned.iter().map(|process| process.memory_bytes).sum::<Option<u64>>();
        all.push(**usage);
        held.extend(
            (!owned.is_empty())
                .then(|| GpuUsage { memory_used_bytes: own_bytes.or(usage.memory_used_bytes), ..**usage }),
        );
    }
    if all.is_empty() { LevelUsage::default() } else { sum(&all, &held, level == Level::Node) }
}

fn sum(all: &[GpuUsage], held: &[GpuUsage], counts_all: bool) -> LevelUsage {
    let counted = if counts_all { all } else { held };
    let mean_permille = |field: fn(&GpuUsage) -> Option<u64>| {
        let known: Vec<u64> = counted.iter().filter_map(field).collect();
        (10 * known.iter().sum::<u64>()).checked_div(known.len() as u64).or(counted.is_empty().then_some(0))
    };
    let idlest = held.iter().filter_map(|gpu| Some((gpu.utilisation_percent?, gpu.memory_used_bytes?))).min();
    let available = if counted.is_empty() { all } else { counted };
    LevelUsage {
        gpus_held: Some(held.len() as u64),
        gpu_permille: mean_permille(|gpu| gpu.utilisation_percent),
        gpu_bandwidth_permille: mean_permille(|gpu| gpu.memory_utilisation_percent),
        gpu_memory_bytes: counted.iter().map(|gpu| gpu.memory_used_bytes).sum(),
        gpu_memory_limit_bytes: available.iter().map(|gpu| gpu.memory_total_bytes).sum(),
        idlest_gpu_permille: idlest.map(|(percent, _)| 10 * percent),
        idlest_gpu_bytes: idlest.map(|(_, bytes)| bytes),
        ..LevelUsage::default()
    }
}
