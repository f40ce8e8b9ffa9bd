//! Random numbers for choosing moments and threads.

use std::hash::{BuildHasher, RandomState};

use perfmpi_runtime::clock::now_ns;

#[derive(Default)]
pub struct Random {
    /// Hashing a count with it gives the numbers.
    state: RandomState,
    count: u64,
}

impl Random {
    pub fn number(&mut self) -> u64 {
        self.count += 1;
        self.state.hash_one(self.count)
    }

    /// From 0 to below 1.
    pub fn fraction(&mut self) -> f64 {
        (self.number() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// When the sample after the one that was due at `last_ns` is. A fixed period could fall in step with the program.
    pub fn next_moment_ns(&mut self, last_ns: u64, period_ns: u64) -> u64 {
        // Not from now, so that waiting for a native stack does not thin the samples.
        let from_ns = last_ns.max(now_ns().saturating_sub(period_ns / 2));
        from_ns + period_ns / 2 + self.number() % period_ns.max(1)
    }

    /// Whether a sample of Python also gets its native stack, which costs as much again and only adds detail.
    pub fn looks_below_python(&mut self) -> bool {
        self.number().is_multiple_of(4)
    }
}
