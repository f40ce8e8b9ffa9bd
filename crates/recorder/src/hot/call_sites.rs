//! Samples a few calls of each function, to find the line of the program that makes them.
//!
//! A function's first call is sampled. After that the collector chooses at random, so that a cheap call is as likely to
//! be chosen as an expensive one.

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::threads::lock;
use perfmpi_stacks::python::OwnInterpreter;

use super::call_site_sample::{CallSiteSample, Caller};
use super::thread::Thread;

/// Enough to get out of a framework's hooks.
const MAX_FRAMES: usize = 32;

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
    pub fn is_call_site_due(&self, function: u16) -> bool {
        let counters = self.state.counters.function(function);
        counters.countdown.is_due(counters.calls.total())
    }

    pub fn sample_call_site(&mut self, caller: Caller) {
        let state = self.state;
        let counters = self.state.counters.function(caller.function);
        counters.countdown.stop();
        if !self.recorder.settings.stacks {
            return;
        }
        let made = counters.calls.total() + 1;
        let python = self.recorder.python.as_ref().zip(state.find_python_thread());
        let read_stack =
            |(own, thread): (&OwnInterpreter, u64)| own.interpreter.reader(&Memory::open()?).stack(thread, MAX_FRAMES);
        let sample = CallSiteSample {
            caller,
            at: ticks(),
            probe: probe().min(probe()),
            previous_site: state.counters.open_call.last_site(),
            calls: counters.countdown.note_sample(made),
            stack: python.and_then(read_stack).unwrap_or_default(),
        };
        lock(&state.call_site_samples).push(sample);
    }
}
