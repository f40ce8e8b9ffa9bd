//! Turns sampled metrics into rows, in the dataset's units.

use anyhow::Result;
use perfmpi_dataset::{Draft, Name, TableWriter, tables};
use perfmpi_format::readings::{GpuUsage, NodeUsage, Usage};
use perfmpi_format::records::{CoreUsage, GpuProcess, Record, Span};
use perfmpi_format::stacks::{CallSample, StackSample};
use rustc_hash::FxHashMap;

use crate::counters::table_set;
use crate::gpus::GpuView;
use crate::job::{Job, Process};
use crate::notebook::level_rows;

pub const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
pub const KIB: u64 = 1024;

table_set!(pub SampleTables {
    processes: ProcessSample,
    nodes: NodeSample,
    cores: CoreSample,
    gpus: GpuSample,
    gpu_processes: GpuProcess,
    stacks: StackSample,
    calls: CallSample,
    levels: LevelSample,
});

pub fn times(value: Option<u64>, unit: u64) -> Option<u64> {
    value.map(|value| value.saturating_mul(unit))
}

pub fn over(value: Option<u64>, divisor: f64) -> Option<f64> {
    value.map(|value| value as f64 / divisor)
}

/// Takes the samples of one file.
pub struct SampleReader<'a> {
    job: &'a Job,
    process: &'a Process,
    gpus: &'a GpuView,
    tables: &'a mut SampleTables,
    affinity: Option<Name>,
    /// Held back, since a change of affinity follows the sample that found it.
    usage: Option<(Span, Box<Usage>, Option<Box<Usage>>)>,
    /// By pid, for the next sample of a GPU.
    ancestors: FxHashMap<u32, Vec<u32>>,
}

impl<'a> SampleReader<'a> {
    pub fn new(job: &'a Job, process: &'a Process, gpus: &'a GpuView, tables: &'a mut SampleTables) -> Self {
        Self { job, process, gpus, tables, affinity: None, usage: None, ancestors: FxHashMap::default() }
    }

    /// Passes over any record that is no sample.
    pub fn take(&mut self, record: Record) -> Result<()> {
        if let Record::Affinity(cores) = &record {
            self.affinity = Some(Name::new(cores));
        }
        self.finish()?;
        match record {
            Record::Usage { span, own, children } => self.usage = Some((span, own, children)),
            Record::Node { span, usage, cores } => self.node(span, &usage, &cores)?,
            Record::Ancestry { pid, ancestors } => drop(self.ancestors.insert(pid, ancestors)),
            Record::GpuSample { span, index, usage, processes } => {
                self.gpu(span, index, &usage, &processes.unwrap_or_default())?;
                self.ancestors.clear();
            }
            Record::StackSample(sample) => self.tables.stacks.push(stack_sample(self.process, &sample))?,
            Record::CallSample(sample) => self.tables.calls.push(call_sample(self.process, &sample))?,
            Record::Levels(sample) => level_rows(self.process.id, self.process.clock.span(sample.span), &sample)
                .try_for_each(|row| self.tables.levels.push(row))?,
            _ => {}
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        let Some((span, own, children)) = self.usage.take() else { return Ok(()) };
        let ((start_ns, end_ns), out) = (self.process.clock.span(span), &mut self.tables.processes);
        let row = |usage| tables::ProcessSample { process: self.process.id, start_ns, end_ns, ..process_sample(usage) };
        out.push(tables::ProcessSample { affinity: self.affinity, ..row(&own) })?;
        children.iter().try_for_each(|usage| out.push(tables::ProcessSample { children: true, ..row(usage) }))
    }

    fn node(&mut self, span: Span, usage: &NodeUsage, cores: &[CoreUsage]) -> Result<()> {
        let (host, (start_ns, end_ns)) = (self.process.host, self.process.clock.span(span));
        let sample = tables::NodeSample { host, start_ns, end_ns, cores: cores.len() as u32, ..node_sample(usage) };
        self.tables.nodes.push(sample)?;
        cores.iter().try_for_each(|core| {
            let [busy_ns, steal_ns] = [core.busy_ms, core.steal_ms].map(|time| time.saturating_mul(MILLISECOND));
            self.tables.cores.push(tables::CoreSample { host, core: core.core, start_ns, end_ns, busy_ns, steal_ns })
        })
    }

    fn gpu(&mut self, span: Span, index: u32, usage: &GpuUsage, holders: &[GpuProcess]) -> Result<()> {
        let (host, (start_ns, at_ns)) = (self.process.host, self.process.clock.span(span));
        let Some(gpu) = self.job.gpus.number(host, self.gpus, index, span) else { return Ok(()) };
        self.tables.gpus.push(tables::GpuSample { host, gpu, start_ns, end_ns: at_ns, ..gpu_sample(usage) })?;
        holders.iter().try_for_each(|&GpuProcess { pid, memory_bytes }| {
            let ancestors = self.ancestors.get(&pid);
            let mut lineage = std::iter::once(&pid).chain(ancestors.into_iter().flatten());
            let process = lineage.find_map(|&pid| self.job.by_pid.get(&(host, pid))).copied();
            let outside_job = process.map(|_| false).or(ancestors.map(|_| true));
            let row = tables::GpuProcess { host, gpu, at_ns, pid, process, memory_bytes, outside_job };
            self.tables.gpu_processes.push(row)
        })
    }
}

fn stack_sample(Process { id, ids, clock, .. }: &Process, sample: &StackSample) -> tables::StackSample {
    tables::StackSample {
        process: *id,
        thread: sample.thread,
        at_ns: clock.at(sample.at_ms.saturating_mul(MILLISECOND)),
        weight_ns: sample.period_ms.saturating_mul(MILLISECOND),
        function: sample.function.map(|function| ids.function(function).name),
        site: ids.site(sample.site),
        frame: ids.frame(sample.frame),
        state: sample.state,
        collecting: sample.collecting,
    }
}

fn call_sample(Process { id, ids, clock, world, .. }: &Process, sample: &CallSample) -> tables::CallSample {
    tables::CallSample {
        process: *id,
        thread: sample.thread,
        at_ns: clock.at(sample.at_ms.saturating_mul(MILLISECOND)),
        calls: sample.calls,
        function: ids.function(sample.function).name,
        site: ids.site(sample.site),
        site_past_binding: sample.past_binding.and_then(|site| ids.site(site)),
        previous_site: ids.site(sample.previous_site),
        frame: ids.frame(sample.frame),
        peer: sample.peer.and_then(|peer| world.process(peer)),
        tag: sample.tag,
        count: sample.count,
        probe_ns: sample.probe_ns,
    }
}

fn process_sample(usage: &Usage) -> tables::ProcessSample {
    tables::ProcessSample {
        cpu_user_ns: times(usage.cpu_user_us, MICROSECOND),
        cpu_system_ns: times(usage.cpu_system_us, MICROSECOND),
        run_delay_ns: times(usage.run_delay_us, MICROSECOND),
        other_threads_run_delay_ns: times(usage.other_threads_run_delay_us, MICROSECOND),
        voluntary_switches: usage.voluntary_switches,
        involuntary_switches: usage.involuntary_switches,
        minor_faults: usage.minor_faults,
        major_faults: usage.major_faults,
        read_bytes: usage.read_bytes,
        written_bytes: usage.written_bytes,
        disk_read_bytes: usage.disk_read_bytes,
        disk_written_bytes: usage.disk_written_bytes,
        threads: usage.threads,
        resident_bytes: times(usage.resident_kib, KIB),
        peak_resident_bytes: times(usage.peak_resident_kib, KIB),
        swapped_bytes: times(usage.swapped_kib, KIB),
        processes: usage.processes,
        cgroup_quota_cores: over(usage.cgroup_quota_millicores, 1000.0),
        cgroup_throttled: over(usage.cgroup_throttled_percent, 100.0),
        main_thread_cpu_ns: times(usage.main_thread_cpu_us, MICROSECOND),
        lead_cpu_ns: times(usage.lead_cpu_us, MICROSECOND),
        ..Default::default()
    }
}

fn node_sample(usage: &NodeUsage) -> tables::NodeSample {
    tables::NodeSample {
        cpu_user_ns: times(usage.cpu_user_ms, MILLISECOND),
        cpu_system_ns: times(usage.cpu_system_ms, MILLISECOND),
        cpu_idle_ns: times(usage.cpu_idle_ms, MILLISECOND),
        cpu_iowait_ns: times(usage.cpu_iowait_ms, MILLISECOND),
        cpu_steal_ns: times(usage.cpu_steal_ms, MILLISECOND),
        runnable_threads: usage.runnable_threads,
        memory_total_bytes: times(usage.memory_total_kib, KIB),
        memory_available_bytes: times(usage.memory_available_kib, KIB),
        swap_total_bytes: times(usage.swap_total_kib, KIB),
        swap_used_bytes: times(usage.swap_used_kib, KIB),
        swapped_in_pages: usage.swapped_in_pages,
        swapped_out_pages: usage.swapped_out_pages,
        cpu_pressure_ns: times(usage.cpu_pressure_us, MICROSECOND),
        memory_pressure_ns: times(usage.memory_pressure_us, MICROSECOND),
        io_pressure_ns: times(usage.io_pressure_us, MICROSECOND),
        network_received_bytes: usage.network_received_bytes,
        network_sent_bytes: usage.network_sent_bytes,
        cgroup_periods: usage.cgroup_periods,
        cgroup_throttled_periods: usage.cgroup_throttled_periods,
        cgroup_throttled_ns: times(usage.cgroup_throttled_us, MICROSECOND),
        cgroup_quota_cores: over(usage.cgroup_quota_millicores, 1000.0),
        ..Default::default()
    }
}

fn gpu_sample(usage: &GpuUsage) -> tables::GpuSample {
    tables::GpuSample {
        utilisation: over(usage.utilisation_percent, 100.0),
        memory_utilisation: over(usage.memory_utilisation_percent, 100.0),
        memory_used_bytes: usage.memory_used_bytes,
        memory_total_bytes: usage.memory_total_bytes,
        power_w: over(usage.power_mw, 1000.0),
        energy_j: over(usage.energy_mj, 1000.0),
        temperature_c: usage.temperature_c,
        sm_clock_mhz: usage.sm_clock_mhz,
        memory_clock_mhz: usage.memory_clock_mhz,
        throttle_reasons: usage.throttle_reasons,
        memory_reserved_bytes: times(usage.memory_reserved_mib, KIB * KIB),
        lost: usage.lost.map(|lost| lost != 0),
        sm_activity: over(usage.sm_activity_permille, 1000.0),
        sm_occupancy: over(usage.sm_occupancy_permille, 1000.0),
        tensor_activity: over(usage.tensor_permille, 1000.0),
        fp64_activity: over(usage.fp64_permille, 1000.0),
        fp32_activity: over(usage.fp32_permille, 1000.0),
        fp16_activity: over(usage.fp16_permille, 1000.0),
        dram_activity: over(usage.dram_permille, 1000.0),
        pcie_sent_bytes_per_s: times(usage.pcie_sent_kib_s, KIB),
        pcie_received_bytes_per_s: times(usage.pcie_received_kib_s, KIB),
        nvlink_sent_bytes_per_s: times(usage.nvlink_sent_kib_s, KIB),
        nvlink_received_bytes_per_s: times(usage.nvlink_received_kib_s, KIB),
        c2c_sent_bytes_per_s: times(usage.c2c_sent_kib_s, KIB),
        c2c_received_bytes_per_s: times(usage.c2c_received_kib_s, KIB),
        ..Default::default()
    }
}
