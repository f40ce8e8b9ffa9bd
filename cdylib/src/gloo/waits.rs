//! Wraps the calls in which the program waits for Gloo's workers.

use std::collections::VecDeque;
use std::sync::{Mutex, Once};

use perfmpi_recorder::{Route, StartedCall, Thread};
use perfmpi_runtime::clock::{Instant, own_cpu_ns};
use perfmpi_runtime::threads::lock;

use super::groups;
use crate::functions::Id;
use crate::hook::Hook;
use crate::wrapped_call::{self, Returned, Subject};

pub static HOOKS: &[&Hook] = &[&WORK_WAIT, &FINALIZE_BACKWARD];

static WORK_WAIT: Hook =
    Hook::new(&[c"_ZN4c10d4Work4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"], work_wait as *const ());
static FINALIZE_BACKWARD: Hook = Hook::new(&[c"_ZN4c10d7Reducer17finalize_backwardEv"], finalize_backward as *const ());

/// `Future::wait` is inlined. Python's binding of it is seen by the `std::condition_variable` that it sleeps on.
pub static FUTURE_WAIT: Hook =
    Hook::new(&[c"_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"], future_wait as *const ());

/// A program may never wait, or only once its collective has ended.
const MAX_UNAWAITED: usize = 256;

/// A collective that no wait has completed yet.
pub struct Finished {
    pub route: Route,
    pub sequence: u64,
    pub bytes: u64,
    /// In ticks.
    pub end: u64,
}

static UNAWAITED: Mutex<VecDeque<Finished>> = Mutex::new(VecDeque::new());

pub fn note_finished(collective: Finished) {
    let mut unawaited = lock(&UNAWAITED);
    if unawaited.len() == MAX_UNAWAITED {
        unawaited.pop_front();
    }
    unawaited.push_back(collective);
}

static FIRST_FAILURE: Once = Once::new();

/// A collective has thrown. PyTorch may abort as soon as it hears of that, which a future does with no wait that is seen.
/// Without the failure in its file, the rank would look like the culprit.
pub fn note_failure(thread: &Thread) {
    // Another worker that fails meanwhile waits for the write too.
    FIRST_FAILURE.call_once(|| thread.recorder.flush());
}

/// The write at the failure itself may show the program still waiting.
fn write_end_of_failed_wait(thread: &Thread) {
    static WRITTEN: Once = Once::new();
    if FIRST_FAILURE.is_completed() {
        WRITTEN.call_once(|| thread.recorder.flush());
    }
}

unsafe extern "C-unwind" fn work_wait(work: usize, timeout_ms: i64) -> bool {
    // SAFETY: the program's own call, passed on.
    let real = || unsafe { WORK_WAIT.real::<unsafe extern "C-unwind" fn(usize, i64) -> bool>()(work, timeout_ms) };
    wait(Id::WorkWait, WORK_WAIT.site(), real)
}

/// DDP waits for its gradients here, at the end of a backward pass.
unsafe extern "C-unwind" fn finalize_backward(reducer: usize) {
    // SAFETY: the program's own call, passed on.
    let real = || unsafe { FINALIZE_BACKWARD.real::<unsafe extern "C-unwind" fn(usize)>()(reducer) };
    wait(Id::FinalizeBackward, FINALIZE_BACKWARD.site(), real)
}

unsafe extern "C-unwind" fn future_wait(condition: usize, lock: usize) {
    // SAFETY: the program's own call, passed on.
    let real = || unsafe { FUTURE_WAIT.real::<unsafe extern "C-unwind" fn(usize, usize)>()(condition, lock) };
    wait(Id::FutureWait, WORK_WAIT.site(), real)
}

fn wait<T>(function: Id, site: u64, real: impl FnOnce() -> T) -> T {
    let Some(mut thread) = groups::has_any().then(wrapped_call::enter).flatten() else { return real() };
    let started = Subject::default().begin_sampled(&mut thread, function, site);
    let before = Instant::now();
    let cpu_before_ns = own_cpu_ns();
    wrapped_call::pass_on(thread, real, |thread, returned| {
        let working = Instant::now().ticks_in(own_cpu_ns().saturating_sub(cpu_before_ns), before);
        // A future throws only after its sleep has returned.
        let may_have_failed = returned.has_thrown || function == Id::FutureWait;
        account(thread, function, started, returned, working);
        if may_have_failed {
            write_end_of_failed_wait(thread);
        }
    })
}

/// Leaves out the ticks that the call spent `working`, as DDP does when it copies the gradients back.
fn account(thread: &mut Thread, function: Id, started: StartedCall, returned: Returned, working: u64) {
    let mut unawaited = lock(&UNAWAITED);
    // It has waited for another library.
    if function != Id::WorkWait && unawaited.is_empty() && !returned.has_thrown {
        return;
    }
    let asleep = returned.end.saturating_sub(started.start()).saturating_sub(working);
    let last_end = unawaited.iter().map(|collective| collective.end).max().unwrap_or(returned.end);
    let end = last_end.min(returned.end).max(started.start() + asleep);
    let mut call = thread.finish(started.moved_to(end - asleep), end, None);
    for collective in unawaited.drain(..) {
        call.await_collective(collective.route, collective.sequence, collective.bytes);
    }
    call.commit(returned.has_thrown);
}
