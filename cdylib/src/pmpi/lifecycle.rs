//! Starts and ends the recording with MPI.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfmpi_format::records::EndedBy;
use perfmpi_launch::settings::is_disabled;
use perfmpi_launch::warnings::{warn_in_first_rank, warn_of_failure};
use perfmpi_recorder::{Begun, Thread, recorder};
use perfmpi_runtime::clock::ticks;

use super::arguments::Arguments;
use super::spec::{Action, Param, Spec};
use super::{callers, library, rebind, table, world};

const STARTED_UNSEEN: &str = "MPI was started unseen: through a handle of its library, or as a session of a module that \
                              was loaded late, such as mpi4py. The first calls are missing, and any through such a handle.";

static STARTED: AtomicBool = AtomicBool::new(false);

/// A job that ends with nothing recorded should at least say why.
pub fn on_unload() {
    if is_unstarted() && library::was_initialized() && !is_disabled() {
        warn_in_first_rank(
            "nothing was recorded: this program calls MPI through a handle of its library (dlopen and dlsym), \
             which bypasses LD_PRELOAD. Look the functions up with RTLD_DEFAULT instead.",
        );
    }
}

#[inline]
pub fn is_unstarted() -> bool {
    !STARTED.load(Relaxed)
}

/// Runs on entry to the call that starts MPI, so that a job that hangs in it leaves a recording too.
/// Where that call was not seen, the first that shows MPI to be running takes its place.
#[cold]
pub fn start(call: &Spec) {
    let is_opening = matches!(call.action, Action::Init | Action::OpenSession);
    let is_running = call.has(Param::Comm) || matches!(call.action, Action::Notice | Action::FreeCommunicator);
    if !(is_opening || is_running) || STARTED.swap(true, Relaxed) {
        return;
    }
    // A script may have changed the settings since the library was loaded.
    perfmpi_runtime::environment::capture();
    library::find_all();
    callers::find_bindings();
    perfmpi_arch::with_default_floats(|| match (!is_disabled()).then(library::identify) {
        Some(Ok(name)) => {
            perfmpi_recorder::start(&table::FUNCTIONS, &name);
            rebind::start();
        }
        Some(Err(name)) => warn_of_failure(&format!(
            "this MPI ({name:?}) has neither Open MPI's, MPICH's nor the standard ABI. The job goes on unrecorded."
        )),
        None => {}
    });
    if let Some((recorder, mpi)) = recorder().zip(library::mpi()).filter(|_| !is_opening) {
        let now = ticks();
        if world::is_initialized(mpi) {
            world::join(recorder, mpi, now, now);
        } else {
            world::join_as_launched(recorder, now);
        }
        recorder.note(STARTED_UNSEEN);
    }
}

pub fn open_session(thread: &Thread, arguments: Arguments, end: u64) {
    thread.recorder.set_finalized(None);
    if let Some(session) = arguments.handle_at(Param::Handle, 0) {
        world::join_through_session(thread.recorder, arguments.mpi, session, end);
    }
}

/// After `MPI_Finalize` or `MPI_Session_finalize`.
pub fn close(thread: &Thread, arguments: Arguments, call: Begun, end: u64) {
    match arguments.spec.action {
        _ if world::is_open(arguments.mpi) => {}
        Action::Finalize => thread.recorder.stop(EndedBy::Finalize, call.start(), end),
        _ => thread.recorder.set_finalized(Some((call.start(), end))),
    }
}

/// The call never returns, so it is accounted for, and the recording closed, before it is made.
pub fn abort(thread: &mut Thread, arguments: Arguments, call: Begun) {
    thread.finish(call, call.start(), None).commit(false);
    let code = arguments.int(Param::Code).unwrap_or_default();
    thread.recorder.stop(EndedBy::Abort { code }, call.start(), call.start());
}
