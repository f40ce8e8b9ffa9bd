//! Values by handle, found in constant time and evicted oldest first.
//!
//! They lie in one array, with a hash table of their positions. A hash table of the values would be half empty.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Finding the oldest takes a pass over all, so one in this many is evicted at a time.
const EVICTED_ONE_IN: usize = 32;

/// Room for this many is kept while the store is empty.
const MIN_ALLOCATED: usize = 64;

struct Entry<T> {
    handle: u64,
    /// The tick at which MPI returned the handle.
    at: u64,
    value: T,
}

/// It may hold a handle twice, since MPI can reuse one before its first request has been accounted for.
pub struct IndexedStore<T> {
    entries: Vec<Entry<T>>,
    positions: HashTable<u32>,
}

impl<T> Default for IndexedStore<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: HashTable::new() }
    }
}

fn hash(handle: u64) -> u64 {
    FxBuildHasher.hash_one(handle)
}

impl<T> IndexedStore<T> {
    /// Keeps at least the newest `capacity`. Older ones go to `evict`, oldest first.
    pub fn put(&mut self, handle: u64, at: u64, value: T, capacity: usize, evict: impl FnMut(u64, T)) {
        let max_length = capacity + capacity.div_ceil(EVICTED_ONE_IN);
        if self.entries.len() >= max_length {
            self.evict_oldest(self.entries.len() - capacity, evict);
        }
        let length = self.entries.len();
        if length == self.entries.capacity() {
            let growth = length.max(MIN_ALLOCATED).min(max_length - length);
            assert!(self.entries.try_reserve_exact(growth).is_ok(), "out of memory");
        }
        self.entries.push(Entry { handle, at, value });
        self.positions.insert_unique(hash(handle), length as u32, |&it| hash(self.entries[it as usize].handle));
    }

    fn evict_oldest(&mut self, count: usize, mut evict: impl FnMut(u64, T)) {
        let mut ages: Vec<(u64, u64)> = self.entries.iter().map(|entry| (entry.at, entry.handle)).collect();
        ages.select_nth_unstable(count - 1);
        ages.truncate(count);
        ages.sort_unstable();
        for (at, handle) in ages {
            if let Some(value) = self.take(handle, at) {
                evict(handle, value);
            }
        }
    }

    /// Removes the value that had this handle at tick `before`.
    pub fn take(&mut self, handle: u64, before: u64) -> Option<T> {
        let candidates = self.positions.iter_hash(hash(handle)).map(|&position| position as usize);
        let matches =
            |&position: &usize| self.entries[position].handle == handle && self.entries[position].at <= before;
        let position = candidates.filter(matches).max_by_key(|&position| self.entries[position].at)?;
        let value = self.remove(position);
        if self.is_empty() && self.entries.capacity() > MIN_ALLOCATED {
            *self = Self::default();
        }
        Some(value)
    }

    /// The last entry moves into its place.
    fn remove(&mut self, position: usize) -> T {
        let removed = self.entries.swap_remove(position);
        if let Ok(stale) = self.positions.find_entry(hash(removed.handle), |&it| it as usize == position) {
            stale.remove();
        }
        let last = self.entries.len();
        if let Some(moved) = self.entries.get(position)
            && let Some(stale) = self.positions.find_mut(hash(moved.handle), |&it| it as usize == last)
        {
            *stale = position as u32;
        }
        removed.value
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry<T>>()
    }

    #[cfg(test)]
    pub fn index_bytes(&self) -> usize {
        self.positions.allocation_size()
    }
}
