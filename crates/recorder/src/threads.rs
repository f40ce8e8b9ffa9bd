//! Starts the recorder's own threads.

use std::io;
use std::sync::Mutex;
use std::thread::{Builder, Thread};

static OURS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// The new thread blocks every signal from its first instruction, and a panic in it only stops the recording.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let body = || {
        let id = kernel_id();
        lock(&OURS).push(id);
        // The thread inherits the program's floating-point traps, and one of those would end the process.
        perfmpi_arch::with_default_floats(|| crate::contain(work));
        lock(&OURS).retain(|&ours| ours != id);
    };
    // SAFETY: zeroes are a valid signal set, and the pointers are to live locals.
    let before = unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let spawned = Builder::new().name(name.into()).spawn(body);
    // SAFETY: restores the mask that was read above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    Ok(spawned?.thread().clone())
}

/// Of the calling thread.
pub fn kernel_id() -> u32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The kernel's ids of the recorder's threads.
pub fn ours() -> Vec<u32> {
    lock(&OURS).clone()
}

/// After a panic the recording stops anyway, so a poisoned lock is no reason for a second one.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
