//! Keeps our bookkeeping from showing in the program's `errno`.

use std::ffi::c_int;

use perfmpi_recorder::Thread;

/// Runs bookkeeping so that neither a panic in it nor its `errno` reaches the program.
/// Work that computes with floats needs `with_default_floats` as well; that of an ordinary call does not.
#[inline]
pub fn unnoticed<T>(work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: glibc returns the address of this thread's own `errno`.
    unsafe { unnoticed_at(libc::__errno_location(), work) }
}

/// # Safety
/// `errno` is the address of this thread's own.
#[inline(always)]
unsafe fn unnoticed_at<T>(errno: *mut c_int, work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the caller's promise.
    let before = unsafe { errno.read() };
    let result = perfmpi_runtime::status::catch_panic(work);
    // SAFETY: as above. A load is cheaper than a store.
    unsafe {
        if errno.read() != before {
            errno.write(before);
        }
    }
    result
}

/// The same as [`unnoticed`], with the address that the thread has kept, which saves a call.
#[inline(always)]
pub fn quietly<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    // SAFETY: a guard stays on its thread, whose `errno` it names.
    unsafe {
        unnoticed_at(
            thread.errno(),
            #[inline(always)]
            || work(thread),
        )
    }
}
