//! Keeps the times of every 2^k-th collective or step, with k following their rate.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crossbeam_queue::ArrayQueue;

const LARGEST_SHIFT: u32 = 40;

/// After this many collections with little to collect, twice as many marks are kept.
const QUIET_COLLECTIONS: u32 = 4;

/// Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub communicator: u32,
    pub function: u16,
    pub sequence: u64,
    pub start: u64,
    pub end: u64,
}

pub struct Landmarks {
    queue: ArrayQueue<Mark>,
    shift: AtomicU32,
    quiet: AtomicU32,
}

impl Landmarks {
    pub fn new(capacity: usize) -> Self {
        Self { queue: ArrayQueue::new(capacity), shift: AtomicU32::new(0), quiet: AtomicU32::new(0) }
    }

    #[inline]
    pub fn offer(&self, mark: Mark) {
        let shift = self.shift.load(Relaxed);
        if mark.sequence.trailing_zeros() >= shift && self.queue.push(mark).is_ok() {
            // Thinning as the queue fills spreads its marks over the whole interval.
            let (held, capacity) = (self.queue.len(), self.queue.capacity());
            if held >= capacity / 2 && held.is_multiple_of(capacity / 32) {
                self.shift.store((shift + 1).min(LARGEST_SHIFT), Relaxed);
            }
        }
    }

    /// At most `quota` marks: those whose numbers are multiples of the highest powers of two.
    pub fn take(&self, quota: usize) -> Vec<Mark> {
        let mut marks: Vec<Mark> = (0..self.queue.len()).filter_map(|_| self.queue.pop()).collect();
        let mut shift = self.shift.load(Relaxed);
        let quiet = if marks.len() * 2 < quota { self.quiet.load(Relaxed) + 1 } else { 0 };
        self.quiet.store(quiet, Relaxed);
        if quiet >= QUIET_COLLECTIONS {
            shift = shift.saturating_sub(1);
        }
        let mut needed = 0;
        while marks.len() > quota {
            needed += 1;
            marks.retain(|mark| mark.sequence.trailing_zeros() >= needed);
        }
        self.shift.store(shift.max(needed).min(LARGEST_SHIFT), Relaxed);
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval(landmarks: &Landmarks, sequences: std::ops::Range<u64>) -> Vec<u64> {
        for sequence in sequences {
            landmarks.offer(Mark { communicator: 1, function: 0, sequence, start: 0, end: 0 });
        }
        landmarks.take(4).iter().map(|mark| mark.sequence).collect()
    }

    #[test]
    fn the_stride_rises_with_the_rate_and_falls_again() {
        let landmarks = Landmarks::new(256);
        assert_eq!(interval(&landmarks, 1..4), [1, 2, 3]);
        assert_eq!(interval(&landmarks, 4..100), [32, 64, 96]);
        assert_eq!(interval(&landmarks, 100..200), [128, 160, 192]);
        let slow: Vec<u64> = (200..230).flat_map(|next| interval(&landmarks, next..next + 1)).collect();
        assert!(slow.ends_with(&[227, 228, 229]));
    }
}
