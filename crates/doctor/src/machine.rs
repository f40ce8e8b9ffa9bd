//! GPUs, the clock, and what the kernel gives of counters and stacks.

use perfmpi_format::readings::GpuUsage;
use perfmpi_format::records::Gpu;
use perfmpi_stacks::{access, native};

use crate::{Check, gap, ok, probe, with_timeout};

/// A clock that takes longer to read is a system call, and shows in the cost of every MPI call.
const SLOW_READ_NS: f64 = 200.0;

pub fn gpus() -> Vec<Check> {
    let gpus = match with_timeout(probe::gpus) {
        Some(Ok(gpus)) if !gpus.is_empty() => gpus,
        Some(Ok(_)) => {
            return vec![gap("NVML shows no GPU.", "Ask the scheduler or the container for one, as with --gpus.")];
        }
        Some(Err(error)) => {
            return vec![gap(
                format!("No NVIDIA GPU can be read: {error}."),
                "Nothing to do on a node without one. Otherwise put the driver's libnvidia-ml.so.1 on the loader's \
                 path; a container needs --gpus or --nv.",
            )];
        }
        None => {
            return vec![gap(
                "NVML does not answer.",
                "Jobs are recorded without GPU metrics. Check the driver with nvidia-smi.",
            )];
        }
    };
    let check = |(gpu, usage, lists_processes): (Gpu, GpuUsage, bool)| {
        let metrics = [
            ("utilisation", usage.utilisation_percent),
            ("memory", usage.memory_used_bytes),
            ("power", usage.power_mw),
            ("energy", usage.energy_mj),
            ("temperature", usage.temperature_c),
            ("clocks", usage.sm_clock_mhz),
            ("throttle reasons", usage.throttle_reasons),
            ("SM, tensor and DRAM activity", usage.sm_activity_permille),
            ("processes", lists_processes.then_some(1)),
        ];
        let missing: Vec<&str> = metrics.iter().filter(|(_, value)| value.is_none()).map(|&(name, _)| name).collect();
        let name = format!("GPU {} ({})", gpu.index, gpu.name.as_deref().unwrap_or("unnamed"));
        match missing.is_empty() {
            true => ok(format!("{name} gives every metric.")),
            false => gap(
                format!("{name} gives no {}.", missing.join(", ")),
                "Reports leave those out. Activity needs a Hopper or later GPU. MIG and virtual GPUs withhold some of the rest.",
            ),
        }
    };
    gpus.into_iter().map(check).collect()
}

pub fn clock() -> Vec<Check> {
    let clock = probe::clock();
    let source = clock.source.as_deref().unwrap_or("unknown");
    let which = if clock.uses_cycle_counter { "the cycle counter" } else { "CLOCK_MONOTONIC_RAW" };
    let found =
        format!("Calls are timed with {which}, at {:.0} ns a reading. The kernel's source is {source}.", clock.read_ns);
    let remedy =
        "Each MPI call reads it twice. Ask for a faster source in /sys/devices/system/clocksource, such as tsc.";
    vec![if clock.read_ns < SLOW_READ_NS { ok(found) } else { gap(found, remedy) }]
}

pub fn counters() -> Vec<Check> {
    const MOUNT_PROC: &str = "Mount /proc in the container.";
    let process = probe::process();
    let node = probe::node();
    let counters = [
        ("Memory and threads of a rank", process.resident_kib, MOUNT_PROC),
        ("Time spent waiting for a core", process.run_delay_us, "It needs a kernel with CONFIG_SCHED_INFO."),
        ("Reads and writes of a rank", process.read_bytes, "They need a kernel with CONFIG_TASK_IO_ACCOUNTING."),
        ("The node's cores and memory", node.cpu_user_ms.and(node.memory_available_kib), MOUNT_PROC),
        ("Network traffic, except RDMA", node.network_sent_bytes, MOUNT_PROC),
        ("Pressure on CPU, memory and I/O", node.cpu_pressure_us, "Boot a kernel that has CONFIG_PSI with psi=1."),
        (
            "Throttling by a CPU quota",
            node.cgroup_throttled_us,
            "Nothing to do where jobs have no quota. Otherwise mount /sys/fs/cgroup, with the cpu controller.",
        ),
    ];
    let check = |(name, value, remedy): (&str, Option<u64>, &str)| match value {
        Some(_) => ok(format!("{name}.")),
        None => gap(format!("{name}: not available."), remedy),
    };
    let unclaimable = probe::claim().err().map(|error| {
        gap(format!("No rank can take on sampling the node: {error}."), "Allow abstract Unix sockets in the sandbox.")
    });
    counters.into_iter().map(check).chain(unclaimable).collect()
}

pub fn stacks() -> Vec<Check> {
    let native = match native::refusal() {
        None => ok("Running threads give native stacks, through perf events."),
        Some(why) => gap(
            format!("Running threads give no native stacks: {why}."),
            format!(
                "{} Until then, compiled code is placed only before its next MPI call.",
                access::PERF_EVENTS_REMEDY
            ),
        ),
    };
    let others = match access::ptrace_scope() {
        0 => ok("Your running jobs can be read by `perfmpi attach`."),
        scope => {
            let also = if scope > 1 { ", and child processes and commands without MPI give no stacks" } else { "" };
            gap(
                format!("kernel.yama.ptrace_scope is {scope}, so `perfmpi attach` may be refused{also}."),
                "Run it with sudo, or ask for `sysctl kernel.yama.ptrace_scope=0`.",
            )
        }
    };
    vec![native, others]
}
