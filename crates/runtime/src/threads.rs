//! Starts the recorder's own threads.
//!
//! In a rank they have a table of descriptors of their own, which the program can neither see nor close. One of them, the
//! proxy, stays with the program's table and does for the others what needs it.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::thread::{Builder, JoinHandle};

use crate::{descriptors, procfs, status};

/// Without a size, Rust would look for one in the environment.
const STACK_BYTES: usize = 2 << 20;

type Request = Box<dyn FnOnce() + Send>;

static OURS: Mutex<Vec<u32>> = Mutex::new(Vec::new());
static HANDLES: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    /// In a thread that does not have the program's descriptors.
    static PROXY: RefCell<Option<Sender<Request>>> = const { RefCell::new(None) };
}

/// The new thread has the descriptors of this one. It blocks every signal from its first instruction, and a panic in it
/// only stops the recording.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let handle = start(name, work)?;
    lock(&HANDLES).push(handle);
    Ok(())
}

/// The same with descriptors of its own, for one of the program's threads to call.
pub fn spawn_isolated(name: &'static str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let serve = move || {
        let (proxy, requests) = channel::<Request>();
        let apart = move || {
            PROXY.set(descriptors::make_private().then_some(proxy));
            work();
        };
        if let Err(error) = spawn(name, apart) {
            status::fail(&format!("cannot start: {error}"));
        }
        requests.into_iter().for_each(|request| request());
        // The last thread of a process runs its exit handlers, which need the program's descriptors.
        let next_handle = || lock(&HANDLES).pop();
        std::iter::from_fn(next_handle).for_each(|handle| _ = handle.join());
    };
    start("perfmpi-proxy", serve).map(drop)
}

fn start(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let proxy = proxy();
    let body = move || {
        IS_OURS.set(true);
        PROXY.set(proxy);
        use_plain_locale();
        let id = procfs::thread_id();
        lock(&OURS).push(id);
        // The thread inherits the program's floating-point traps, and one of those would end the process.
        perfmpi_arch::with_default_floats(|| status::catch_panic(work));
        lock(&OURS).retain(|&ours| ours != id);
        PROXY.set(None);
    };
    // SAFETY: zeroes are a valid signal set, and the pointers are to live locals.
    let before = unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let spawned = Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(body);
    // SAFETY: restores the mask that was read above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    spawned
}

/// In any other locale, the text of an error is looked up by way of the environment.
fn use_plain_locale() {
    // SAFETY: this locale is a constant of the C library, and only this thread is changed.
    unsafe { libc::uselocale(libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut())) };
}

fn proxy() -> Option<Sender<Request>> {
    is_ours().then(|| PROXY.with_borrow(Clone::clone))?
}

/// Does brief work where the descriptors are the program's, and waits for it.
pub fn with_program_descriptors<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let Some(proxy) = proxy() else { return Some(work()) };
    let (reply, on_reply) = channel();
    proxy.send(Box::new(move || _ = reply.send(work()))).ok()?;
    on_reply.recv().ok()
}

pub fn has_private_descriptors() -> bool {
    proxy().is_some()
}

pub fn is_ours() -> bool {
    IS_OURS.get()
}

/// The kernel's ids of the recorder's threads.
pub fn ours() -> Vec<u32> {
    lock(&OURS).clone()
}

/// After a panic the recording stops anyway, so a poisoned lock is no reason for a second one.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
