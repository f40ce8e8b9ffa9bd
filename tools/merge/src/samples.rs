//! Turns sampled metrics into rows, in the dataset's units.

use anyhow::Result;
use perfmpi_dataset::{Draft, Name, TableWriter, tables};
use perfmpi_format::readings::{GpuUsage, NodeUsage, Usage};
use perfmpi_format::records::Record;
use perfmpi_format::stacks::{CallSample, StackSample, ThreadState};

use crate::counters::table_set;
use crate::job::{Job, Process};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const KIB: u64 = 1024;

table_set!(pub SampleTables {
    processes: ProcessSample,
    nodes: NodeSample,
    cores: CoreSample,
    gpus: GpuSample,
    gpu_processes: GpuProcess,
    stacks: StackSample,
    calls: CallSample,
});

fn times(value: Option<u64>, unit: u64) -> Option<u64> {
    value.map(|value| value.saturating_mul(unit))
}

fn over(value: Option<u64>, divisor: f64) -> Option<f64> {
    value.map(|value| value as f64 / divisor)
}

impl SampleTables {
    /// Passes over any record that is no sample.
    pub fn write(&mut self, job: &Job, process: &Process, record: Record, affinity: Option<Name>) -> Result<()> {
        let host = process.host;
        match record {
            Record::Usage { span, own, children } => {
                let (start_ns, end_ns) = process.clock.span(span);
                let row =
                    |usage| tables::ProcessSample { process: process.id, start_ns, end_ns, ..process_sample(usage) };
                self.processes.push(tables::ProcessSample { affinity, ..row(&own) })?;
                children
                    .iter()
                    .try_for_each(|usage| self.processes.push(tables::ProcessSample { children: true, ..row(usage) }))
            }
            Record::Node { span, usage, cores } => {
                let (start_ns, end_ns) = process.clock.span(span);
                self.nodes.push(tables::NodeSample {
                    host,
                    start_ns,
                    end_ns,
                    cores: cores.len() as u32,
                    ..node_sample(&usage)
                })?;
                cores.iter().try_for_each(|core| {
                    let (busy_ns, steal_ns) =
                        (core.busy_ms.saturating_mul(MILLISECOND), core.steal_ms.saturating_mul(MILLISECOND));
                    self.cores.push(tables::CoreSample { host, core: core.core, start_ns, end_ns, busy_ns, steal_ns })
                })
            }
            Record::GpuSample { span, index: gpu, usage, processes } => {
                let (start_ns, end_ns) = process.clock.span(span);
                self.gpus.push(tables::GpuSample { host, gpu, start_ns, end_ns, ..gpu_sample(&usage) })?;
                processes.iter().flatten().try_for_each(|holder| {
                    let (pid, memory_bytes, process) =
                        (holder.pid, holder.memory_bytes, job.by_pid.get(&(host, holder.pid)).copied());
                    self.gpu_processes.push(tables::GpuProcess { host, gpu, at_ns: end_ns, pid, process, memory_bytes })
                })
            }
            Record::StackSample(sample) => self.stacks.push(stack_sample(process, &sample)),
            Record::CallSample(sample) => self.calls.push(call_sample(process, &sample)),
            _ => Ok(()),
        }
    }
}

fn stack_sample(Process { id, ids, clock, .. }: &Process, sample: &StackSample) -> tables::StackSample {
    let state = sample.state.map(|state| match state {
        ThreadState::Runnable => "runnable",
        ThreadState::Asleep => "asleep",
        ThreadState::File => "file",
        ThreadState::PageFault => "page_fault",
    });
    tables::StackSample {
        process: *id,
        thread: sample.thread,
        at_ns: clock.at(sample.at_ms.saturating_mul(MILLISECOND)),
        weight_ns: sample.period_ms.saturating_mul(MILLISECOND),
        function: sample.function.map(|function| ids.function(function).name),
        site: ids.site(sample.site),
        frame: ids.frame(sample.frame),
        state: state.map(Name),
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
        ..Default::default()
    }
}
