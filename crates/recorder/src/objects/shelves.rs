//! Small entries by handle, packed without a hash table's slack and given up oldest first.

use std::collections::VecDeque;

const SHELF: usize = 1024;

/// Oldest first, each sorted by handle.
pub struct Shelves<T>(VecDeque<Vec<(u64, T)>>);

impl<T> Default for Shelves<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Shelves<T> {
    /// Keeps at least the newest `capacity`. Older ones go to `retire`, a shelf at a time.
    pub fn put(&mut self, handle: u64, entry: T, capacity: usize, retire: impl FnMut((u64, T))) {
        if self.0.back().is_none_or(|newest| newest.len() == SHELF) {
            self.clear_a_shelf(capacity, retire);
        }
        if let Some(newest) = self.0.back_mut() {
            newest.insert(newest.partition_point(|other| other.0 < handle), (handle, entry));
        }
    }

    fn clear_a_shelf(&mut self, capacity: usize, retire: impl FnMut((u64, T))) {
        let held: usize = self.0.iter().map(Vec::len).sum();
        if held + SHELF <= self.0.len() * SHELF {
            self.close_up();
        } else if held < capacity + SHELF {
            self.0.push_back(Vec::with_capacity(SHELF));
        } else if let Some(mut oldest) = self.0.pop_front() {
            oldest.drain(..).for_each(retire);
            self.0.push_back(oldest);
        }
    }

    /// Moves entries to older shelves until those are full.
    fn close_up(&mut self) {
        let mut shelves = self.0.make_contiguous();
        while let Some(shelf) = shelves.split_off_first_mut() {
            for newer in shelves.iter_mut() {
                shelf.extend(newer.drain(newer.len().saturating_sub(SHELF - shelf.len())..));
            }
            shelf.sort_unstable_by_key(|entry| entry.0);
        }
    }

    pub fn take(&mut self, handle: u64) -> Option<T> {
        let spans_it = |shelf: &&mut Vec<(u64, T)>| {
            shelf.first().zip(shelf.last()).is_some_and(|(first, last)| (first.0..=last.0).contains(&handle))
        };
        let (_, entry) = self.0.iter_mut().rev().filter(spans_it).find_map(|shelf| {
            let at = shelf.binary_search_by_key(&handle, |entry| entry.0).ok()?;
            Some(shelf.remove(at))
        })?;
        if self.is_empty() {
            *self = Self::default();
        }
        Some(entry)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().rev().all(Vec::is_empty)
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|shelf| shelf.capacity() * size_of::<(u64, T)>()).sum()
    }
}
