//! The tables of a notebook's run.

use perfmpi_format::readings::LevelUsage;
use perfmpi_metrics::notebook_metrics;

use crate::Name;
use crate::sample_table::sample_table;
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

notebook_metrics!(sample_table! {
    /// What was used around a notebook's kernel. No row reaches across the start or the end of a cell.
    LevelSample in "level_samples" from LevelUsage,
    {
        /// The kernel.
        process: u32,
        /// `process` (the kernel with its descendants), `user`, `node`, or `slurm` (the job's processes on the node).
        level: Name,
        /// Null between cells.
        cell: Option<u32>,
        start_ns: i64,
        end_ns: i64,
    }
});
