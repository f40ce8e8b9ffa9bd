//! Lists the processes on a GPU, with the calls that its driver has.
//!
//! Version 2 of each call is preferred, since its entries have one size in every driver from 450 on. Version 3 tells no
//! more, and drivers 535.43 to 535.86 write 32-byte entries through it where all others write 24.

use std::ffi::c_uint;

use nvml_wrapper::Device;
use nvml_wrapper_sys::bindings::{
    nvmlDevice_t, nvmlProcessInfo_v1_t, nvmlProcessInfo_v2_t, nvmlReturn_enum_NVML_ERROR_INSUFFICIENT_SIZE,
    nvmlReturn_enum_NVML_SUCCESS, nvmlReturn_t,
};
use perfmpi_format::records::GpuProcess;
use perfmpi_runtime::procfs;

/// Enough for the 48 clients that an MPS server takes, so one call is usually all.
const FIRST_CAPACITY: usize = 64;
const MAX_CAPACITY: usize = 1 << 16;

/// NVML's `NVML_VALUE_NOT_AVAILABLE`.
const NOT_AVAILABLE: u64 = u64::MAX;

type ListCall<Entry> = unsafe extern "C" fn(nvmlDevice_t, *mut c_uint, *mut Entry) -> nvmlReturn_t;

/// Under MPS, the clients in place of their server. `None` if the driver does not give the whole list.
pub fn list(device: &Device) -> Option<Vec<GpuProcess>> {
    let (servers, mut processes): (Vec<_>, Vec<_>) = compute_processes(device)?.into_iter().partition(is_mps_server);
    if !servers.is_empty() {
        processes.extend(mps_clients(device)?);
    }
    Some(processes)
}

fn is_mps_server(process: &GpuProcess) -> bool {
    procfs::read(format!("/proc/{}/comm", process.pid)).is_some_and(|name| name.starts_with("nvidia-cuda-mps"))
}

fn compute_processes(device: &Device) -> Option<Vec<GpuProcess>> {
    let library = device.nvml().lib();
    match library.nvmlDeviceGetComputeRunningProcesses_v2 {
        Ok(call) => read_list(device, call, from_v2),
        Err(_) => read_list(device, *library.nvmlDeviceGetComputeRunningProcesses.as_ref().ok()?, from_v1),
    }
}

/// Drivers before 470 cannot list them.
fn mps_clients(device: &Device) -> Option<Vec<GpuProcess>> {
    let call = device.nvml().lib().nvmlDeviceGetMPSComputeRunningProcesses_v2.as_ref().ok()?;
    read_list(device, *call, from_v2)
}

fn from_v1(entry: &nvmlProcessInfo_v1_t) -> GpuProcess {
    process(entry.pid, entry.usedGpuMemory)
}

fn from_v2(entry: &nvmlProcessInfo_v2_t) -> GpuProcess {
    process(entry.pid, entry.usedGpuMemory)
}

fn process(pid: u32, memory_bytes: u64) -> GpuProcess {
    GpuProcess { pid, memory_bytes: (memory_bytes != NOT_AVAILABLE).then_some(memory_bytes) }
}

/// Asks again with more room for as long as the list outgrows it.
fn read_list<Entry: Copy>(
    device: &Device,
    call: ListCall<Entry>,
    convert: fn(&Entry) -> GpuProcess,
) -> Option<Vec<GpuProcess>> {
    let mut capacity = FIRST_CAPACITY;
    while capacity <= MAX_CAPACITY {
        // Twice what the driver is told, since NVIDIA has enlarged the entries before without a new name for the call.
        // SAFETY: an entry is only integers.
        let mut entries = vec![unsafe { std::mem::zeroed::<Entry>() }; 2 * capacity];
        let mut count = capacity as c_uint;
        // SAFETY: the handle is NVML's own, and there is room for `count` entries.
        let result = unsafe { call(device.handle(), &mut count, entries.as_mut_ptr()) };
        if result == nvmlReturn_enum_NVML_SUCCESS {
            return Some(entries[..capacity].iter().take(count as usize).map(convert).collect());
        }
        if result != nvmlReturn_enum_NVML_ERROR_INSUFFICIENT_SIZE {
            return None;
        }
        capacity = 2 * capacity.max(count as usize);
    }
    None
}
