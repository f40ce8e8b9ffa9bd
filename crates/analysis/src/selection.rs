//! The part of a run that the user asks about.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::axis::Span;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// 0 is the job's first `MPI_COMM_WORLD`.
    pub world: u32,
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    pub ranks: Option<Vec<RangeInclusive<u32>>>,
    /// Within those times, it narrows the GPUs' efficiency further.
    pub range: Option<NamedRange>,
}

impl Selection {
    pub fn has_times(&self) -> bool {
        self.from_ns.or(self.to_ns).is_some()
    }
}

/// The times at which a region or NVTX range was open.
#[derive(Clone, Debug)]
pub struct NamedRange {
    pub name: String,
    /// When it was open on any of the ranks. They are in order, and apart.
    pub spans: Arc<[Span]>,
    /// When each began, on the rank that has the most.
    pub starts: Arc<[i64]>,
}
