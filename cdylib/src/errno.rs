//! Keeps our bookkeeping from showing in the program's `errno`.

use std::ffi::c_int;

use perfmpi_recorder::Thread;
use perfmpi_runtime::status;

/// Runs bookkeeping so that neither a panic in it nor its `errno` reaches the program.
/// Work that computes with floats needs `with_default_floats` as well; that of an ordinary call does not.
#[inline]
pub fn preserve_errno<T>(work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: glibc returns the address of this thread's own `errno`.
    unsafe { preserve_errno_at(libc::__errno_location(), work) }
}

/// # Safety
/// `errno` is the address of this thread's own.
#[inline(always)]
unsafe fn preserve_errno_at<T>(errno: *mut c_int, work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the caller's promise.
    let before = unsafe { errno.read() };
    let result = status::catch_panic(work);
    // SAFETY: as above. A load is cheaper than a store.
    unsafe {
        if errno.read() != before {
            errno.write(before);
        }
    }
    result
}

/// The same as [`preserve_errno`], with the address that the thread has kept, which saves a call.
#[inline(always)]
pub fn preserve_thread_errno<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    // SAFETY: a guard stays on its thread, whose `errno` it names.
    unsafe {
        preserve_errno_at(
            thread.errno(),
            #[inline(always)]
            || work(thread),
        )
    }
}
