//! What each outstanding request is for. Any thread may complete a request that another began.

use std::cell::UnsafeCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

use perfmpi_format::detail::{ANY_TAG, Origin, Part, Role, peer};
use rustc_hash::FxHashMap;

use super::cache::slot_of;
use super::communicators::Route;
use crate::hot::call::Arrival;
use crate::hot::cells::Paged;
use crate::threads::lock;

const WAYS: usize = 4;

/// The overflow holds two generations of this many requests; then the older one is forgotten.
const GENERATION: usize = 57_000;

/// A send or collective has been counted already, and past this many loses only the detail of its completion.
const ROOM_FOR_COUNTED: usize = 14_000;

// No MPI uses these as handles.
const EMPTY: u64 = 0;
const BUSY: u64 = u64::MAX;

/// A send, a receive or a collective.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// `SendBegun`, `ReceiveBegun` or `CollectiveBegun`.
    pub(crate) role: Role,
    pub(crate) route: Route,
    pub(crate) peer: u32,
    pub(crate) tag: i32,
    pub(crate) bytes: u64,
    pub(crate) bytes_received: u64,
    /// For a receive: its status cannot be trusted, so `bytes` stands in for it.
    pub(crate) blind: bool,
}

impl Transfer {
    #[inline]
    pub fn send(route: Route, peer: u32, tag: i32, bytes: u64) -> Self {
        Self { role: Role::SendBegun, route, peer, tag, bytes, bytes_received: 0, blind: false }
    }

    #[inline]
    pub fn receive(route: Route, peer: u32, tag: i32) -> Self {
        Self { role: Role::ReceiveBegun, route, peer, tag, bytes: 0, bytes_received: 0, blind: false }
    }

    /// A receive of which MPI will tell nothing. It is taken to fill its buffer, and a wildcard stays unresolved.
    pub fn blind(self, bytes: u64) -> Self {
        let known =
            if self.is_wildcard() && !self.is_void() { Self { peer: peer::UNKNOWN, tag: 0, ..self } } else { self };
        Self { bytes, blind: true, ..known }
    }

    #[inline]
    pub fn collective(route: Route, root: u32, sent: u64, received: u64) -> Self {
        Self {
            role: Role::CollectiveBegun,
            route,
            peer: root,
            tag: 0,
            bytes: sent,
            bytes_received: received,
            blind: false,
        }
    }

    #[inline]
    pub(crate) fn arrived(route: Route, Arrival { source, tag, bytes }: Arrival) -> Self {
        Self { bytes, ..Self::receive(route, route.world_rank(source), tag) }
    }

    /// To or from the null process.
    #[inline]
    pub(crate) fn is_void(&self) -> bool {
        self.peer == peer::NONE && self.role != Role::CollectiveBegun
    }

    #[inline]
    pub(crate) fn is_wildcard(&self) -> bool {
        self.peer == peer::ANY || self.tag == ANY_TAG
    }

    #[inline]
    pub(crate) fn part(&self, role: Role, number: u64) -> Part {
        let Transfer { route, peer, tag, bytes, bytes_received, .. } = *self;
        Part { role, communicator: route.id, peer, tag, bytes, bytes_received, number, origin: None }
    }
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub transfer: Transfer,
    pub number: u64,
    /// Its start is in ticks.
    pub origin: Origin,
    pub function: u16,
    pub persistent: bool,
    pub active: bool,
}

impl Pending {
    fn has_bytes_to_count(&self) -> bool {
        self.persistent || self.transfer.role == Role::ReceiveBegun
    }
}

#[derive(Default)]
struct Slot {
    handle: AtomicU64,
    stored_at: AtomicU64,
    pending: UnsafeCell<Option<Pending>>,
}

// SAFETY: `pending` is touched only by the thread that has changed `handle` to `BUSY`.
unsafe impl Sync for Slot {}

impl Slot {
    /// If the slot holds `expected`, replaces its content and returns the old one.
    #[inline]
    fn exchange(
        &self,
        expected: u64,
        handle: u64,
        at: u64,
        pending: Option<Pending>,
    ) -> Option<(u64, Option<Pending>)> {
        self.handle.compare_exchange(expected, BUSY, Acquire, Relaxed).ok()?;
        // SAFETY: the exchange above gave this thread the slot until the store below.
        let old = (self.stored_at.load(Relaxed), unsafe { self.pending.get().replace(pending) });
        self.stored_at.store(at, Relaxed);
        self.handle.store(handle, Release);
        Some(old)
    }
}

type Generation = FxHashMap<u64, (u64, Pending)>;

/// A lock-free table for the usual few requests. The oldest spill into a locked one, and leaked ones drop out of that.
pub struct Requests {
    sets: Paged<[Slot; WAYS], 8>,
    set_count: usize,
    overflow: Mutex<[Generation; 2]>,
    has_overflow: AtomicBool,
    forgotten: AtomicU64,
}

impl Requests {
    /// `set_count` is a power of two.
    pub fn new(set_count: usize) -> Self {
        let (overflow, has_overflow, forgotten) = Default::default();
        Self { sets: Paged::new(set_count), set_count, overflow, has_overflow, forgotten }
    }

    pub fn forgotten(&self) -> u64 {
        self.forgotten.load(Relaxed)
    }

    /// `at` is the tick at which MPI returned the handle.
    #[inline]
    pub fn insert(&self, handle: u64, at: u64, pending: Pending) {
        let set = self.sets.get(slot_of(handle, self.set_count));
        let mut vacant = set.iter().filter(|slot| slot.handle.load(Relaxed) == EMPTY);
        if !vacant.any(|slot| slot.exchange(EMPTY, handle, at, Some(pending)).is_some()) {
            self.spill(set, handle, at, pending);
        }
    }

    #[cold]
    fn spill(&self, set: &[Slot; WAYS], handle: u64, at: u64, pending: Pending) {
        // Locked and flagged first, so that a thread that misses the evicted request waits for it here.
        let [young, old] = &mut *lock(&self.overflow);
        self.has_overflow.store(true, SeqCst);
        let oldest = set.iter().min_by_key(|slot| slot.stored_at.load(Relaxed)).unwrap_or(&set[0]);
        let victim = oldest.handle.load(Relaxed);
        let (handle, at, pending) = match (victim != BUSY).then(|| oldest.exchange(victim, handle, at, Some(pending))) {
            Some(Some((_, None))) => return,
            Some(Some((at, Some(evicted)))) => (victim, at, evicted),
            _ => (handle, at, pending),
        };
        if pending.has_bytes_to_count() || young.len() < ROOM_FOR_COUNTED {
            if young.len() == GENERATION {
                let uncounted = old.values().filter(|(_, pending)| pending.has_bytes_to_count());
                self.forgotten.fetch_add(uncounted.count() as u64, Relaxed);
                *old = std::mem::take(young);
            }
            young.insert(handle, (at, pending));
        }
    }

    /// Removes the request that had this handle at tick `before`. By now MPI may have given it to another thread.
    #[inline]
    pub fn take(&self, handle: u64, before: u64) -> Option<Pending> {
        let set = self.sets.get(slot_of(handle, self.set_count));
        let matching =
            set.iter().filter(|slot| slot.handle.load(Acquire) == handle && slot.stored_at.load(Relaxed) <= before);
        let newest = matching.max_by_key(|slot| slot.stored_at.load(Relaxed));
        newest
            .and_then(|slot| slot.exchange(handle, EMPTY, 0, None)?.1)
            .or_else(|| self.has_overflow.load(SeqCst).then(|| self.take_from_overflow(handle, before))?)
    }

    #[cold]
    fn take_from_overflow(&self, handle: u64, before: u64) -> Option<Pending> {
        let generations = &mut *lock(&self.overflow);
        let holder = generations.iter_mut().find(|held| held.get(&handle).is_some_and(|&(at, _)| at <= before));
        let taken = holder.and_then(|held| held.remove(&handle));
        if generations.iter().all(Generation::is_empty) {
            *generations = Default::default();
            self.has_overflow.store(false, SeqCst);
        }
        taken.map(|(_, pending)| pending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive(number: u64) -> Pending {
        let transfer = Transfer::receive(Route::UNKNOWN, 0, 0);
        Pending { transfer, number, origin: Origin::default(), function: 0, persistent: false, active: true }
    }

    fn take(requests: &Requests, handle: u64, before: u64) -> Option<u64> {
        requests.take(handle, before).map(|pending| pending.number)
    }

    #[test]
    fn a_reused_handle_gives_each_thread_its_own_request() {
        let requests = Requests::new(4);
        requests.insert(7, 10, receive(1));
        requests.insert(7, 30, receive(2));
        assert_eq!([take(&requests, 7, 20), take(&requests, 7, 40), take(&requests, 7, 50)], [Some(1), Some(2), None]);
    }

    #[test]
    fn threads_that_overflow_the_table_lose_nothing() {
        let requests = Requests::new(2);
        std::thread::scope(|scope| {
            for thread in 1..=4u64 {
                let (requests, handles) = (&requests, thread * 100..thread * 100 + 20);
                scope.spawn(move || {
                    for round in 0..300 {
                        handles.clone().for_each(|handle| requests.insert(handle, round, receive(handle + round)));
                        handles
                            .clone()
                            .for_each(|handle| assert_eq!(take(requests, handle, round), Some(handle + round)));
                    }
                });
            }
        });
    }

    #[test]
    fn leaked_requests_are_forgotten_oldest_first() {
        let requests = Requests::new(4);
        let leaked = 3 * GENERATION as u64;
        (1..=leaked).for_each(|handle| requests.insert(handle, handle, receive(handle)));
        assert_eq!(requests.forgotten(), GENERATION as u64);
        assert_eq!([take(&requests, 1, leaked), take(&requests, leaked - 1000, leaked)], [None, Some(leaked - 1000)]);
    }
}
