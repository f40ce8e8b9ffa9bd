//! Finds where a process made calls that its detail does not hold.

use perfmpi_dataset::tables::Gap;
use rustc_hash::FxHashMap;

use crate::counters::CounterSummary;
use crate::job::Process;

#[derive(Default)]
pub struct Coverage {
    /// By thread: the next index, and the end of the last event.
    threads: FxHashMap<u32, (u64, i64)>,
    calls: u64,
    pub has_gaps: bool,
}

impl Coverage {
    /// Notes an event that stands for `calls` calls. Returns the gap before it, if its index shows one.
    #[inline]
    pub fn see(
        &mut self,
        process: &Process,
        thread: u32,
        index: u64,
        (start_ns, end_ns): (i64, i64),
        calls: u64,
    ) -> Option<Gap> {
        let last = self.threads.entry(thread).or_insert_with(|| (0, process.start_ns().unwrap_or(0)));
        let (expected, last_end_ns) = std::mem::replace(last, (index.wrapping_add(1), end_ns));
        self.calls += calls;
        self.has_gaps |= index != expected;
        (index != expected).then(|| Gap { process: process.id, start_ns: last_end_ns.min(start_ns), end_ns: start_ns })
    }

    /// The gap after the last event: calls that only the counters know of, or one that never returned.
    pub fn last_gap(&self, process: &Process, counters: &CounterSummary) -> Option<Gap> {
        let kept_until = self.threads.values().map(|&(_, end_ns)| end_ns).min().or(process.start_ns());
        let uncounted = kept_until.filter(|_| counters.calls > self.calls);
        let start_ns = uncounted.into_iter().chain(counters.unfinished_since_ns).min()?;
        (start_ns < process.end_ns()).then_some(Gap { process: process.id, start_ns, end_ns: process.end_ns() })
    }
}
