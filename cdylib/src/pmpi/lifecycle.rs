//! Accounts for the calls that open, close and abort MPI.

use perfmpi_format::records::EndedBy;
use perfmpi_mpi::spec::{Action, Param};
use perfmpi_recorder::{Lineage, Recorder, StartedCall, Thread};

use super::arguments::Arguments;
use super::communicators::{Shape, add};
use super::library::Mpi;
use super::world;

/// After `MPI_Init`, which ran from tick `start` to tick `end`. They are equal if it was not seen.
pub fn join_world(recorder: &Recorder, mpi: &Mpi, start: u64, end: u64) {
    world::note_comm_world(start != end);
    recorder.set_finalized(None);
    let mut parent = 0;
    // SAFETY: MPI has been initialised.
    unsafe { (mpi.comm_get_parent)(&mut parent) };
    let spawned = parent != mpi.abi.comm_null;
    add(recorder, mpi, mpi.abi.comm_world, Lineage::World);
    for handle in [mpi.abi.comm_self].into_iter().chain(spawned.then_some(parent)) {
        add(recorder, mpi, handle, Lineage::Unrelated { function: None });
    }
    let world = Shape::ask(mpi, mpi.abi.comm_world);
    recorder.joined_world(world.rank as u32, world.local_size as u32, spawned, start, end);
}

pub fn open_session(thread: &Thread, arguments: Arguments, end: u64) {
    thread.recorder.set_finalized(None);
    if let Some(session) = arguments.handle_at(Param::Handle, 0) {
        world::join_through_session(thread.recorder, arguments.mpi, session, end);
    }
}

/// After `MPI_Finalize` or `MPI_Session_finalize`.
pub fn close(thread: &Thread, arguments: Arguments, call: StartedCall, end: u64) {
    match arguments.spec.action {
        _ if world::is_open(arguments.mpi) => {}
        Action::Finalize => thread.recorder.stop(EndedBy::Finalize, call.start(), end),
        _ => thread.recorder.set_finalized(Some((call.start(), end))),
    }
}

/// The call never returns, so it is accounted for, and the recording closed, before it is made.
pub fn abort(thread: &mut Thread, arguments: Arguments, call: StartedCall) {
    thread.finish(call, call.start(), None).commit(false);
    let code = arguments.int(Param::Code).unwrap_or_default();
    thread.recorder.stop(EndedBy::Abort { code }, call.start(), call.start());
}
