//! MPICH's `MPI_Waitall` stops at the first failed request, and marks the statuses of the later ones as pending. From 4.2 on,
//! it frees those requests if statuses are ignored (`src/binding/c/request_api.txt`).

use std::ffi::c_int;

use perfmpi_abi::Family;
use perfmpi_recorder::{Call, Thread};

use crate::pmpi::arguments::Arguments;
use crate::pmpi::intercept::SUCCESS;
use crate::pmpi::spec::Param;

/// Whether this is MPICH's `MPI_Waitall`, with our statuses.
#[inline(always)]
pub fn applies_to(arguments: Arguments) -> bool {
    let is_waitall = !arguments.spec.has(Param::Flag) && !arguments.spec.has(Param::Outcount);
    is_waitall
        && arguments.abi().family != Family::OpenMpi
        && arguments.word(Param::Statuses).is_some_and(Thread::owns_statuses)
}

/// Returns the result to account by: after a handler of the program's, MPICH 5 returns success.
#[inline(always)]
pub fn finish(call: &mut Call, arguments: Arguments, result: c_int) -> c_int {
    let count = call.thread.scratch().handles.len();
    if (0..count).all(|index| error_at(arguments, index) == SUCCESS) {
        return result;
    }
    if arguments.mpi.is_from_mpi_4_1 {
        free_pending(call, arguments, count);
    }
    arguments.abi().err_in_status
}

#[inline(always)]
fn error_at(arguments: Arguments, index: usize) -> c_int {
    // SAFETY: the statuses are ours, with room for every request.
    arguments.word(Param::Statuses).map_or(SUCCESS, |array| unsafe { arguments.abi().status_error_at(array, index) })
}

/// Only sends and receives that are known not to be persistent, since freeing any other could be an error.
#[cold]
fn free_pending(call: &mut Call, arguments: Arguments, count: usize) {
    let (mpi, abi) = (arguments.mpi, arguments.abi());
    let Some(array) = arguments.word(Param::Requests) else { return };
    for index in (0..count).filter(|&index| error_at(arguments, index) == abi.err_pending) {
        let Some(request) = arguments.handle_at(Param::Requests, index) else { continue };
        if request != abi.request_null && (mpi.is_shared_request(request) || call.is_single_message(request)) {
            // SAFETY: the address is that of a live request in the program's array.
            unsafe { (mpi.request_free)(array + index * abi.handle_size()) };
        }
    }
}
