//! The samples of a simulated process and node: busy, with about as much noise as real ones.

use perfmpi_format::readings::{NodeUsage, Usage};
use perfmpi_format::records::{CoreUsage, Record, Span};
use perfmpi_format::stacks::StackSample;

use crate::program::{Fault, Program, noise};

/// `step` is the one that is under way.
pub fn process(program: &Program, rank: u32, step: u64, span: Span) -> Record {
    let us = span.length_ns / 1000;
    let about = |purpose, limit| Some(noise(rank, span.end_ns, purpose, limit));
    let late_us = us * program.late_ns(rank, step) / (program.start_of(step + 1) - program.start_of(step));
    let late_if = |faults: &[Fault]| if faults.contains(&program.fault) { late_us } else { 0 };
    let off_core_us = late_if(&[Fault::OffCpu, Fault::CpuQuota, Fault::MemoryPressure]);
    let throttled_us = late_if(&[Fault::CpuQuota]);
    let cpu_us = about(10, us / 50).map(|other| us - other - off_core_us);
    let own = Usage {
        cpu_user_us: cpu_us,
        cpu_system_us: about(11, us / 100),
        run_delay_us: about(12, us / 500).map(|usual| usual + throttled_us),
        other_threads_run_delay_us: about(13, 100),
        voluntary_switches: about(14, 20),
        involuntary_switches: about(15, 50),
        minor_faults: about(16, 1000),
        major_faults: Some(late_if(&[Fault::MemoryPressure]) / 200),
        read_bytes: about(17, 1 << 20),
        written_bytes: about(18, 1000),
        disk_read_bytes: Some(0),
        disk_written_bytes: Some(0),
        threads: Some(3),
        resident_kib: about(19, 4000).map(|more| 800_000 + more),
        peak_resident_kib: Some(804_000),
        swapped_kib: Some(0),
        main_thread_cpu_us: cpu_us,
        cgroup_quota_millicores: (throttled_us > 0).then_some(667),
        cgroup_throttled_percent: (throttled_us > 0).then_some(100),
        ..Usage::default()
    };
    Record::Usage { span, own: Box::new(own), children: None }
}

/// At a random moment of `step`. Line 1 is the usual work, 2 the fault's, and 3 calls MPI.
pub fn stack(program: &Program, rank: u32, step: u64, span: Span) -> Record {
    let start_ns = program.start_of(step);
    let times = program.times(rank, step);
    let at_ns = start_ns + noise(rank, span.end_ns, 25, program.start_of(step + 1) - start_ns);
    let call = times.iter().rposition(|&(begun_ns, _)| begun_ns <= at_ns);
    let is_late = call.is_none() && at_ns + program.late_ns(rank, step) >= times[0].0;
    Record::StackSample(StackSample {
        at_ms: span.end_ns / 1_000_000,
        period_ms: span.length_ns / 1_000_000,
        thread: 0,
        function: call.map(|call| call as u16),
        site: call.unwrap_or(times.len() - 1) as u32 + 1,
        frame: if call.is_some() { 3 } else { 1 + u32::from(is_late) },
        state: None,
        collecting: Some(is_late && program.fault == Fault::PythonGc),
    })
}

pub fn node(rank: u32, span: Span, cores: u32) -> Record {
    let ms = span.length_ns / 1_000_000;
    let about = |purpose, limit| Some(noise(rank, span.end_ns, purpose, limit));
    let core = |core| CoreUsage { core, busy_ms: ms.saturating_sub(10 * noise(core, span.end_ns, 20, 3)), steal_ms: 0 };
    let cores: Vec<CoreUsage> = (0..cores).map(core).collect();
    let busy_ms: u64 = cores.iter().map(|core| core.busy_ms).sum();
    let usage = NodeUsage {
        cpu_user_ms: Some(busy_ms - busy_ms / 100),
        cpu_system_ms: Some(busy_ms / 100),
        cpu_idle_ms: Some(ms * cores.len() as u64 - busy_ms),
        cpu_iowait_ms: Some(0),
        cpu_steal_ms: Some(0),
        runnable_threads: Some(cores.len() as u64),
        memory_total_kib: Some(256 << 20),
        memory_available_kib: about(21, 1 << 20).map(|more| (200 << 20) + more),
        cpu_pressure_us: about(22, 10 * ms),
        network_received_bytes: about(23, 1 << 30),
        network_sent_bytes: about(24, 1 << 30),
        ..NodeUsage::default()
    };
    Record::Node { span, usage: Box::new(usage), cores }
}
