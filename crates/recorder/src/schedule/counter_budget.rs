//! The budget of all that is not detail. Past it, counters and samples are read less often. Counters cannot be left
//! out, so what they take even then is borrowed from detail.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const CREDIT: u64 = 1_800_000;
const NS_PER_BYTE: u64 = 86_400_000_000_000 / 16_000_000;

/// How far behind reading less often may fall before detail has to pay.
const OVERDRAFT_MARGIN: u64 = 100_000;

/// Shared by the collector and the node's samplers.
#[derive(Default)]
pub struct CounterBudget {
    spent: AtomicU64,
}

impl CounterBudget {
    pub fn charge(&self, bytes: usize) {
        self.spent.fetch_add(bytes as u64, Relaxed);
    }

    fn overdraft(&self, age_ns: u64) -> u64 {
        self.spent.load(Relaxed).saturating_sub(CREDIT + age_ns / NS_PER_BYTE)
    }

    pub fn is_overdrawn(&self, age_ns: u64) -> bool {
        self.overdraft(age_ns) > 0
    }

    /// `lend` is asked for some bytes, and gives no more than that.
    pub(crate) fn borrow(&self, age_ns: u64, lend: impl FnOnce(u64) -> u64) {
        self.spent.fetch_sub(lend(self.overdraft(age_ns).saturating_sub(OVERDRAFT_MARGIN)), Relaxed);
    }
}
