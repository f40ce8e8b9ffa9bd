//! Looks past the binding for a few calls of each function, to find the line of the program that makes them.
//!
//! A function's first call is looked at. After that the collector draws lots, so that a cheap call is as likely to be
//! chosen as a dear one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::threads::lock;
use perfmpi_sampler::python::Stack;

use super::thread::Thread;

/// Enough to get out of a framework's hooks.
const MOST_FRAMES: usize = 32;

/// A lot is drawn among at least so many calls, so that it is not always the first of a long step.
const FEWEST_CANDIDATES: u64 = 8;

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

pub struct Look {
    pub caller: Caller,
    pub at: u64,
    pub previous_site: u64,
    /// How many calls of the function it stands for.
    pub calls: u64,
    pub stack: Stack,
    /// The ticks that [`probe`] took.
    pub probe: u64,
}

/// For one thread and function, in numbers of calls.
#[derive(Default)]
pub struct Lot {
    next: AtomicU64,
    last: AtomicU64,
}

impl Lot {
    /// Chooses one of the next `expected` calls, after the `total` that have been made.
    pub fn draw(&self, total: u64, expected: u64, random: u64) {
        if self.next.load(Relaxed).saturating_sub(total) > FEWEST_CANDIDATES {
            self.next.store(total + random % expected.max(FEWEST_CANDIDATES), Relaxed);
        }
    }
}

/// Times about a microsecond of instructions that do nothing. They go as fast as the core can take them in, which falls
/// with its clock and while another hyperthread runs on it. That tells a slower processor from more work.
#[inline(never)]
fn probe() -> u64 {
    let start = ticks();
    for _ in 0..256 {
        // SAFETY: they touch nothing.
        unsafe { std::arch::asm!(".rept 64", "nop", ".endr", options(nomem, nostack, preserves_flags)) };
    }
    ticks().saturating_sub(start)
}

impl Thread {
    #[inline(always)]
    pub fn is_look_due(&self, function: u16) -> bool {
        let counters = self.state.counters.function(function);
        counters.calls.total() >= counters.lot.next.load(Relaxed)
    }

    pub fn look(&mut self, caller: Caller) {
        let (state, counters) = (self.state, self.state.counters.function(caller.function));
        counters.lot.next.store(u64::MAX, Relaxed);
        if !self.recorder.settings.stacks {
            return;
        }
        let made = counters.calls.total() + 1;
        let python = self.recorder.python.as_ref().zip(state.find_python_thread());
        let look = Look {
            caller,
            at: ticks(),
            probe: probe().min(probe()),
            previous_site: state.counters.open_call.last_site(),
            calls: made - counters.lot.last.swap(made, Relaxed),
            stack: python.and_then(|(python, thread)| python.reader()?.stack(thread, MOST_FRAMES)).unwrap_or_default(),
        };
        lock(&state.looks).push(look);
    }
}
