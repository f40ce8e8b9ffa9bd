//! Wraps the calls in which the host waits for its GPU. It spins in them, and so would seem to work.

use std::ffi::c_int;

use perfmpi_launch::task::Task;
use perfmpi_recorder::{MainThread, Thread};

use super::windows;
use crate::errno::preserve_errno;
use crate::functions::{self, Id};
use crate::hook::Hook;
use crate::nccl::queued;
use crate::torch::phases;
use crate::wrapped_call::{self, Returned};

macro_rules! waits {
    ($($entry:literal $id:ident $symbol:literal)*) => {
        pub static HOOKS: &[&Hook] = &[$({
            static HOOK: Hook = Hook::new(&[$symbol], stub as *const ());
            perfmpi_arch::entry_stub!(stub, $entry, wrapper);
            &HOOK
        }),*];

        const FUNCTIONS: &[Id] = &[$(Id::$id),*];
    };
}

waits! {
    0 CudaDeviceSynchronize c"cudaDeviceSynchronize"
    1 CudaEventSynchronize c"cudaEventSynchronize"
    2 CudaStreamSynchronize c"cudaStreamSynchronize"
    3 CudaMemcpy c"cudaMemcpy"
    4 CudaMemcpyAsync c"cudaMemcpyAsync"
}

/// Of `cudaMemcpyKind`. Such a copy never waits. One to or from memory that is not pinned does, even if it is asynchronous.
const DEVICE_TO_DEVICE: u32 = 3;
const HOST_TO_DEVICE: u32 = 1;

type Real = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize) -> c_int;

unsafe extern "C-unwind" fn wrapper(
    a: usize,
    b: usize,
    c: usize,
    kind: usize,
    e: usize,
    site: f64,
    entry: f64,
) -> c_int {
    let entry = entry.to_bits() as usize;
    // SAFETY: the program's own call, passed on. A function ignores the registers beyond its arguments.
    let real = || unsafe { HOOKS[entry].real::<Real>()(a, b, c, kind, e) };
    let function = FUNCTIONS[entry];
    let is_copy = matches!(function, Id::CudaMemcpy | Id::CudaMemcpyAsync);
    let may_wait = !is_copy || kind as u32 != DEVICE_TO_DEVICE;
    let Some(mut thread) = may_wait.then(|| preserve_errno(enter).flatten()).flatten() else { return real() };

    let is_copy_to_device = is_copy && kind as u32 == HOST_TO_DEVICE;
    let awaited = queued::awaited().filter(|_| !is_copy_to_device);
    let (function, subject) = awaited.unwrap_or_else(|| (function, queued::last_collective().unwrap_or_default()));
    let started = subject.begin_sampled(&mut thread, function, site.to_bits());
    wrapped_call::pass_on(thread, real, |thread, Returned { end, has_thrown }| {
        let mut call = thread.finish(started, end, None);
        // A copy into pinned memory returns at once, and the wait for it follows.
        if awaited.is_some() && FUNCTIONS[entry] != Id::CudaMemcpyAsync {
            queued::complete_all(&mut call);
        }
        call.commit(has_thrown);
        if !is_copy && thread.is_main() {
            windows::on_drained_gpu(thread.recorder);
        }
    })
}

/// `None` also on a thread whose waits do not hold the program up, such as one that fetches the next batch.
fn enter() -> Option<Thread> {
    // Other processes of the command may be a compiler's workers.
    if perfmpi_recorder::recorder().is_none() && Task::current().is_some_and(|task| task.pid == std::process::id()) {
        perfmpi_recorder::start_without_mpi(&functions::ALL, MainThread::Caller);
    }
    Thread::enter().filter(|thread| thread.is_main() || phases::is_in_backward())
}
