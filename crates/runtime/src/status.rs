//! Whether this process is recording, and how a failure ends the recording without ending the program.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static RECORDING: AtomicBool = AtomicBool::new(false);
static FAILED: AtomicBool = AtomicBool::new(false);
static OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);
static REPORTER: OnceLock<fn(&str)> = OnceLock::new();

#[inline(always)]
pub fn is_recording() -> bool {
    RECORDING.load(Relaxed)
}

/// Does nothing after a failure.
pub fn start_recording() {
    RECORDING.store(!has_failed(), Relaxed);
}

/// Returns whether it was recording, so that only one caller finishes the recording.
pub fn stop_recording() -> bool {
    RECORDING.swap(false, Relaxed)
}

pub fn has_failed() -> bool {
    FAILED.load(Relaxed) || OUT_OF_MEMORY.load(Relaxed)
}

/// Chooses how the user is told of a failure. Until then, the message goes straight to stderr.
pub fn set_failure_reporter(report: fn(&str)) {
    REPORTER.get_or_init(|| report);
}

/// Turns every wrapper into a pass-through, and says why.
pub fn fail(reason: &str) {
    RECORDING.store(false, Relaxed);
    if FAILED.swap(true, Relaxed) {
        return;
    }
    let reason = if OUT_OF_MEMORY.load(Relaxed) { "the process is out of memory" } else { reason };
    let message = format!("{reason}. The job goes on unrecorded.");
    match REPORTER.get() {
        Some(report) => report(&message),
        None => _ = writeln!(std::io::stderr(), "perfmpi: {message}"),
    }
}

/// Fails from inside the allocator, where nothing can be printed. [`report_out_of_memory`] does that later.
pub(crate) fn note_out_of_memory() {
    OUT_OF_MEMORY.store(true, Relaxed);
    RECORDING.store(false, Relaxed);
}

pub fn report_out_of_memory() {
    if OUT_OF_MEMORY.load(Relaxed) {
        fail("");
    }
}

/// The child of a fork has none of our threads, so it must neither record nor report its parent's failure.
pub fn reset_in_child() {
    RECORDING.store(false, Relaxed);
    OUT_OF_MEMORY.store(false, Relaxed);
}

/// Runs bookkeeping. If it panics, the recording stops and the job goes on.
#[inline(always)]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(report_panic).ok()
}

#[cold]
fn report_panic(payload: Box<dyn std::any::Any + Send>) {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    fail(&format!("internal error ({})", message.unwrap_or("unknown").escape_debug()));
}
