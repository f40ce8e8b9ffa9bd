//! Follows the program's error handlers, which run inside an MPI call.
//!
//! A handler shows that the call has failed, even where MPI then returns success. It may also leave by `longjmp`, so that
//! the call never returns. The thread's next call must then tell that it is no call from inside the handler.

use std::ffi::c_int;

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::clock::ticks;

use super::state::{Interrupted, ThreadState, held};
use super::thread::{StartedCall, Thread};

/// So large that any deeper call of the program's writes to some of it, once the handler's frames are gone.
type Canary = [u8; 4096];
const INTACT: Canary = [0xA5; 4096];

/// Resumes the interrupted call when its handler returns or throws.
struct Resume {
    state: &'static ThreadState,
    code: c_int,
}

impl Drop for Resume {
    fn drop(&mut self) {
        self.state.raised.set(self.code);
        match self.state.interrupted.take() {
            Some(interrupted) => self.state.counters.open_call.set(&interrupted.call),
            // A call on another stack took the thread over meanwhile, and the handles are no longer this call's.
            // SAFETY: only this thread uses the cell, and it holds no reference into it while MPI runs.
            None => unsafe { (*self.state.local.get()).scratch.handles.clear() },
        }
    }
}

impl Thread {
    /// Runs a handler that MPI has called for the error `code`.
    #[inline(never)]
    pub fn run_error_handler(code: c_int, handler: impl FnOnce()) {
        let state = held().filter(|state| state.inside_call.get() && state.interrupted.get().is_none());
        let Some((state, call)) = state.and_then(|state| Some((state, state.counters.open_call.get()?))) else {
            return handler();
        };
        let mut canary = INTACT;
        let address = std::hint::black_box(&raw mut canary) as usize;
        state.counters.open_call.clear();
        state.interrupted.set(Some(Interrupted { call, at: ticks(), canary: address }));
        let _resume = Resume { state, code };
        handler();
        std::hint::black_box(&canary);
    }

    /// The error that a handler was called for during the call that has just returned, if any.
    #[inline(always)]
    pub fn take_raised_error(&self) -> Option<c_int> {
        (self.state.raised.get() != 0).then(|| self.state.raised.take())
    }

    /// Takes over from a call whose handler has left by `longjmp`, and counts that call as failed.
    #[cold]
    pub(super) fn after_longjmp(state: &'static ThreadState) -> Option<Thread> {
        let Interrupted { call, at, .. } = state.interrupted.get().filter(|call| is_abandoned(call.canary))?;
        state.interrupted.set(None);
        state.inside_call.set(false);
        let mut thread = Self::with(state)?;
        thread.finish(StartedCall(call), at, None).commit(true);
        Some(thread)
    }
}

fn is_abandoned(canary: usize) -> bool {
    let here = 0_u8;
    // Stacks grow downwards, so all that the handler calls lies below the canary.
    std::hint::black_box(&raw const here) as usize > canary || is_overwritten(canary)
}

/// Reads through the kernel, since a stack that was left may have been freed.
#[inline(never)]
fn is_overwritten(canary: usize) -> bool {
    let mut found = [0; size_of::<Canary>()];
    let read = Memory::open().and_then(|memory| memory.read_into(canary as u64, &mut found));
    read.is_some() && found != INTACT
}
