//! Accounts for the calls that start, wait for, test and free requests.

use std::ffi::c_int;

use perfmpi_mpi::SUCCESS;
use perfmpi_mpi::spec::Param;
use perfmpi_recorder::{Call, Outcome, Statistic, Thread};
use perfmpi_runtime::memory;

use super::arguments::{Arguments, arrival};
use super::wait_all::mpich;

#[inline(always)]
fn request_count(arguments: Arguments) -> usize {
    arguments.int(Param::N).map_or(1, |count| count.max(0) as usize)
}

/// Copies the handles, which completion overwrites, and makes room for statuses that the program ignores.
#[inline(always)]
pub fn prepare(thread: &mut Thread, arguments: Arguments) {
    let scratch = thread.scratch();
    scratch.handles.clear();
    for index in 0..request_count(arguments) {
        let Some(handle) = arguments.handle_at(Param::Requests, index) else { break };
        memory::reserve(&mut scratch.handles, 1);
        scratch.handles.push(handle);
    }
    if let Some(ignored) = arguments.ignored_status() {
        let statuses = if matches!(ignored, Param::Statuses) { scratch.handles.len().max(1) } else { 1 };
        let words = (statuses * arguments.abi().status_size).div_ceil(size_of::<u64>());
        if scratch.statuses.len() < words {
            scratch.statuses.clear();
            memory::reserve(&mut scratch.statuses, words);
            scratch.statuses.resize(words, 0);
        }
        arguments.redirect(ignored, &mut scratch.statuses);
    }
}

pub fn start(call: &mut Call, arguments: Arguments) {
    for request in (0..request_count(arguments)).filter_map(|index| arguments.handle_at(Param::Requests, index)) {
        call.restart(request);
    }
}

#[inline(always)]
pub fn complete(call: &mut Call, arguments: Arguments, result: c_int) {
    let abi = arguments.abi();
    let count = call.thread.scratch().handles.len();
    let has_statuses = result == SUCCESS || abi.error_class(result) == abi.err_in_status;
    if has_statuses && result != SUCCESS {
        mpich::free_pending(call, arguments);
    }
    // `MPI_UNDEFINED`, for an array with no active request, is negative.
    let index_at = |array, at| arguments.int_at(array, at).and_then(|index| usize::try_from(index).ok());
    let (ended, indices) = match has_statuses {
        true if arguments.spec.has(Param::Index) => (1, Some(Param::Index)),
        true if arguments.spec.has(Param::Outcount) => {
            (index_at(Param::Outcount, 0).unwrap_or(0).min(count), Some(Param::Indices))
        }
        _ => (count, None),
    };
    for at in 0..ended {
        if let Some(index) = indices.map_or(Some(at), |indices| index_at(indices, at)).filter(|&index| index < count) {
            complete_one(call, arguments, result, index, has_statuses.then_some(at));
        }
    }
}

#[inline(always)]
fn complete_one(call: &mut Call, arguments: Arguments, result: c_int, index: usize, status: Option<usize>) {
    let abi = arguments.abi();
    let request = call.thread.scratch().handles[index];
    let released = arguments.handle_at(Param::Requests, index) == Some(abi.request_null);
    let has_error_field = result != SUCCESS || (abi.always_sets_status_errors() && arguments.spec.has(Param::Statuses));
    let status =
        status.and_then(|at| arguments.status_at(at)).filter(|status| !has_error_field || status.error == SUCCESS);
    // After an error, a request that has no good status and still has its handle is still pending.
    if request == abi.request_null || (status.is_none() && !released && result != SUCCESS) {
        return;
    }
    call.thread.add_to(Statistic::Requests, -i64::from(released));
    if !arguments.mpi.is_shared_request(request) {
        let outcome = || match status {
            Some(status) if status.cancelled != 0 => Outcome::Cancelled,
            Some(status) => Outcome::Done(arrival(status)),
            None => Outcome::Lost,
        };
        call.complete(request, status.is_some(), outcome, released);
    }
}
