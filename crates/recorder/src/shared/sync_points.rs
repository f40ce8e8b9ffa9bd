//! Keeps the times of every 2^k-th collective or step, with k following their rate.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crossbeam_queue::ArrayQueue;

const MAX_SHIFT: u32 = 40;

/// After this many collections with little to collect, twice as many points are kept.
const QUIET_COLLECTIONS: u32 = 4;

/// Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SyncPoint {
    pub communicator: u32,
    pub function: u16,
    pub sequence: u64,
    pub start: u64,
    pub end: u64,
}

pub struct SyncPoints {
    queue: ArrayQueue<SyncPoint>,
    shift: AtomicU32,
    quiet: AtomicU32,
}

impl SyncPoints {
    pub fn new(capacity: usize) -> Self {
        Self { queue: ArrayQueue::new(capacity), shift: AtomicU32::new(0), quiet: AtomicU32::new(0) }
    }

    #[inline]
    pub fn offer(&self, point: SyncPoint) {
        let shift = self.shift.load(Relaxed);
        if point.sequence.trailing_zeros() >= shift && self.queue.push(point).is_ok() {
            // Thinning as the queue fills spreads its points over the whole interval.
            let held = self.queue.len();
            let capacity = self.queue.capacity();
            if held >= capacity / 2 && held.is_multiple_of(capacity / 32) {
                self.shift.store((shift + 1).min(MAX_SHIFT), Relaxed);
            }
        }
    }

    /// At most `quota` points: those whose numbers are multiples of the highest powers of two.
    pub fn take(&self, quota: usize) -> Vec<SyncPoint> {
        let mut points: Vec<SyncPoint> = (0..self.queue.len()).filter_map(|_| self.queue.pop()).collect();
        let mut shift = self.shift.load(Relaxed);
        let quiet = if points.len() * 2 < quota { self.quiet.load(Relaxed) + 1 } else { 0 };
        self.quiet.store(quiet, Relaxed);
        if quiet >= QUIET_COLLECTIONS {
            shift = shift.saturating_sub(1);
        }
        let mut needed = 0;
        while points.len() > quota {
            needed += 1;
            points.retain(|point| point.sequence.trailing_zeros() >= needed);
        }
        self.shift.store(shift.max(needed).min(MAX_SHIFT), Relaxed);
        points
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(sync_points: &SyncPoints, sequences: std::ops::Range<u64>) -> Vec<u64> {
        for sequence in sequences {
            sync_points.offer(SyncPoint { communicator: 1, function: 0, sequence, start: 0, end: 0 });
        }
        sync_points.take(4).iter().map(|point| point.sequence).collect()
    }

    #[test]
    fn the_stride_rises_with_the_rate_and_falls_again() {
        let sync_points = SyncPoints::new(256);
        assert_eq!(interval(&sync_points, 1..4), [1, 2, 3]);
        assert_eq!(interval(&sync_points, 4..100), [32, 64, 96]);
        assert_eq!(interval(&sync_points, 100..200), [128, 160, 192]);
        let slow: Vec<u64> = (200..230).flat_map(|next| interval(&sync_points, next..next + 1)).collect();
        assert!(slow.ends_with(&[227, 228, 229]));
    }
}
