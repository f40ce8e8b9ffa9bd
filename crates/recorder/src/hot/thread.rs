//! A thread's state, and the guard that it holds for the length of one outermost call.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::io;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use perfmpi_format::detail::peer;

use super::annotations::{Annotated, Annotator};
use super::counters::{Counters, OpenCall, Tally};
use super::gate::Destination;
use super::ring::{EventKind, RawEvent, Ring, Slot};
use crate::clock::ticks;
use crate::lifecycle::{Recorder, recorder};
use crate::objects::cache::HandleCache;
use crate::objects::communicators::Communicator;
use crate::settings::DetailMode;
use crate::threads::lock;

/// The thread that starts MPI usually makes most of the calls.
const FIRST_RING_SLOTS: u64 = 1 << 15;
const LATER_RING_SLOTS: u64 = 1 << 13;
const RECENT_SLOTS: u64 = 256;

/// A loop may poll with several functions in turn.
const MAX_POLL_RUNS: usize = 4;

thread_local! {
    // No destructor: MPI may be called while the thread is being torn down.
    static STATE: Cell<Option<&'static ThreadState>> = const { Cell::new(None) };
}

/// The states of all threads. One that exits leaves its state to the next, so short-lived threads cost no memory.
pub struct Threads {
    all: Mutex<Vec<&'static ThreadState>>,
    idle: Mutex<Vec<&'static ThreadState>>,
    exit_key: libc::pthread_key_t,
}

pub struct ThreadState {
    pub id: u32,
    pub counters: Counters,
    pub kept: Ring,
    pub recent: Ring,
    /// How many events the thread has had, kept or not.
    pub events: AtomicU64,
    pub annotated: Mutex<Annotated>,
    inside_call: Cell<bool>,
    own: UnsafeCell<Own>,
}

// SAFETY: `inside_call` and `own` are private, and used only by the one thread that holds the state in `STATE`.
unsafe impl Sync for ThreadState {}

#[derive(Default)]
pub(crate) struct Own {
    communicators: HandleCache<Option<Communicator>, 16>,
    datatypes: HandleCache<u64, 32>,
    poll_runs: Vec<RawEvent>,
    /// Ticks spent in empty polls since the last other call.
    pub polled: u64,
    /// The peers that the current call received from, and those it sent to.
    pub waited_on: [Vec<u32>; 2],
    pub annotator: Annotator,
    scratch: Scratch,
}

/// Buffers that a wrapper reuses from call to call.
#[derive(Default)]
pub struct Scratch {
    pub handles: Vec<u64>,
    pub statuses: Vec<u64>,
}

impl Threads {
    pub fn new() -> io::Result<Self> {
        let mut exit_key = 0;
        // SAFETY: the pointer is to a live local, and the destructor stays loaded.
        match unsafe { libc::pthread_key_create(&mut exit_key, Some(on_thread_exit)) } {
            0 => Ok(Self { all: Mutex::default(), idle: Mutex::default(), exit_key }),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn all(&self) -> Vec<&'static ThreadState> {
        lock(&self.all).clone()
    }

    #[cold]
    fn adopt(&self, functions: usize) -> &'static ThreadState {
        let idle = lock(&self.idle).pop();
        let state = idle.unwrap_or_else(|| {
            let mut all = lock(&self.all);
            let state = &*Box::leak(Box::new(ThreadState {
                id: all.len() as u32,
                counters: Counters::new(functions),
                kept: Ring::new(if all.is_empty() { FIRST_RING_SLOTS } else { LATER_RING_SLOTS }),
                recent: Ring::new(RECENT_SLOTS),
                events: AtomicU64::new(0),
                annotated: Mutex::default(),
                inside_call: Cell::new(false),
                own: UnsafeCell::default(),
            }));
            all.push(state);
            state
        });
        STATE.set(Some(state));
        // SAFETY: the key is valid. Its value only has to be non-null for the destructor to run.
        unsafe { libc::pthread_setspecific(self.exit_key, std::ptr::from_ref(state).cast()) };
        state
    }
}

extern "C" fn on_thread_exit(_: *mut c_void) {
    crate::contain(|| {
        if let Some(mut thread) = Thread::enter() {
            thread.close_poll_runs();
            thread.own().annotator.abandon_regions();
            let threads = &thread.recorder.threads;
            drop(thread);
            lock(&threads.idle).extend(STATE.take());
        }
    });
}

/// Proof that this thread is in its outermost call. Calls that MPI makes to itself meanwhile get none.
pub struct Thread {
    pub recorder: &'static Recorder,
    pub(crate) state: &'static ThreadState,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// A call that has been handed to MPI.
#[derive(Clone, Copy)]
pub struct Begun(pub(crate) OpenCall);

impl Begun {
    pub fn start(&self) -> u64 {
        self.0.start
    }
}

impl Drop for Thread {
    #[inline]
    fn drop(&mut self) {
        self.state.counters.open_call.clear();
        self.state.inside_call.set(false);
    }
}

impl Thread {
    /// `None` when nothing is being recorded, and inside another call.
    #[inline]
    pub fn enter() -> Option<Thread> {
        let recorder = recorder()?;
        let state = STATE.get().unwrap_or_else(|| recorder.threads.adopt(recorder.functions.len()));
        (!state.inside_call.replace(true)).then(|| Thread { recorder, state, stays_on_its_thread: PhantomData })
    }

    #[inline]
    pub(crate) fn own(&mut self) -> &mut Own {
        // SAFETY: a state has at most one `Thread` at a time, and that one is borrowed mutably.
        unsafe { &mut *self.state.own.get() }
    }

    pub fn scratch(&mut self) -> &mut Scratch {
        &mut self.own().scratch
    }

    #[inline]
    pub fn tally(&self, tally: Tally, change: i64) {
        self.state.counters.tally(tally, change);
    }

    /// Asks nothing of MPI, so the handle may be invalid.
    #[inline]
    pub fn communicator(&mut self, handle: u64) -> Option<Communicator> {
        let table = &self.recorder.communicators;
        self.own().communicators.get(handle, table.version(), || table.find(handle))
    }

    /// The size of a datatype that a call begun at tick `since` has used with success.
    #[inline]
    pub fn datatype_size(&mut self, handle: u64, since: u64, ask_mpi: impl FnOnce() -> u64) -> u64 {
        let table = &self.recorder.datatypes;
        self.own().datatypes.get(handle, table.version(), || table.size(handle, since, ask_mpi))
    }

    /// Starts the clock. `sequence` is 0 unless the call is a collective.
    #[inline]
    pub fn begin(&mut self, function: u16, site: u64, communicator: u32, peer: Option<u32>, sequence: u64) -> Begun {
        let call =
            OpenCall { function, site, start: ticks(), communicator, peer: peer.unwrap_or(peer::NONE), sequence };
        self.state.counters.open_call.set(&call);
        Begun(call)
    }

    /// Counts a poll that found nothing. A run of them becomes one event.
    #[inline]
    pub fn empty_poll(&mut self, Begun(call): Begun, end: u64) {
        let length = end.saturating_sub(call.start);
        let counters = self.state.counters.function(call.function);
        counters.calls.add(1);
        counters.empty_polls.add(1);
        counters.ticks.add(length);
        self.own().polled += length;

        let longest = self.recorder.longest_poll_run.load(Relaxed);
        let runs = &mut self.own().poll_runs;
        let is_open = |run: &RawEvent| end.saturating_sub(run.start) < longest && run.polls < u32::MAX;
        match runs.iter_mut().find(|run| run.subject == call.function && run.argument == call.site) {
            Some(run) if is_open(run) => (run.end, run.polls, run.busy) = (end, run.polls + 1, run.busy + length),
            found => {
                if found.is_some() || runs.len() == MAX_POLL_RUNS {
                    self.close_poll_runs();
                }
                let run = RawEvent::new(EventKind::EmptyPolls, call.function, call.start, end, call.site);
                self.own().poll_runs.push(RawEvent { polls: 1, busy: length, ..run });
            }
        }
    }

    #[inline]
    pub(crate) fn close_poll_runs(&mut self) {
        for at in 0..self.own().poll_runs.len() {
            let run = self.own().poll_runs[at];
            self.emit(self.recorder.gate.destination(run.end), run);
        }
        self.own().poll_runs.clear();
    }

    /// Records an event that has no parts.
    pub(crate) fn emit_alone(&mut self, event: RawEvent) {
        self.close_poll_runs();
        self.emit(self.recorder.gate.destination(event.end), event);
    }

    #[inline]
    pub(crate) fn emit(&self, destination: Destination, event: RawEvent) {
        let index = self.state.events.load(Relaxed);
        self.state.events.store(index + 1, Relaxed);
        if !self.push(destination, &Slot::Event(RawEvent { index, ..event }), 1) {
            self.tally(Tally::DroppedEvents, 1);
        }
    }

    /// False if the slot was due to be kept but the ring has less than `room`.
    #[inline]
    pub(crate) fn push(&self, destination: Destination, slot: &Slot, room: u64) -> bool {
        match destination {
            Destination::Nowhere => {}
            Destination::Recent => drop(self.state.recent.push(slot)),
            Destination::Kept => {
                if self.state.kept.room() < room && !self.wait_for_room(room) {
                    return false;
                }
                if self.state.kept.push(slot) {
                    self.recorder.wake_collector();
                }
            }
        }
        true
    }

    /// Only a user who asked for every call is made to wait.
    #[cold]
    fn wait_for_room(&self, room: u64) -> bool {
        while self.recorder.settings.detail == DetailMode::All && recorder().is_some() {
            self.recorder.wake_collector();
            std::thread::sleep(Duration::from_micros(50));
            if self.state.kept.room() >= room {
                return true;
            }
        }
        false
    }
}
