//! What `include/perfmpi.h` and the Python package call when the library is there.

use std::ffi::{CStr, c_char};

use perfmpi_recorder::{MainThread, Thread};

use crate::errno::preserve_errno;
use crate::functions;

/// For steps, phases and collectives. A thread that starts the recording with one of these drives the program.
pub fn annotate<T>(action: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    start_and_act(MainThread::Caller, action)
}

/// For regions and values, which a thread that only fetches or logs may well be the first to have.
pub fn annotate_any_thread<T>(action: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    start_and_act(MainThread::OfProcess, action)
}

fn start_and_act<T>(main: MainThread, action: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    preserve_errno(|| {
        perfmpi_recorder::start_without_mpi(&functions::ALL, main);
        Thread::enter().as_mut().map(action)
    })?
}

/// # Safety
/// `name` is null or a C string.
pub unsafe fn bytes<'a>(name: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfmpi_record_region_begin(name: *const c_char) {
    // SAFETY: the header asks for a C string.
    annotate_any_thread(|thread| thread.begin_region(unsafe { bytes(name) }));
}

#[unsafe(no_mangle)]
extern "C" fn perfmpi_record_region_end() {
    annotate_any_thread(Thread::end_region);
}

#[unsafe(no_mangle)]
extern "C" fn perfmpi_record_step() {
    annotate(Thread::mark_step);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfmpi_record_value(name: *const c_char, value: f64) {
    // SAFETY: the header asks for a C string.
    let name = unsafe { bytes(name) };
    annotate_any_thread(|thread| perfmpi_arch::with_default_floats(|| thread.note_value(name, value)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfmpi_record_region_end_named(name: *const c_char) {
    // SAFETY: the Python package passes a C string.
    annotate_any_thread(|thread| thread.end_named_region(unsafe { bytes(name) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn perfmpi_record_attach(task: *const c_char) -> bool {
    // SAFETY: the Python package passes a C string.
    let task = unsafe { bytes(task) };
    preserve_errno(|| perfmpi_recorder::start_in_notebook(&functions::ALL, task)).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn perfmpi_record_flush() {
    preserve_errno(|| perfmpi_recorder::recorder().map(perfmpi_recorder::Recorder::flush));
}

#[unsafe(no_mangle)]
extern "C" fn perfmpi_record_is_on() -> bool {
    annotate_any_thread(|_| ()).is_some()
}
