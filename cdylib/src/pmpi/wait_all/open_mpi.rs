//! Whether Open MPI's `MPI_Waitall` raises a failed request's error depends on whether statuses are ignored
//! (`ompi/request/req_wait.c`):
//!
//! | Version     | With statuses                    | Without                                            |
//! |-------------|----------------------------------|----------------------------------------------------|
//! | Up to 5.0.9 | Not that of a persistent request | Always                                             |
//! | From 5.0.10 | Always                           | Only from a query function, or if some are pending |
//!
//! By the time that `MPI_Waitall` returns, the error handler has run. So the result is corrected one level down, in the
//! table of functions that Open MPI offers to its own plugins.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Release};

use perfmpi_mpi::SUCCESS;
use perfmpi_recorder::Thread;

use crate::pmpi::library::{self, Mpi};

type WaitAll = unsafe extern "C-unwind" fn(count: usize, requests: usize, statuses: usize) -> c_int;

static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

/// Called once.
pub fn install(mpi: &Mpi) {
    let Some(slot) = mpi.abi.wait_all_slot else { return };
    // SAFETY: the slot is an aligned, writable word of the MPI library, which stays loaded.
    let slot = unsafe { AtomicUsize::from_ptr(slot as *mut usize) };
    ORIGINAL.store(slot.load(Acquire), Release);
    slot.store(wait_all as WaitAll as usize, Release);
}

/// Open MPI's collectives come through here too.
unsafe extern "C-unwind" fn wait_all(count: usize, requests: usize, statuses: usize) -> c_int {
    // SAFETY: it was taken from the slot, before this function was put there.
    let original = unsafe { std::mem::transmute::<usize, WaitAll>(ORIGINAL.load(Acquire)) };
    let Some(mpi) = library::mpi().filter(|_| Thread::owns_statuses(statuses)) else {
        // SAFETY: the arguments are the caller's.
        return unsafe { original(count, requests, statuses) };
    };
    // SAFETY: as above.
    let result = unsafe { original(count, requests, statuses) };
    // SAFETY: the call has set the error of each status.
    let errors = || (0..count).map(|index| unsafe { mpi.abi.status_error_at(statuses, index) });
    if errors().all(|error| error == SUCCESS) {
        return result;
    }
    if result == SUCCESS {
        return mpi.abi.err_in_status;
    }
    // Under threads, Open MPI 4 never returns from a wait for a request that has already failed.
    let is_open_mpi_4 = mpi.group_from_set.is_none();
    if is_open_mpi_4 || errors().any(|error| error == mpi.abi.err_pending) {
        return result;
    }
    // Only the failed requests are left, so this returns at once, with this version's answer for ignored statuses.
    // SAFETY: the requests are the caller's, and MPI frees none that has failed.
    unsafe { original(count, requests, mpi.abi.status_ignore) }
}
