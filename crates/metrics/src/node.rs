//! The metrics of a host as a whole, other jobs included.

/// Hands the list to the macro `$consumer`, after its own arguments.
#[macro_export]
macro_rules! node_metrics {
    ($consumer:ident! { $($arguments:tt)* }) => { $consumer! { $($arguments)* metrics [
        /// Summed over the cores, like the next four.
        change cpu_user_ms: Milliseconds => cpu_user_ns {
            meaning: "CPU time in programs' own code.",
        }
        change cpu_system_ms: Milliseconds => cpu_system_ns {
            meaning: "CPU time in the kernel.",
        }
        change cpu_idle_ms: Milliseconds => cpu_idle_ns {
            meaning: "Time in which a core was idle.",
        }
        change cpu_iowait_ms: Milliseconds => cpu_iowait_ns {
            meaning: "Time in which a core was idle while I/O was pending.",
        }
        change cpu_steal_ms: Milliseconds => cpu_steal_ns {
            meaning: "Time that the hypervisor gave to others.",
        }
        level runnable_threads: Count => runnable_threads {
            meaning: "Threads that are running or waiting for a core.",
        }
        level memory_total_kib: Kibibytes => memory_total_bytes {
            meaning: "The host's memory.",
        }
        level memory_available_kib: Kibibytes => memory_available_bytes {
            meaning: "Memory that is free, or in caches that can be dropped.",
        }
        level swap_total_kib: Kibibytes => swap_total_bytes {
            meaning: "The host's swap space.",
        }
        level swap_used_kib: Kibibytes => swap_used_bytes {
            meaning: "Swap space in use.",
        }
        change swapped_in_pages: Count => swapped_in_pages {
            meaning: "Pages read from swap.",
        }
        change swapped_out_pages: Count => swapped_out_pages {
            meaning: "Pages written to swap.",
        }
        change cpu_pressure_us: Microseconds => cpu_pressure_ns {
            meaning: "Time in which some task was stalled for lack of a core.",
        }
        change memory_pressure_us: Microseconds => memory_pressure_ns {
            meaning: "Time in which some task was stalled for lack of memory.",
        }
        change io_pressure_us: Microseconds => io_pressure_ns {
            meaning: "Time in which some task was stalled on I/O.",
        }
        /// RDMA traffic bypasses this counter and the next.
        change network_received_bytes: Bytes => network_received_bytes {
            meaning: "Received over all interfaces but the loopback.",
        }
        change network_sent_bytes: Bytes => network_sent_bytes {
            meaning: "Sent over all interfaces but the loopback.",
        }
        /// Of the sampling rank's cgroup, or the ancestor with the tightest quota; likewise the next three.
        change cgroup_periods: Count => cgroup_periods {
            meaning: "Periods of the CPU quota that have passed.",
        }
        change cgroup_throttled_periods: Count => cgroup_throttled_periods {
            meaning: "Periods in which the quota ran out.",
        }
        change cgroup_throttled_us: Microseconds => cgroup_throttled_ns {
            meaning: "Time for which the cgroup was throttled.",
        }
        /// Null when there is none.
        level cgroup_quota_millicores: Millicores => cgroup_quota_cores {
            meaning: "The cgroup's quota.",
        }
        level shared_memory_kib: Kibibytes => shared_memory_bytes {
            meaning: "Memory in shared segments and in `tmpfs`.",
        }
    ] } };
}
