//! MPICH's `MPI_Waitall` stops at the first failed request, and marks the statuses of the later ones as pending. From 4.2 on,
//! it frees those requests if statuses are ignored (`src/binding/c/request_api.txt`).

use perfmpi_mpi::abi::Family;
use perfmpi_mpi::spec::Param;
use perfmpi_recorder::{Call, Thread};

use crate::pmpi::arguments::Arguments;

/// For any call that has ended in `MPI_ERR_IN_STATUS`. It frees only sends and receives that are known not to be
/// persistent, since freeing any other request could be an error.
#[cold]
pub fn free_pending(call: &mut Call, arguments: Arguments) {
    let mpi = arguments.mpi;
    let abi = arguments.abi();
    let spec = arguments.spec;
    let Some((requests, statuses)) = arguments.word(Param::Requests).zip(arguments.word(Param::Statuses)) else {
        return;
    };
    let is_waitall = !spec.has(Param::Flag) && !spec.has(Param::Outcount);
    let would_have_freed = abi.family != Family::OpenMpi && mpi.is_from_mpi_4_1;
    if !(is_waitall && would_have_freed && Thread::owns_statuses(statuses)) {
        return;
    }
    for index in 0..call.thread.scratch().handles.len() {
        // SAFETY: both arrays have an entry for each of the handles, and the call has set every status's error.
        let (request, error) = unsafe { (abi.handle_at(requests, index), abi.status_error_at(statuses, index)) };
        let is_pending = error == abi.err_pending && request != abi.request_null;
        if is_pending && (mpi.is_shared_request(request) || call.is_single_message(request)) {
            // SAFETY: the address is that of a live request in the program's array.
            unsafe { (mpi.request_free)(requests + index * abi.handle_size()) };
        }
    }
}
