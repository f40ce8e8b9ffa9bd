//! The steps that the program marks, by calls or by NVTX's ranges.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::threads::lock;

use super::sync_points::{SyncPoint, SyncPoints};

/// A step runs from one mark, or from the return of `MPI_Init`, to the next mark.
pub struct Steps {
    latest: Mutex<SyncPoint>,
    kept: SyncPoints,
    /// The name whose NVTX ranges end a step, or one of the two values below.
    marker: AtomicU32,
}

const NO_MARKER_YET: u32 = u32::MAX;
const MARKED_BY_CALLS: u32 = u32::MAX - 1;

impl Default for Steps {
    fn default() -> Self {
        let latest = Mutex::new(SyncPoint { communicator: 0, function: 0, sequence: 0, start: 0, end: 0 });
        Self { latest, kept: SyncPoints::new(1024), marker: NO_MARKER_YET.into() }
    }
}

impl Steps {
    pub fn begin_at(&self, tick: u64) {
        lock(&self.latest).end = tick;
    }

    /// Ends a step by a call. From then on no range does.
    pub fn mark_by_call(&self) {
        self.marker.store(MARKED_BY_CALLS, Relaxed);
        self.mark();
    }

    /// Has the ranges of this name end steps, unless something else does already.
    pub fn propose_range(&self, name: u16) {
        let _ = self.marker.compare_exchange(NO_MARKER_YET, name.into(), Relaxed, Relaxed);
    }

    pub fn on_range_end(&self, name: u16) {
        if self.marker.load(Relaxed) == u32::from(name) {
            self.mark();
        }
    }

    fn mark(&self) {
        let mut latest = lock(&self.latest);
        *latest = SyncPoint { sequence: latest.sequence + 1, start: latest.end, end: ticks(), ..*latest };
        self.kept.offer(*latest);
    }

    /// Steps after number `written`. The latest is always among them, which makes the count exact.
    pub fn take(&self, quota: usize, written: u64) -> Vec<SyncPoint> {
        let mut steps = self.kept.take(quota);
        steps.push(*lock(&self.latest));
        steps.dedup();
        steps.retain(|step| step.sequence > written);
        steps
    }
}
