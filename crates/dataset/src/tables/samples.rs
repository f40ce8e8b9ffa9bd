//! Sampled metrics. Times and counts are changes during the interval; sizes are levels at its end.

use crate::Name;
use crate::table::table;

table! {
    /// What each process used. Times and counts are changes during the interval; sizes are levels at its end.
    ProcessSample in "process_samples" {
        process: u32,
        /// False for the process itself; true for all its descendants in sum, which have rows only while there are any.
        /// A command without MPI has only rows of the first kind, which include its descendants.
        children: bool,
        start_ns: i64,
        end_ns: i64,
        /// Includes the recorder's own threads.
        cpu_user_ns: Option<u64>,
        cpu_system_ns: Option<u64>,
        /// How long the main thread was runnable but had no core.
        run_delay_ns: Option<u64>,
        /// The same, summed over the other threads. With many threads it comes in lumps.
        other_threads_run_delay_ns: Option<u64>,
        voluntary_switches: Option<u64>,
        involuntary_switches: Option<u64>,
        minor_faults: Option<u64>,
        major_faults: Option<u64>,
        /// Through `read` and its relatives, whether from a file, a pipe or a socket.
        read_bytes: Option<u64>,
        written_bytes: Option<u64>,
        /// What reached a block device.
        disk_read_bytes: Option<u64>,
        disk_written_bytes: Option<u64>,
        /// Without the recorder's own.
        threads: Option<u64>,
        /// For descendants, pages that they share count once for each.
        resident_bytes: Option<u64>,
        peak_resident_bytes: Option<u64>,
        swapped_bytes: Option<u64>,
        /// How many descendants there are. For a command without MPI, with itself.
        processes: Option<u64>,
        /// The cores that the main thread may use, such as `0-3,8`.
        affinity: Option<Name>,
        /// The main thread's part of the CPU time. What this and its run delay leave of the interval, it slept.
        main_thread_cpu_ns: Option<u64>,
        /// The tightest quota on the process's cgroup. Null if there is none, or the main thread did not lack a core.
        cgroup_quota_cores: Option<f64>,
        /// The share of that quota's periods, from 0 to 1, in which it was used up.
        cgroup_throttled: Option<f64>,
        /// For a command without MPI: the CPU time of its outermost process that does any work. The main thread is that
        /// one's.
        lead_cpu_ns: Option<u64>,
    }
}

table! {
    /// Each host as a whole, other jobs included.
    NodeSample in "node_samples" {
        host: Name,
        start_ns: i64,
        end_ns: i64,
        cores: u32,
        /// Summed over the cores, like the next four.
        cpu_user_ns: Option<u64>,
        cpu_system_ns: Option<u64>,
        cpu_idle_ns: Option<u64>,
        cpu_iowait_ns: Option<u64>,
        /// Time that the hypervisor gave to others.
        cpu_steal_ns: Option<u64>,
        runnable_threads: Option<u64>,
        memory_total_bytes: Option<u64>,
        memory_available_bytes: Option<u64>,
        swap_total_bytes: Option<u64>,
        swap_used_bytes: Option<u64>,
        swapped_in_pages: Option<u64>,
        swapped_out_pages: Option<u64>,
        /// Time in which some task was stalled for lack of a core; likewise the next two.
        cpu_pressure_ns: Option<u64>,
        memory_pressure_ns: Option<u64>,
        io_pressure_ns: Option<u64>,
        /// Over all interfaces but the loopback. RDMA traffic bypasses these counters.
        network_received_bytes: Option<u64>,
        network_sent_bytes: Option<u64>,
        /// Of the sampling rank's cgroup, or the ancestor with the tightest quota; likewise the next three.
        cgroup_periods: Option<u64>,
        cgroup_throttled_periods: Option<u64>,
        cgroup_throttled_ns: Option<u64>,
        /// Null when there is no quota.
        cgroup_quota_cores: Option<f64>,
    }
}

table! {
    /// Each core of each host.
    CoreSample in "core_samples" {
        host: Name,
        core: u32,
        start_ns: i64,
        end_ns: i64,
        busy_ns: u64,
        steal_ns: u64,
    }
}

table! {
    /// Each GPU, other jobs included. Energy, activities and traffic cover the interval; the rest are levels at its end.
    GpuSample in "gpu_samples" {
        host: Name,
        gpu: u32,
        start_ns: i64,
        end_ns: i64,
        /// The share of time, from 0 to 1, in which some kernel ran.
        utilisation: Option<f64>,
        /// The share of time in which memory was read or written.
        memory_utilisation: Option<f64>,
        memory_used_bytes: Option<u64>,
        memory_total_bytes: Option<u64>,
        power_w: Option<f64>,
        energy_j: Option<f64>,
        temperature_c: Option<u64>,
        sm_clock_mhz: Option<u64>,
        memory_clock_mhz: Option<u64>,
        /// NVML's mask: 1 idle, 2 application clocks, 4 power cap, 8 hardware slowdown, 16 sync boost, 32 software
        /// thermal, 64 hardware thermal, 128 power brake, 256 display.
        throttle_reasons: Option<u64>,
        /// What the driver keeps for itself. It is neither used nor free.
        memory_reserved_bytes: Option<u64>,
        /// True once the driver no longer reaches the GPU.
        lost: Option<bool>,
        /// The share of the multiprocessors' time in which they had work. This and the next six need Hopper or later.
        sm_activity: Option<f64>,
        /// Resident warps, as a share of the most that fit.
        sm_occupancy: Option<f64>,
        /// The share of time in which that kind of unit was at work; likewise the next three.
        tensor_activity: Option<f64>,
        fp64_activity: Option<f64>,
        fp32_activity: Option<f64>,
        fp16_activity: Option<f64>,
        /// The share of the memory's bandwidth in use.
        dram_activity: Option<f64>,
        /// Sent by the GPU. Before Hopper, PCIe is read over 20 ms at every eighth sample, and the other links not at all.
        pcie_sent_bytes_per_s: Option<u64>,
        pcie_received_bytes_per_s: Option<u64>,
        nvlink_sent_bytes_per_s: Option<u64>,
        nvlink_received_bytes_per_s: Option<u64>,
        /// Over the link to a Grace CPU.
        c2c_sent_bytes_per_s: Option<u64>,
        c2c_received_bytes_per_s: Option<u64>,
    }
}

table! {
    /// Who holds each GPU, at every eighth sample.
    GpuProcess in "gpu_processes" {
        host: Name,
        gpu: u32,
        at_ns: i64,
        /// As the driver sees it, which inside a container may not be the pid that the process sees. 0 in a trace.
        pid: u32,
        /// The recorded process with that pid, or that it descends from.
        process: Option<u32>,
        memory_bytes: Option<u64>,
        /// Whether it is another job's. Null if that cannot be told.
        outside_job: Option<bool>,
    }
}
