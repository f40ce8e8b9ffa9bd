//! Tells how long a process was paused from outside, by how late the thread that samples it wakes.

/// A busy machine wakes a thread late too, but not by this much.
const MIN_DELAY_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Suspension {
    total_ns: u64,
}

impl Suspension {
    /// For a sleep that began at `slept_ns`.
    pub fn note_wake_up(&mut self, slept_ns: u64, due_ns: u64, woke_ns: u64) {
        let delay_ns = woke_ns.saturating_sub(due_ns.max(slept_ns));
        if delay_ns >= MIN_DELAY_NS {
            self.total_ns += delay_ns;
        }
    }

    /// Since the last call.
    pub fn take_us(&mut self) -> u64 {
        std::mem::take(&mut self.total_ns) / 1000
    }
}
