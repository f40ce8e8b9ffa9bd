//! Carries fixed slots from one producer to one consumer.

use crate::sync::{AtomicU64, Ordering, fence, zeroes};

#[repr(align(64))]
#[derive(Default)]
struct OwnCacheLine(AtomicU64);

pub struct Ring<const WORDS: usize> {
    words: Box<[AtomicU64]>,
    capacity: u64,
    head: OwnCacheLine,
    tail: OwnCacheLine,
}

impl<const WORDS: usize> Ring<WORDS> {
    /// `capacity` is a power of two.
    pub fn new(capacity: u64) -> Self {
        Self { words: zeroes(capacity as usize * WORDS), capacity, head: Default::default(), tail: Default::default() }
    }

    #[inline]
    fn cells(&self, position: u64) -> &[AtomicU64] {
        &self.words[(position & (self.capacity - 1)) as usize * WORDS..][..WORDS]
    }

    fn read(&self, position: u64) -> [u64; WORDS] {
        let cells = self.cells(position);
        std::array::from_fn(|i| cells[i].load(Ordering::Relaxed))
    }

    #[inline]
    pub fn room(&self) -> u64 {
        self.capacity - (self.head.0.load(Ordering::Relaxed) - self.tail.0.load(Ordering::Acquire))
    }

    /// Overwrites the oldest slot if there is no room. Returns true at every eighth of the ring.
    #[inline]
    pub fn push(&self, slot: [u64; WORDS]) -> bool {
        let head = self.head.0.load(Ordering::Relaxed);
        // A reader that sees any of the new words then also sees the head that gives the old ones up.
        fence(Ordering::Release);
        for (cell, word) in self.cells(head).iter().zip(slot) {
            cell.store(word, Ordering::Relaxed);
        }
        self.head.0.store(head + 1, Ordering::Release);
        (head + 1) & ((self.capacity - 1) / 8) == 0
    }

    /// How many slots have ever been pushed.
    pub fn head(&self) -> u64 {
        self.head.0.load(Ordering::Acquire)
    }

    /// The oldest slot before position `until`. For a ring whose producer respects [`Ring::room`].
    pub fn pop(&self, until: u64) -> Option<[u64; WORDS]> {
        let tail = self.tail.0.load(Ordering::Relaxed);
        (tail < until).then(|| {
            let words = self.read(tail);
            self.tail.0.store(tail + 1, Ordering::Release);
            words
        })
    }

    /// The slots that have not been overwritten, after the position of the first. For a producer that never waits.
    pub fn snapshot(&self) -> (u64, Vec<[u64; WORDS]>) {
        let head = self.head();
        let first = head.saturating_sub(self.capacity);
        let copies: Vec<_> = (first..head).map(|position| self.read(position)).collect();
        fence(Ordering::Acquire);
        let intact_from = (self.head() + 1).saturating_sub(self.capacity);
        (intact_from, copies.into_iter().skip((intact_from - first) as usize).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::race;

    fn drain(ring: &Ring<2>) -> Vec<[u64; 2]> {
        let until = ring.head();
        std::iter::from_fn(|| ring.pop(until)).collect()
    }

    #[test]
    fn every_slot_that_had_room_arrives_whole_and_in_order() {
        race(
            || Ring::<2>::new(2),
            |ring| (1..=3).filter(|&n| (ring.room() > 0).then(|| ring.push([n, n])).is_some()).collect::<Vec<_>>(),
            drain,
            |ring, pushed, early| {
                assert_eq!([early, drain(ring)].concat(), pushed.iter().map(|&n| [n, n]).collect::<Vec<_>>());
            },
        );
    }

    #[test]
    fn a_snapshot_holds_no_slot_that_was_being_overwritten() {
        race(
            || {
                let ring = Ring::<2>::new(2);
                ring.push([1, 1]);
                ring
            },
            |ring| [2, 3].map(|n| ring.push([n, n])),
            Ring::snapshot,
            |_, _, (first, slots)| assert!((first + 1..).zip(&slots).all(|(n, slot)| *slot == [n, n]), "{slots:?}"),
        );
    }
}
