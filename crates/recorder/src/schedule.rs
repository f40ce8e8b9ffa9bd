//! When samples are due. They fall on multiples of the period on the wall clock, so all ranks sample together.

use std::time::Duration;

use crate::clock;

/// The first minute is sampled faster, so that a short run has a timeline.
pub const EARLY_NS: u64 = 60_000_000_000;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub start_ns: u64,
    pub interval: Option<Duration>,
}

impl Schedule {
    pub fn age_ns(&self, now_ns: u64) -> u64 {
        now_ns.saturating_sub(self.start_ns)
    }

    pub fn period_ns(&self, now_ns: u64) -> u64 {
        let automatic = if self.age_ns(now_ns) < EARLY_NS { 250_000_000 } else { 1_000_000_000 };
        self.interval.map_or(automatic, |interval| interval.as_nanos() as u64)
    }
}

/// Nanoseconds to the next multiple of `period_ns` on the wall clock.
pub fn until_multiple(period_ns: u64) -> u64 {
    period_ns - clock::unix_ns() % period_ns
}

/// The same, but past a multiple that is so near that the interval up to it would be a sliver.
pub fn until_next(period_ns: u64) -> u64 {
    let remaining = until_multiple(period_ns);
    if remaining < period_ns / 8 { remaining + period_ns } else { remaining }
}
