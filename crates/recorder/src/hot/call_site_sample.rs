//! A call that has been sampled for its place in the program, and the countdown to the next.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfmpi_stacks::python::Stack;

/// The next call is chosen among at least so many, so that it is not always the first of a long step.
const MIN_CANDIDATES: u64 = 8;

/// What the wrapper knows of a call that is about to be made.
#[derive(Clone, Copy)]
pub struct Caller {
    pub function: u16,
    pub site: u64,
    /// The first return address outside MPI's own bindings, if `site` lies inside one.
    pub past_binding: Option<u64>,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    pub count: Option<u64>,
}

pub struct CallSiteSample {
    pub caller: Caller,
    pub at: u64,
    pub previous_site: u64,
    /// How many calls of the function it stands for.
    pub calls: u64,
    pub stack: Stack,
    /// The ticks that the probe of the core's speed took.
    pub probe: u64,
}

/// Which call of one function a thread samples next. Calls are counted from the thread's first.
#[derive(Default)]
pub struct Countdown {
    next: AtomicU64,
    last: AtomicU64,
}

impl Countdown {
    /// Chooses one of the next `expected` calls, after the `total` that have been made.
    pub fn restart(&self, total: u64, expected: u64, random: u64) {
        if self.next.load(Relaxed).saturating_sub(total) > MIN_CANDIDATES {
            self.next.store(total + random % expected.max(MIN_CANDIDATES), Relaxed);
        }
    }

    #[inline(always)]
    pub fn is_due(&self, total: u64) -> bool {
        total >= self.next.load(Relaxed)
    }

    /// No call is sampled until the next restart.
    pub fn stop(&self) {
        self.next.store(u64::MAX, Relaxed);
    }

    /// Notes that call number `sampled` has been, and returns how many calls it stands for.
    pub fn note_sample(&self, sampled: u64) -> u64 {
        sampled - self.last.swap(sampled, Relaxed)
    }
}
