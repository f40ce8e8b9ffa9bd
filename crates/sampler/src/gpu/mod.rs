//! NVIDIA GPUs, through NVML. It is loaded at run time, and CUDA is never started.

mod activity;
mod holders;
mod processes;
mod unit;
pub mod warnings;

use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard};

use nvml_wrapper::Nvml;
use nvml_wrapper::error::NvmlError;
use perfmpi_format::records::{Record, Span};
use perfmpi_launch::job;
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::threads::lock;
use perfmpi_runtime::{environment, procfs};

use self::holders::Holders;
use self::unit::Unit;
use crate::Sampler;

/// Listing processes takes milliseconds under the driver's lock, and reading PCIe's counters blocks. So each is done once
/// in this many samples.
const SLOW_QUERIES_EVERY: u64 = 8;

/// The records of the latest sample, for another thread to read.
#[derive(Clone, Default)]
pub struct LatestGpus(Arc<Mutex<Vec<Record>>>);

impl LatestGpus {
    fn set(&self, records: &[Record]) {
        *lock(&self.0) = records.to_vec();
    }

    pub fn get(&self) -> MutexGuard<'_, Vec<Record>> {
        lock(&self.0)
    }
}

pub struct GpuSampler {
    units: Vec<Unit>,
    /// Of the GPUs that were lost before the start.
    unreachable: Vec<u32>,
    holders: Holders,
    last_ns: u64,
    samples: u64,
    /// For a notebook, whose levels need to know the holders at each sample.
    shown_in: Option<LatestGpus>,
}

/// The same for processes that see the same GPUs. A scheduler may show each task only its own.
pub fn view() -> String {
    let paths_in = |folder| procfs::names_in(folder).into_iter().map(move |name| format!("{folder}/{name}"));
    let may_open = |path: &String| {
        // SAFETY: the path is a C string. Opening a device would wake it, and this heeds its cgroup too.
        CString::new(&**path).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK) } == 0)
    };
    let paths = ["/dev", "/dev/nvidia-caps"].into_iter().flat_map(paths_in).filter(|path| !path.ends_with('.'));
    let mut devices: Vec<String> = paths.filter(|path| path.contains("/nvidia")).filter(may_open).collect();
    devices.sort();
    format!("{devices:?} {:?}", environment::text("NVIDIA_VISIBLE_DEVICES"))
}

impl GpuSampler {
    /// `None` on a node without NVML or without GPUs.
    pub fn new(shown_in: Option<LatestGpus>) -> Option<Self> {
        let why = match Self::open() {
            Ok(it) if !it.units.is_empty() || !it.unreachable.is_empty() => return Some(Self { shown_in, ..it }),
            Ok(_) => "NVML shows none".into(),
            Err(NvmlError::LibloadingError(_)) => "libnvidia-ml.so.1 is not on the loader's path".into(),
            Err(error) => format!("NVML says: {error}"),
        };
        warnings::note_no_gpu(why, perfmpi_runtime::status::is_recording());
        None
    }

    pub fn open() -> Result<Self, NvmlError> {
        environment::load_shielded(c"libnvidia-ml.so.1");
        // Never shut down: the program may be using the same library.
        let nvml = &*Box::leak(Box::new(Nvml::init()?));
        let (count, mut units, mut parts, mut unreachable) = (nvml.device_count()?, Vec::new(), Vec::new(), Vec::new());
        for index in 0..count {
            match nvml.device_by_index(index) {
                Ok(device) => units.push(Unit::with_parts(index, device, count, &mut parts)),
                Err(NvmlError::GpuLost) => unreachable.push(index),
                Err(_) => {}
            }
        }
        units.append(&mut parts);
        Ok(Self { units, unreachable, holders: Holders::default(), last_ns: now_ns(), samples: 0, shown_in: None })
    }
}

impl Sampler for GpuSampler {
    fn definitions(&self) -> Vec<Record> {
        let lost = |index| Record::Note(format!("GPU {index} of {} was lost before the job began.", job::host()));
        self.units.iter().flat_map(Unit::definitions).chain(self.unreachable.iter().map(lost)).collect()
    }

    fn sample(&mut self) -> Vec<Record> {
        let (span, mut records) = (Span::between(self.last_ns, now_ns()), Vec::new());
        let lists_processes = self.shown_in.is_some() || self.samples.is_multiple_of(SLOW_QUERIES_EVERY);
        for (at, unit) in (0..).zip(&mut self.units) {
            // The GPUs take turns, so that no sample is held up for long.
            let usage = Box::new(unit.sample((self.samples + at).is_multiple_of(SLOW_QUERIES_EVERY)));
            let processes = lists_processes.then(|| unit.processes()).flatten();
            records
                .extend(processes.iter().flatten().filter_map(|holder| self.holders.ancestry(unit.index, holder.pid)));
            records.push(Record::GpuSample { span, index: unit.index, usage, processes });
        }
        if lists_processes {
            self.holders.end_listing();
        }
        (self.last_ns, self.samples) = (span.end_ns, self.samples + 1);
        self.shown_in.iter().for_each(|latest| latest.set(&records));
        records
    }
}
