//! Tries once what a recording would do here, with the same code, for `perfmpi doctor`.

use perfmpi_format::readings::{GpuUsage, NodeUsage, Usage};
use perfmpi_format::records::{Gpu, Record};
use perfmpi_launch::settings::Settings;
use perfmpi_launch::{job_id, node_claim};
use perfmpi_runtime::{clock, procfs};
use perfmpi_sampler::gpu::GpuSampler;
use perfmpi_sampler::node::NodeSampler;
use perfmpi_sampler::{Sampler, usage};

pub struct Clock {
    /// The kernel's name for its own.
    pub source: Option<String>,
    pub uses_cycle_counter: bool,
    pub read_ns: f64,
}

pub fn clock() -> Clock {
    const READS: u32 = 20_000;
    let uses_cycle_counter = clock::choose();
    let start_ns = clock::now_ns();
    (0..READS).for_each(|_| _ = std::hint::black_box(clock::ticks()));
    let read_ns = (clock::now_ns() - start_ns) as f64 / f64::from(READS);
    Clock { source: clock::source(), uses_cycle_counter, read_ns }
}

pub fn process() -> Usage {
    usage::from_files("self", &procfs::read("/proc/self/status").unwrap_or_default())
}

pub fn node() -> NodeUsage {
    match NodeSampler::new("/".into()).sample().pop() {
        Some(Record::Node { usage, .. }) => *usage,
        _ => NodeUsage::default(),
    }
}

/// Whether the ranks of a node can agree on who samples it.
pub fn claim() -> std::io::Result<()> {
    if let Some(claim) = node_claim::claim(&job_id::id_of_process(std::process::id()), "probe")? {
        claim.release();
    }
    Ok(())
}

/// Each GPU with its readings, and whether it lists its processes. It may never return.
pub fn gpus() -> Result<Vec<(Gpu, GpuUsage, bool)>, String> {
    let mut sampler = GpuSampler::open().map_err(|error| error.detail)?;
    // Activity is a mean over some time.
    std::thread::sleep(std::time::Duration::from_millis(150));
    let gpus =
        sampler.definitions().into_iter().filter_map(|it| if let Record::Gpu(gpu) = it { Some(gpu) } else { None });
    let readings = sampler.sample().into_iter().filter_map(|record| match record {
        Record::GpuSample { usage, processes, .. } => Some((*usage, processes.is_some())),
        _ => None,
    });
    Ok(gpus.zip(readings).map(|(gpu, (usage, lists_processes))| (gpu, usage, lists_processes)).collect())
}

/// What is wrong with the `PERFMPI_*` variables.
pub fn problems() -> Vec<String> {
    Settings::from_environment().problems
}
