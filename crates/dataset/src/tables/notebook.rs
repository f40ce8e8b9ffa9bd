//! The tables of a notebook's run.

use crate::Name;
use crate::table::table;

table! {
    /// The cells that a notebook's kernel ran.
    NotebookCell in "cells" {
        process: u32,
        /// As in `In [5]`.
        cell: u32,
        start_ns: i64,
        end_ns: i64,
        /// `finished`, `failed` or `interrupted`. Null if the recording ends inside it.
        outcome: Option<Name>,
        /// Its first 16,000 characters, with [secrets masked](dataset.md#secrets).
        code: Name,
    }
}

table! {
    /// What was used around a notebook's kernel. No row reaches across the start or the end of a cell.
    LevelSample in "level_samples" {
        /// The kernel.
        process: u32,
        /// `process` (the kernel with its descendants), `user`, `node`, or `slurm` (the job's processes on the node).
        level: Name,
        /// Null between cells.
        cell: Option<u32>,
        start_ns: i64,
        end_ns: i64,
        cpu_ns: Option<u64>,
        /// How many the level may use, by affinity, quota or allocation.
        cores: Option<f64>,
        /// Resident at the end of the interval. Shared pages count for each process, up to what the node uses. For the node, all that is not available.
        memory_bytes: Option<u64>,
        /// Where the kernel reached a new peak during the interval: the same with that peak.
        peak_memory_bytes: Option<u64>,
        memory_limit_bytes: Option<u64>,
        /// As in `process_samples`. This and the next three are not known for the node.
        read_bytes: Option<u64>,
        written_bytes: Option<u64>,
        read_calls: Option<u64>,
        write_calls: Option<u64>,
        disk_read_bytes: Option<u64>,
        disk_written_bytes: Option<u64>,
        processes: Option<u64>,
        /// The GPUs on which the level has a process. This and the rest are from the GPUs' latest sample.
        gpus_held: Option<u64>,
        /// The mean of those GPUs, or for the node of all; likewise the next.
        gpu_utilisation: Option<f64>,
        gpu_memory_utilisation: Option<f64>,
        gpu_memory_bytes: Option<u64>,
        gpu_memory_limit_bytes: Option<u64>,
        /// Of the least busy GPU that is held, like the next.
        idlest_gpu_utilisation: Option<f64>,
        idlest_gpu_memory_bytes: Option<u64>,
    }
}
