//! Small values by handle, in sorted blocks that need no index. The oldest block is dropped first.

use std::collections::VecDeque;

const BLOCK_LENGTH: usize = 512;

/// Sorted by handle.
type Block<T> = Vec<(u64, T)>;

pub struct SortedStore<T> {
    /// Oldest first.
    blocks: VecDeque<Block<T>>,
}

impl<T> Default for SortedStore<T> {
    fn default() -> Self {
        Self { blocks: VecDeque::new() }
    }
}

impl<T> SortedStore<T> {
    /// Keeps at least the newest `capacity`. Returns how many it has dropped.
    pub fn put(&mut self, handle: u64, value: T, capacity: usize) -> u64 {
        let has_room = self.blocks.back().is_some_and(|newest| newest.len() < BLOCK_LENGTH);
        let dropped = if has_room { 0 } else { self.make_room(capacity) };
        if let Some(newest) = self.blocks.back_mut() {
            newest.insert(newest.partition_point(|other| other.0 < handle), (handle, value));
        }
        dropped as u64
    }

    /// Returns how many it has dropped.
    fn make_room(&mut self, capacity: usize) -> usize {
        let held: usize = self.blocks.iter().map(Vec::len).sum();
        if held + BLOCK_LENGTH <= self.blocks.len() * BLOCK_LENGTH {
            self.compact();
            return 0;
        }
        let oldest = if held >= capacity + BLOCK_LENGTH { self.blocks.pop_front() } else { None };
        let mut block = oldest.unwrap_or_else(|| Vec::with_capacity(BLOCK_LENGTH));
        let dropped = block.len();
        block.clear();
        self.blocks.push_back(block);
        dropped
    }

    /// Moves values to older blocks until those are full.
    fn compact(&mut self) {
        let mut blocks = self.blocks.make_contiguous();
        while let Some(block) = blocks.split_off_first_mut() {
            for newer in blocks.iter_mut() {
                let room = BLOCK_LENGTH - block.len();
                block.extend(newer.drain(newer.len().saturating_sub(room)..));
            }
            block.sort_unstable_by_key(|entry| entry.0);
        }
    }

    pub fn take(&mut self, handle: u64) -> Option<T> {
        let value = self.blocks.iter_mut().rev().find_map(|block| take_from(block, handle))?;
        if self.is_empty() {
            *self = Self::default();
        }
        Some(value)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.iter().rev().all(Vec::is_empty)
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.capacity() * size_of::<(u64, T)>()).sum()
    }
}

fn take_from<T>(block: &mut Block<T>, handle: u64) -> Option<T> {
    if handle < block.first()?.0 || handle > block.last()?.0 {
        return None;
    }
    let position = block.binary_search_by_key(&handle, |entry| entry.0).ok()?;
    Some(block.remove(position).1)
}
