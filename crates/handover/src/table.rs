//! Entries by handle, which any thread may store and any other may take out.

use std::sync::PoisonError;

use rustc_hash::FxHashMap;

use crate::Paged;
use crate::sync::Ordering::*;
use crate::sync::{AtomicBool, AtomicU64, Mutex, UnsafeCell, yield_now};

/// The overflow holds two generations of this many entries; then the older one is forgotten.
const GENERATION: usize = 57_000;

/// Past this many in the young generation, only essential entries are added to it.
const ROOM_FOR_ANY: usize = 14_000;

// No MPI uses these as handles.
const EMPTY: u64 = 0;
const BUSY: u64 = u64::MAX;

pub trait Entry: Copy + Send {
    /// Whether losing it makes a count wrong.
    fn is_essential(&self) -> bool;
}

/// Spreads handles, be they small integers or aligned pointers, over `slots`, a power of two.
#[inline]
pub fn slot_of(handle: u64, slots: usize) -> usize {
    (handle.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize & (slots - 1)
}

struct Slot<T> {
    handle: AtomicU64,
    stored_at: AtomicU64,
    entry: UnsafeCell<Option<T>>,
}

// SAFETY: `entry` is touched only by the thread that has changed `handle` to `BUSY`.
unsafe impl<T: Send> Sync for Slot<T> {}

struct Set<T, const WAYS: usize>([Slot<T>; WAYS]);

impl<T, const WAYS: usize> Default for Set<T, WAYS> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| {
            let (handle, stored_at, entry) = Default::default();
            Slot { handle, stored_at, entry }
        }))
    }
}

impl<T> Slot<T> {
    /// If the slot holds `expected` since tick `before` at the latest, replaces its content and returns the old one.
    #[inline]
    fn exchange(&self, (expected, before): (u64, u64), (handle, at, entry): Content<T>) -> Option<Content<T>> {
        // Release, so that whoever finds the slot busy also finds the overflow flagged.
        self.handle.compare_exchange(expected, BUSY, AcqRel, Acquire).ok()?;
        let stored_at = self.stored_at.load(Relaxed);
        let old = (stored_at <= before).then(|| {
            self.stored_at.store(at, Release);
            // SAFETY: the exchange above gave this thread the slot until the store below.
            (expected, stored_at, self.entry.with_mut(|cell| unsafe { cell.replace(entry) }))
        });
        self.handle.store(if old.is_some() { handle } else { expected }, Release);
        old
    }

    /// The handle, once no other thread is changing the slot, which takes it a few instructions.
    #[inline]
    fn settled_handle(&self) -> u64 {
        loop {
            match self.handle.load(Acquire) {
                BUSY => yield_now(),
                handle => return handle,
            }
        }
    }
}

/// A handle, when it was stored, and its entry.
type Content<T> = (u64, u64, Option<T>);

type Generation<T> = FxHashMap<u64, (u64, T)>;

/// A lock-free table for the usual few entries. The oldest spill into a locked one, and leaked ones drop out of that.
pub struct HandleTable<T, const WAYS: usize = 4> {
    sets: Paged<Set<T, WAYS>, 8>,
    set_count: usize,
    overflow: Mutex<[Generation<T>; 2]>,
    has_overflow: AtomicBool,
    forgotten: AtomicU64,
}

impl<T: Entry, const WAYS: usize> HandleTable<T, WAYS> {
    /// `set_count` is a power of two.
    pub fn new(set_count: usize) -> Self {
        let (overflow, has_overflow, forgotten) = Default::default();
        Self { sets: Paged::new(set_count), set_count, overflow, has_overflow, forgotten }
    }

    /// How many essential entries were dropped.
    pub fn forgotten(&self) -> u64 {
        self.forgotten.load(Relaxed)
    }

    /// `at` is the tick at which MPI returned the handle.
    #[inline]
    pub fn insert(&self, handle: u64, at: u64, entry: T) {
        let Set(set) = self.sets.get(slot_of(handle, self.set_count));
        let mut vacant = set.iter().filter(|slot| slot.handle.load(Relaxed) == EMPTY);
        if !vacant.any(|slot| slot.exchange((EMPTY, u64::MAX), (handle, at, Some(entry))).is_some()) {
            self.spill(set, handle, at, entry);
        }
    }

    #[cold]
    fn spill(&self, set: &[Slot<T>; WAYS], handle: u64, at: u64, entry: T) {
        // Locked and flagged first, so that a thread that misses the evicted entry waits for it here.
        let [young, old] = &mut *self.overflow.lock().unwrap_or_else(PoisonError::into_inner);
        self.has_overflow.store(true, SeqCst);
        let oldest = set.iter().min_by_key(|slot| slot.stored_at.load(Relaxed)).unwrap_or(&set[0]);
        let victim = oldest.handle.load(Relaxed);
        let new = (handle, at, Some(entry));
        let evicted = (victim != BUSY).then(|| oldest.exchange((victim, u64::MAX), new)).flatten();
        let (handle, at, Some(entry)) = evicted.unwrap_or(new) else { return };
        if entry.is_essential() || young.len() < ROOM_FOR_ANY {
            if young.len() == GENERATION {
                self.forgotten
                    .fetch_add(old.values().filter(|(_, entry)| entry.is_essential()).count() as u64, Relaxed);
                *old = std::mem::take(young);
            }
            young.insert(handle, (at, entry));
        }
    }

    /// Removes the entry that had this handle at tick `before`. By now MPI may have given it to another thread.
    #[inline]
    pub fn take(&self, handle: u64, before: u64) -> Option<T> {
        let Set(set) = self.sets.get(slot_of(handle, self.set_count));
        let is_match = |slot: &&Slot<T>| slot.settled_handle() == handle && slot.stored_at.load(Acquire) <= before;
        // A failed exchange means that another thread has just changed the slot, or is checking it.
        while let Some(newest) = set.iter().filter(is_match).max_by_key(|slot| slot.stored_at.load(Relaxed)) {
            if let Some((_, _, entry)) = newest.exchange((handle, before), (EMPTY, 0, None)) {
                return entry;
            }
        }
        self.has_overflow.load(SeqCst).then(|| self.take_from_overflow(handle, before))?
    }

    #[cold]
    fn take_from_overflow(&self, handle: u64, before: u64) -> Option<T> {
        let generations = &mut *self.overflow.lock().unwrap_or_else(PoisonError::into_inner);
        let holder = generations.iter_mut().find(|held| held.get(&handle).is_some_and(|&(at, _)| at <= before));
        let taken = holder.and_then(|held| held.remove(&handle));
        if generations.iter().all(Generation::is_empty) {
            *generations = Default::default();
            self.has_overflow.store(false, SeqCst);
        }
        taken.map(|(_, entry)| entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::race;

    impl Entry for char {
        fn is_essential(&self) -> bool {
            true
        }
    }

    /// Handle 7 was stored at tick 10.
    fn holding_one<const WAYS: usize>() -> HandleTable<char, WAYS> {
        let table = HandleTable::new(1);
        table.insert(7, 10, 'a');
        table
    }

    #[test]
    fn an_entry_is_found_while_another_thread_evicts_it() {
        race(
            holding_one::<1>,
            |table| table.insert(8, 30, 'b'),
            |table| table.take(7, 20),
            |table, (), taken| assert_eq!((taken, table.take(8, 40)), (Some('a'), Some('b'))),
        );
    }

    fn reuse_a_handle<const WAYS: usize>() {
        race(
            holding_one::<WAYS>,
            |table| {
                table.insert(7, 30, 'b');
                table.take(7, 40)
            },
            |table| table.take(7, 20),
            |table, new, old| assert_eq!((old, new, table.take(7, 50)), (Some('a'), Some('b'), None)),
        );
    }

    #[test]
    fn a_reused_handle_gives_each_thread_its_own_entry() {
        reuse_a_handle::<2>();
    }

    #[test]
    fn a_reused_handle_does_so_in_a_full_set_too() {
        reuse_a_handle::<1>();
    }

    #[test]
    fn two_threads_never_take_one_vacant_slot() {
        race(
            holding_one::<2>,
            |table| table.insert(8, 20, 'b'),
            |table| table.insert(9, 20, 'c'),
            |table, (), ()| assert_eq!([7, 8, 9].map(|handle| table.take(handle, 30)), ['a', 'b', 'c'].map(Some)),
        );
    }
}
