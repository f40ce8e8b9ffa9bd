//! The metrics of one level around a notebook's kernel: its processes, its user, its node or its Slurm job.

/// Hands the list to the macro `$consumer`, after its own arguments.
#[macro_export]
macro_rules! notebook_metrics {
    ($consumer:ident! { $($arguments:tt)* }) => { $consumer! { $($arguments)* metrics [
        change cpu_us: Microseconds => cpu_ns {
            meaning: "CPU time.",
        }
        level millicores: Millicores => cores {
            meaning: "How many cores the level may use, by affinity, quota or allocation.",
        }
        /// Shared pages count for each process, up to what the node uses. For the node, all that is not available.
        level memory_kib: Kibibytes => memory_bytes {
            meaning: "Memory resident at the end of the interval.",
        }
        level peak_memory_kib: Kibibytes => peak_memory_bytes {
            meaning: "Where the kernel reached a new peak during the interval: the same with that peak.",
        }
        level memory_limit_kib: Kibibytes => memory_limit_bytes {
            meaning: "How much memory the level may use.",
        }
        /// This and the next three are not known for the node.
        change read_bytes: Bytes => read_bytes {
            meaning: "Read from files, pipes and sockets.",
        }
        change written_bytes: Bytes => written_bytes {
            meaning: "Written to files, pipes and sockets.",
        }
        change read_calls: Count => read_calls {
            meaning: "Calls of `read` and its relatives.",
        }
        change write_calls: Count => write_calls {
            meaning: "Calls of `write` and its relatives.",
        }
        change disk_read_bytes: Bytes => disk_read_bytes {
            meaning: "Read from a block device.",
        }
        change disk_written_bytes: Bytes => disk_written_bytes {
            meaning: "Written to a block device.",
        }
        level processes: Count => processes {
            meaning: "How many processes the level has.",
        }
        /// This and the rest are from the GPUs' latest sample.
        level gpus_held: Count => gpus_held {
            meaning: "The GPUs on which the level has a process.",
        }
        /// The mean of those GPUs, or for the node of all; likewise the next.
        level gpu_permille: Permille => gpu_utilisation {
            meaning: "The share of time in which some kernel ran.",
        }
        level gpu_bandwidth_permille: Permille => gpu_memory_utilisation {
            meaning: "The share of time in which GPU memory was read or written.",
        }
        level gpu_memory_bytes: Bytes => gpu_memory_bytes {
            meaning: "GPU memory in use.",
        }
        level gpu_memory_limit_bytes: Bytes => gpu_memory_limit_bytes {
            meaning: "How much GPU memory there is to use.",
        }
        level idlest_gpu_permille: Permille => idlest_gpu_utilisation {
            meaning: "The utilisation of the least busy GPU that is held.",
        }
        level idlest_gpu_bytes: Bytes => idlest_gpu_memory_bytes {
            meaning: "The memory in use on that GPU.",
        }
    ] } };
}
