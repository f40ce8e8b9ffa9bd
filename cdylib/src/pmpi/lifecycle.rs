//! Starts and ends the recording with MPI.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfmpi_format::records::EndedBy;
use perfmpi_recorder::{Begun, Thread};

use super::arguments::Arguments;
use super::library::{self, Mpi};
use super::spec::Param;
use super::{communicators, rebind, table};

/// Runs on entry to `MPI_Init`, so that a job that hangs in it leaves a recording too.
pub fn start() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Relaxed) || perfmpi_recorder::is_disabled() {
        return;
    }
    match library::identify() {
        Ok(name) => {
            perfmpi_recorder::start(&table::FUNCTIONS, &name);
            rebind::start();
        }
        Err(name) => perfmpi_recorder::warn(
            "failure",
            &format!("this MPI ({name:?}) has neither Open MPI's nor MPICH's ABI. The job goes on unrecorded."),
        ),
    }
}

pub fn join_world(thread: &Thread, mpi: &Mpi, init: Begun, end: u64) {
    let (rank, size, spawned) = communicators::add_predefined(thread.recorder, mpi);
    thread.recorder.joined_world(rank, size, spawned, init.start(), end);
}

pub fn finalize(thread: &Thread, call: Begun, end: u64) {
    thread.recorder.stop(EndedBy::Finalize, call.start(), end);
}

/// The call never returns, so it is accounted for, and the recording closed, before it is made.
pub fn abort(thread: &mut Thread, arguments: &Arguments, call: Begun) {
    thread.finish(call, call.start(), None).commit(false);
    let code = arguments.int(Param::Code).unwrap_or_default();
    thread.recorder.stop(EndedBy::Abort { code }, call.start(), call.start());
}
