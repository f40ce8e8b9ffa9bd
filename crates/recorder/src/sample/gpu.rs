//! NVIDIA GPUs, through NVML. It is loaded at run time, and CUDA is never started.

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use perfmpi_format::readings::GpuUsage;
use perfmpi_format::records::{Gpu, GpuProcess, Record, Span};

use super::node_duty::Sampler;
use crate::clock::now_ns;

/// Listing processes takes milliseconds under the driver's lock, so it is done once in this many samples.
const PROCESSES_EVERY: u64 = 8;

pub struct GpuSampler {
    devices: Vec<(u32, Device<'static>, GpuUsage)>,
    last_ns: u64,
    samples: u64,
}

impl GpuSampler {
    /// `None` on a node without NVML or without GPUs.
    pub fn new() -> Option<Self> {
        Self::open().ok().filter(|sampler| !sampler.devices.is_empty())
    }

    pub fn open() -> Result<Self, NvmlError> {
        // Never shut down: the program may be using the same library.
        let nvml = &*Box::leak(Box::new(Nvml::init()?));
        let device = |index| nvml.device_by_index(index).ok().map(|device| (index, read(&device), device));
        let devices = (0..nvml.device_count()?).filter_map(device);
        let devices: Vec<_> = devices.map(|(index, usage, device)| (index, device, usage)).collect();
        Ok(Self { devices, last_ns: now_ns(), samples: 0 })
    }
}

impl Sampler for GpuSampler {
    fn definitions(&self) -> Vec<Record> {
        let describe = |(index, device, _): &(u32, Device, _)| Gpu {
            index: *index,
            uuid: device.uuid().ok(),
            name: device.name().ok(),
        };
        self.devices.iter().map(describe).map(Record::Gpu).collect()
    }

    fn sample(&mut self) -> Vec<Record> {
        let span = Span::between(self.last_ns, now_ns());
        let with_processes = self.samples.is_multiple_of(PROCESSES_EVERY);
        (self.last_ns, self.samples) = (span.end_ns, self.samples + 1);
        let sample = |(index, device, last): &mut (u32, Device, GpuUsage)| {
            let now = read(device);
            let usage = Box::new(now.since(&std::mem::replace(last, now)));
            Record::GpuSample {
                span,
                index: *index,
                usage,
                processes: with_processes.then(|| processes(device)).flatten(),
            }
        };
        self.devices.iter_mut().map(sample).collect()
    }
}

fn read(device: &Device) -> GpuUsage {
    let (utilisation, memory) = (device.utilization_rates().ok(), device.memory_info().ok());
    GpuUsage {
        utilisation_percent: utilisation.as_ref().map(|rates| rates.gpu.into()),
        memory_utilisation_percent: utilisation.map(|rates| rates.memory.into()),
        memory_used_bytes: memory.as_ref().map(|memory| memory.used),
        memory_total_bytes: memory.map(|memory| memory.total),
        power_mw: device.power_usage().ok().map(u64::from),
        energy_mj: device.total_energy_consumption().ok(),
        temperature_c: device.temperature(TemperatureSensor::Gpu).ok().map(u64::from),
        sm_clock_mhz: device.clock_info(Clock::SM).ok().map(u64::from),
        memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(u64::from),
        throttle_reasons: device.current_throttle_reasons().ok().map(|reasons| reasons.bits()),
    }
}

fn processes(device: &Device) -> Option<Vec<GpuProcess>> {
    let processes = device.running_compute_processes().ok()?.into_iter().map(|process| GpuProcess {
        pid: process.pid,
        memory_bytes: if let UsedGpuMemory::Used(bytes) = process.used_gpu_memory { Some(bytes) } else { None },
    });
    Some(processes.collect())
}
