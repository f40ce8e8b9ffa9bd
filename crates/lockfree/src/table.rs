//! Entries by handle, which any thread may store and any other may take out.

use std::ops::DerefMut;
use std::sync::PoisonError;

use crate::Paged;
use crate::sync::Ordering::*;
use crate::sync::{AtomicBool, AtomicU64, Mutex, UnsafeCell, yield_now};

// No MPI uses these as handles.
const EMPTY: u64 = 0;
const BUSY: u64 = u64::MAX;

/// Where a table's oldest entries go. It may drop some.
pub trait Overflow<T>: Default {
    fn put(&mut self, handle: u64, at: u64, entry: T);
    fn take(&mut self, handle: u64, before: u64) -> Option<T>;
    fn is_empty(&self) -> bool;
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
        Self(std::array::from_fn(|_| Slot {
            handle: AtomicU64::new(EMPTY),
            stored_at: AtomicU64::new(0),
            entry: UnsafeCell::default(),
        }))
    }
}

impl<T> Slot<T> {
    /// If the slot holds `expected` since tick `before` at the latest, lets `change` have its time and entry, and stores
    /// the handle that this returns.
    #[inline(always)]
    fn change<R>(
        &self,
        expected: u64,
        before: u64,
        change: impl FnOnce(&mut u64, &mut Option<T>) -> (u64, R),
    ) -> Option<R> {
        // Release, so that whoever finds the slot busy also finds the overflow flagged.
        self.handle.compare_exchange(expected, BUSY, AcqRel, Acquire).ok()?;
        let mut stored_at = self.stored_at.load(Relaxed);
        if stored_at > before {
            self.handle.store(expected, Release);
            return None;
        }
        // SAFETY: the exchange above gave this thread the slot until the store below.
        let (handle, result) = self.entry.with_mut(|entry| change(&mut stored_at, unsafe { &mut *entry }));
        self.stored_at.store(stored_at, Release);
        self.handle.store(handle, Release);
        Some(result)
    }

    /// The handle, once no other thread is changing the slot, which takes it a few instructions.
    #[inline(always)]
    fn settled_handle(&self) -> u64 {
        loop {
            match self.handle.load(Acquire) {
                BUSY => yield_now(),
                handle => return handle,
            }
        }
    }
}

/// A lock-free table for the usual few entries. The oldest overflow into a locked one.
pub struct HandleTable<T, O, const WAYS: usize = 4> {
    sets: Paged<Set<T, WAYS>, 8>,
    set_count: usize,
    overflow: Mutex<O>,
    has_overflow: AtomicBool,
}

impl<T: Copy + Send, O: Overflow<T>, const WAYS: usize> HandleTable<T, O, WAYS> {
    /// `set_count` is a power of two.
    pub fn new(set_count: usize) -> Self {
        Self {
            sets: Paged::new(set_count),
            set_count,
            overflow: Mutex::default(),
            has_overflow: AtomicBool::new(false),
        }
    }

    pub fn overflow(&self) -> impl DerefMut<Target = O> {
        self.overflow.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `at` is the tick at which MPI returned the handle.
    #[inline(always)]
    pub fn insert(&self, handle: u64, at: u64, entry: T) {
        let Set(set) = self.sets.get(slot_of(handle, self.set_count));
        for slot in set {
            let fill = |stored_at: &mut u64, held: &mut Option<T>| {
                *stored_at = at;
                *held = Some(entry);
                (handle, ())
            };
            if slot.handle.load(Relaxed) == EMPTY && slot.change(EMPTY, u64::MAX, fill).is_some() {
                return;
            }
        }
        self.evict_into_overflow(set, handle, at, &{ entry });
    }

    #[cold]
    fn evict_into_overflow(&self, set: &[Slot<T>; WAYS], handle: u64, at: u64, &entry: &T) {
        // Locked and flagged first, so that a thread that misses the evicted entry waits for it here.
        let mut overflow = self.overflow();
        self.has_overflow.store(true, SeqCst);
        let oldest = set.iter().min_by_key(|slot| slot.stored_at.load(Relaxed)).unwrap_or(&set[0]);
        let victim = oldest.handle.load(Relaxed);
        let swap = |stored_at: &mut u64, held: &mut Option<T>| {
            (handle, (victim, std::mem::replace(stored_at, at), held.replace(entry)))
        };
        let evicted = (victim != BUSY).then(|| oldest.change(victim, u64::MAX, swap)).flatten();
        if let (handle, at, Some(entry)) = evicted.unwrap_or((handle, at, Some(entry))) {
            overflow.put(handle, at, entry);
        }
    }

    /// Removes the entry that had this handle at tick `before`. By now MPI may have given it to another thread.
    #[inline(always)]
    pub fn take(&self, handle: u64, before: u64) -> Option<T> {
        let Set(set) = self.sets.get(slot_of(handle, self.set_count));
        loop {
            let mut newest = None;
            for slot in set.iter().filter(|slot| slot.settled_handle() == handle) {
                let stored_at = slot.stored_at.load(Acquire);
                if stored_at <= before && newest.is_none_or(|(newest_at, _)| stored_at >= newest_at) {
                    newest = Some((stored_at, slot));
                }
            }
            let Some((_, slot)) = newest else {
                return self.has_overflow.load(SeqCst).then(|| self.take_from_overflow(handle, before))?;
            };
            // This fails if another thread has just changed the slot, or is checking it.
            if let Some(entry) = slot.change(handle, before, |_, held| (EMPTY, held.take())) {
                return entry;
            }
        }
    }

    #[cold]
    fn take_from_overflow(&self, handle: u64, before: u64) -> Option<T> {
        let mut overflow = self.overflow();
        let taken = overflow.take(handle, before);
        if overflow.is_empty() {
            self.has_overflow.store(false, SeqCst);
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::race;

    type Listed = Vec<(u64, u64, char)>;

    impl Overflow<char> for Listed {
        fn put(&mut self, handle: u64, at: u64, entry: char) {
            self.push((handle, at, entry));
        }

        fn take(&mut self, handle: u64, before: u64) -> Option<char> {
            Some(self.remove(self.iter().rposition(|held| held.0 == handle && held.1 <= before)?).2)
        }

        fn is_empty(&self) -> bool {
            self[..].is_empty()
        }
    }

    /// Handle 7 was stored at tick 10.
    fn holding_one<const WAYS: usize>() -> HandleTable<char, Listed, WAYS> {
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
