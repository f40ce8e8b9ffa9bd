//! The counters of one communicator's collectives. MPI lets only one thread at a time call those.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;
use perfmpi_format::records::{CollectiveCount, log_class};
use perfmpi_lockfree::{Count, Minimum};

const DURATION_CLASSES: usize = 32;

/// Microseconds per tick, times 2^32. The collector keeps it up to date.
static MICROSECONDS_PER_TICK: AtomicU64 = AtomicU64::new((1 << 32) / 2000);

pub fn set_tick_length(ns_per_2_32_ticks: u64) {
    MICROSECONDS_PER_TICK.store(ns_per_2_32_ticks / 1000, Relaxed);
}

#[derive(Default)]
pub struct Collectives {
    last_sequence: AtomicU64,
    /// A list, since a communicator sees few of the many collective functions.
    first: OnceBox<PerFunction>,
}

#[derive(Default)]
struct PerFunction {
    function: u16,
    last_sequence: AtomicU64,
    ticks: Count,
    shortest: Minimum,
    durations: [Count; DURATION_CLASSES],
    next: OnceBox<PerFunction>,
}

impl Collectives {
    /// Sequence numbers start at 1, and run over all collective functions.
    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.last_sequence.load(Relaxed) + 1
    }

    #[inline]
    pub fn count(&self, function: u16, sequence: u64, ticks: u64) {
        let fresh = || Box::new(PerFunction { function, ..PerFunction::default() });
        let mut counters = self.first.get_or_init(fresh);
        while counters.function != function {
            counters = counters.next.get_or_init(fresh);
        }
        let microseconds = (u128::from(ticks) * u128::from(MICROSECONDS_PER_TICK.load(Relaxed))) >> 32;
        self.last_sequence.store(sequence, Relaxed);
        counters.last_sequence.store(sequence, Relaxed);
        counters.ticks.add(ticks);
        counters.shortest.offer(ticks);
        counters.durations[usize::from(log_class(microseconds as u64)).min(DURATION_CLASSES - 1)].add(1);
    }

    /// What has been counted since the last time. The times are still in ticks.
    pub fn take(&self, communicator: u32) -> impl Iterator<Item = CollectiveCount> {
        std::iter::successors(self.first.get(), |counters| counters.next.get()).filter_map(move |counters| {
            let durations: Vec<(u8, u64)> = (0..)
                .zip(&counters.durations)
                .map(|(class, calls)| (class, calls.take()))
                .filter(|bin| bin.1 > 0)
                .collect();
            (!durations.is_empty()).then(|| CollectiveCount {
                communicator,
                function: counters.function,
                last_sequence: counters.last_sequence.load(Relaxed),
                time_ns: counters.ticks.take(),
                shortest_ns: counters.shortest.take(),
                durations,
            })
        })
    }

    /// Makes the counters fit for another communicator, once they have been taken.
    pub fn reset(&self) {
        self.last_sequence.store(0, Relaxed);
    }
}
