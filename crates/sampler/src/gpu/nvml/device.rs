//! One NVIDIA GPU, or one part of a GPU that MIG has split.

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{Clock, PcieUtilCounter, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper_sys::bindings::{nvmlMemory_t, nvmlReturn_enum_NVML_SUCCESS};
use perfmpi_format::readings::GpuUsage;
use perfmpi_format::records::{Gpu, GpuProcess};

use super::activity::Activity;
use super::processes;

pub struct NvmlDevice {
    index: u32,
    part_of: Option<u32>,
    is_split: bool,
    device: Device<'static>,
    activity: Option<Activity>,
    last: GpuUsage,
}

impl NvmlDevice {
    pub fn whole(index: u32, device: Device<'static>) -> Self {
        let is_split = device.mig_mode().is_ok_and(|mode| mode.current == 1);
        let activity = if is_split { None } else { Activity::of_whole(&device) };
        Self { index, part_of: None, is_split, activity, last: read(&device), device }
    }

    pub fn parts(&self, first_index: u32) -> Vec<Self> {
        let slots = if self.is_split { self.device.mig_device_count().unwrap_or(0) } else { 0 };
        let parts = (0..slots).filter_map(|slot| self.device.mig_device_by_index(slot).ok());
        (first_index..).zip(parts).map(|(index, part)| self.part(index, part)).collect()
    }

    fn part(&self, index: u32, device: Device<'static>) -> Self {
        let activity = Activity::of_part(&self.device, &device);
        Self { index, part_of: Some(self.index), is_split: false, device, activity, last: GpuUsage::default() }
    }
}

impl crate::gpu::device::Device for NvmlDevice {
    fn index(&self) -> u32 {
        self.index
    }

    fn part_of(&self) -> Option<u32> {
        self.part_of
    }

    fn describe(&self) -> Gpu {
        Gpu { index: self.index, uuid: self.device.uuid().ok(), name: self.device.name().ok() }
    }

    fn sample(&mut self, may_block: bool) -> GpuUsage {
        // Power, heat and clocks are the whole GPU's, and would count twice.
        let now = if self.part_of.is_some() { memory(&self.device) } else { read(&self.device) };
        let mut usage = now.since(&std::mem::replace(&mut self.last, now));
        match &mut self.activity {
            Some(activity) => activity.read_into(&mut usage),
            None if may_block && self.part_of.is_none() => {
                let rate = |counter| self.device.pcie_throughput(counter).ok().map(u64::from);
                usage.pcie_sent_kib_s = rate(PcieUtilCounter::Send);
                usage.pcie_received_kib_s = rate(PcieUtilCounter::Receive);
            }
            None => {}
        }
        usage
    }

    /// Those of a GPU that is split are listed by its parts.
    fn processes(&self) -> Option<Vec<GpuProcess>> {
        if self.is_split { None } else { processes::list(&self.device) }
    }
}

fn memory(device: &Device) -> GpuUsage {
    let Ok(memory) = device.memory_info() else { return memory_before_510(device).unwrap_or_default() };
    GpuUsage {
        memory_used_bytes: Some(memory.used),
        memory_total_bytes: Some(memory.total),
        memory_reserved_mib: Some(memory.reserved >> 20),
        ..GpuUsage::default()
    }
}

/// Those drivers have only the first version of the call, which counts what the driver reserves as used.
fn memory_before_510(device: &Device) -> Option<GpuUsage> {
    let call = device.nvml().lib().nvmlDeviceGetMemoryInfo.as_ref().ok()?;
    let mut memory = nvmlMemory_t { total: 0, free: 0, used: 0 };
    // SAFETY: the handle is NVML's own, and the pointer is to a live local.
    let result = unsafe { call(device.handle(), &mut memory) };
    (result == nvmlReturn_enum_NVML_SUCCESS).then(|| GpuUsage {
        memory_used_bytes: Some(memory.used),
        memory_total_bytes: Some(memory.total),
        ..GpuUsage::default()
    })
}

fn read(device: &Device) -> GpuUsage {
    let utilisation = match device.utilization_rates() {
        Err(NvmlError::GpuLost) => return GpuUsage { lost: Some(1), ..GpuUsage::default() },
        rates => rates.ok(),
    };
    let percent = |value: u32| Some(value.into()).filter(|&percent| percent <= 100);
    GpuUsage {
        utilisation_percent: utilisation.as_ref().and_then(|rates| percent(rates.gpu)),
        memory_utilisation_percent: utilisation.and_then(|rates| percent(rates.memory)),
        power_mw: device.power_usage().ok().map(u64::from),
        energy_mj: device.total_energy_consumption().ok(),
        temperature_c: device.temperature(TemperatureSensor::Gpu).ok().map(u64::from),
        sm_clock_mhz: device.clock_info(Clock::SM).ok().map(u64::from),
        memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(u64::from),
        throttle_reasons: device.current_throttle_reasons().ok().map(|reasons| reasons.bits()),
        ..memory(device)
    }
}
