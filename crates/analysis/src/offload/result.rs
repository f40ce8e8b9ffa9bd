//! How well the ranks and their GPUs keep each other at work. It is `gpu_efficiency` in the JSON report.

use perfmpi_dataset::Name;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct GpuEfficiency {
    /// The range that `--range` named.
    pub range: Option<String>,
    pub from_s: f64,
    pub to_s: f64,
    /// Less than the time between those, if the range was closed for some of it.
    pub elapsed_s: f64,
    pub host: HostTree,
    /// NCCL's kernels count as communication.
    pub device: DeviceTree,
    /// As TALP has it.
    pub device_with_nccl_as_compute: DeviceTree,
    pub overlap: Overlaps,
    pub ranks: Vec<HostTime>,
    /// Empty, and the devices' trees unknown, if the trace has no kernels.
    pub gpus: Vec<DeviceTime>,
    /// Longest first, like the next two.
    pub kernels: Vec<KernelTotal>,
    pub copies: Vec<Total>,
    pub runtime_calls: Vec<Total>,
}

#[derive(Debug, Serialize)]
pub struct HostTree {
    /// The product of the next two.
    pub parallel: Option<f64>,
    pub offload: Option<f64>,
    /// The product of the next two.
    pub mpi_parallel: Option<f64>,
    pub communication: Option<f64>,
    /// The product of the next two.
    pub load_balance: Option<f64>,
    pub within_nodes: Option<f64>,
    pub between_nodes: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct DeviceTree {
    /// The product of the others.
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub orchestration: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Overlaps {
    /// The time in any of the others.
    pub all: Overlap,
    pub nccl: Overlap,
    pub copies: Overlap,
    pub mpi: Overlap,
}

/// Means over the GPUs.
#[derive(Debug, Serialize)]
pub struct Overlap {
    pub time_s: f64,
    /// The part in which the GPU computed.
    pub hidden_s: f64,
    pub hidden_fraction: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct HostTime {
    pub rank: u32,
    /// `None`, like the next, if the trace has no runtime calls.
    pub useful_s: Option<f64>,
    pub runtime_s: Option<f64>,
    pub mpi_s: f64,
}

/// The four times add up to the elapsed one: each leaves out those before it.
#[derive(Debug, Serialize)]
pub struct DeviceTime {
    pub host: Name,
    pub index: u32,
    pub compute_s: f64,
    pub nccl_s: f64,
    pub copies_s: f64,
    pub idle_s: f64,
    pub kernels: u64,
    pub nccl_kernels: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Total {
    pub name: Name,
    pub count: u64,
    /// Summed over streams, threads and ranks.
    pub time_s: f64,
    /// Of the time of all of its kind.
    pub share: f64,
    pub bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct KernelTotal {
    pub name: Name,
    pub kind: Name,
    pub count: u64,
    pub time_s: f64,
    pub share: f64,
    pub longest_s: f64,
    /// Those of the longest launch.
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub registers: Option<u32>,
}
