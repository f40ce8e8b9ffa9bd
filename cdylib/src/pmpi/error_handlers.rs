//! Puts a function of ours around each of the program's error handlers, so that the recorder knows when one runs.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel, Ordering::Acquire};

use perfmpi_recorder::Thread;

/// The handle's address, the code's, and whatever an MPI adds: Open MPI passes two more.
type Handler = unsafe extern "C-unwind" fn(usize, *mut c_int, ...);
type Trampoline = unsafe extern "C-unwind" fn(usize, *mut c_int, usize, usize, usize, usize);

macro_rules! trampolines {
    ($($slot:literal)*) => { [$(trampoline::<$slot>),*] };
}

/// A handler gets no argument of ours, so each needs a function to itself. Further ones are left as they are.
static TRAMPOLINES: [Trampoline; 16] = trampolines!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
static HANDLERS: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; 16];

/// The function to give MPI in place of `handler`.
pub fn substitute(handler: usize) -> usize {
    // With a second tool, one call comes through here twice.
    if handler == 0 || TRAMPOLINES.iter().any(|&ours| ours as usize == handler) {
        return handler;
    }
    let claim = |slot: &AtomicUsize| {
        slot.compare_exchange(0, handler, AcqRel, Acquire).err().is_none_or(|held| held == handler)
    };
    HANDLERS.iter().position(claim).map_or(handler, |slot| TRAMPOLINES[slot] as usize)
}

unsafe extern "C-unwind" fn trampoline<const SLOT: usize>(
    handle: usize,
    code: *mut c_int,
    third: usize,
    fourth: usize,
    fifth: usize,
    sixth: usize,
) {
    // SAFETY: the slot holds the program's handler, which gets MPI's arguments. MPI passes a valid `code`.
    unsafe {
        let handler = std::mem::transmute::<usize, Handler>(HANDLERS[SLOT].load(Acquire));
        Thread::run_error_handler(*code, || handler(handle, code, third, fourth, fifth, sixth));
    }
}
