//! How much of a GPU is at work, from NVML's performance monitoring (GPM). Hopper and later GPUs have it.

use nvml_wrapper::{Device, GpmSample};
use nvml_wrapper_sys::bindings::{NVML_GPM_METRICS_GET_VERSION, nvmlGpmMetric_t, nvmlGpmMetricsGet_t};
use perfmpi_format::readings::GpuUsage;
use perfmpi_runtime::clock::now_ns;

/// The driver renews its counters every 100 ms.
const MIN_INTERVAL_NS: u64 = 110_000_000;

/// NVML gives percent, and MiB a second.
const PERMILLE: f64 = 10.0;
const KIB: f64 = 1024.0;

/// NVML's number for it, what to multiply it by, and where it goes.
type Metric = (u32, f64, fn(&mut GpuUsage) -> &mut Option<u64>);

/// A driver that does not know one of a request's metrics may refuse all, so the newer ones are asked for apart.
const REQUESTS: [&[Metric]; 3] = [
    &[
        (2, PERMILLE, |it| &mut it.sm_activity_permille),
        (3, PERMILLE, |it| &mut it.sm_occupancy_permille),
        (5, PERMILLE, |it| &mut it.tensor_permille),
        (10, PERMILLE, |it| &mut it.dram_permille),
        (11, PERMILLE, |it| &mut it.fp64_permille),
        (12, PERMILLE, |it| &mut it.fp32_permille),
        (13, PERMILLE, |it| &mut it.fp16_permille),
    ],
    &[
        (20, KIB, |it| &mut it.pcie_sent_kib_s),
        (21, KIB, |it| &mut it.pcie_received_kib_s),
        (61, KIB, |it| &mut it.nvlink_sent_kib_s),
        (60, KIB, |it| &mut it.nvlink_received_kib_s),
    ],
    &[(100, KIB, |it| &mut it.c2c_sent_kib_s), (101, KIB, |it| &mut it.c2c_received_kib_s)],
];

/// A part has no utilisation of the usual kind. That of its graphics engine means the same.
const OF_A_PART: [&[Metric]; 2] = [REQUESTS[0], &[(1, 1.0, |it| &mut it.utilisation_percent)]];

/// The array in a request has grown from 98 entries to 210 (driver 575) and 333 (595), all under one version number.
#[repr(C)]
struct PaddedRequest {
    request: nvmlGpmMetricsGet_t,
    spare: [nvmlGpmMetric_t; 512],
}

pub struct Activity {
    /// The whole GPU, and the instance if this is of a part.
    device: Device<'static>,
    instance: Option<u32>,
    earlier: Option<(GpmSample<'static>, u64)>,
}

impl Activity {
    pub fn of_whole(device: &Device<'static>) -> Option<Self> {
        Self::new(device, None)
    }

    pub fn of_part(whole: &Device<'static>, part: &Device<'static>) -> Option<Self> {
        let ask = part.nvml().lib().nvmlDeviceGetGpuInstanceId.as_ref().ok()?;
        let mut instance = 0;
        // SAFETY: the handle is NVML's own, and the pointer is to a live local.
        (unsafe { ask(part.handle(), &mut instance) } == 0).then(|| Self::new(whole, Some(instance)))?
    }

    fn new(device: &Device<'static>, instance: Option<u32>) -> Option<Self> {
        // SAFETY: the handle is valid for as long as the library, which is never shut down.
        let device = device.gpm_support().ok()?.then(|| unsafe { Device::new(device.handle(), device.nvml()) })?;
        let mut activity = Self { device, instance, earlier: None };
        activity.earlier = activity.take();
        Some(activity)
    }

    fn take(&self) -> Option<(GpmSample<'static>, u64)> {
        let sample =
            self.instance.map_or_else(|| self.device.gpm_sample(), |instance| self.device.gpm_mig_sample(instance));
        Some((sample.ok()?, now_ns()))
    }

    /// The means since the last reading, unless that was too recent.
    pub fn read_into(&mut self, usage: &mut GpuUsage) {
        if self.earlier.as_ref().is_some_and(|(_, at_ns)| now_ns() < at_ns + MIN_INTERVAL_NS) {
            return;
        }
        let later = self.take();
        if let Some(((earlier, _), (later, _))) = self.earlier.as_ref().zip(later.as_ref()) {
            for metrics in if self.instance.is_some() { &OF_A_PART[..] } else { &REQUESTS } {
                self.compare([earlier, later], metrics, usage);
            }
        }
        self.earlier = later;
    }

    /// The wrapper's own function knows no metric of the link to the CPU.
    fn compare(&self, [earlier, later]: [&GpmSample; 2], metrics: &[Metric], usage: &mut GpuUsage) {
        let Ok(ask) = &self.device.nvml().lib().nvmlGpmMetricsGet else { return };
        // SAFETY: zeroes are a valid request.
        let mut padded: PaddedRequest = unsafe { std::mem::zeroed() };
        let request = &mut padded.request;
        request.version = NVML_GPM_METRICS_GET_VERSION;
        request.numMetrics = metrics.len() as u32;
        // SAFETY: both samples outlive the call.
        (request.sample1, request.sample2) = unsafe { (earlier.handle(), later.handle()) };
        for (entry, &(id, ..)) in request.metrics.iter_mut().zip(metrics) {
            // A metric that the driver passes over must not read as zero.
            entry.metricId = id;
            entry.value = f64::NAN;
        }
        // SAFETY: the request is the first field, and is larger than any driver's.
        if unsafe { ask((&raw mut padded).cast()) } != 0 {
            return;
        }
        for (entry, &(_, factor, field)) in padded.request.metrics.iter().zip(metrics) {
            // NaN fails this too.
            let is_valid =
                entry.nvmlReturn == 0 && (0.0..if factor == KIB { 1e9 } else { 101.0 }).contains(&entry.value);
            *field(usage) = is_valid.then(|| (entry.value * factor).round() as u64);
        }
    }
}
