//! Carries fixed slots from one producer to one consumer.

use crate::sync::{AtomicU64, Ordering, fence, zeroes};

#[repr(align(64))]
#[derive(Default)]
struct OwnCacheLine(AtomicU64);

/// The consumer frees this many slots at a time, so that the producer seldom finds the tail's cache line taken.
const FREED_AT_ONCE: u64 = 512;

pub struct Ring<const WORDS: usize> {
    words: Box<[AtomicU64]>,
    capacity: u64,
    head: OwnCacheLine,
    tail: OwnCacheLine,
}

impl<const WORDS: usize> Ring<WORDS> {
    /// `capacity` is a power of two.
    pub fn new(capacity: u64) -> Self {
        assert!(capacity.is_power_of_two());
        Self { words: zeroes(capacity as usize * WORDS), capacity, head: Default::default(), tail: Default::default() }
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    #[inline(always)]
    fn cells(&self, position: u64) -> &[AtomicU64] {
        let first = (position & (self.capacity - 1)) as usize * WORDS;
        // SAFETY: the mask leaves a slot below `capacity`, and `new` made `WORDS` words for each.
        unsafe { self.words.get_unchecked(first..first + WORDS) }
    }

    #[inline]
    fn read(&self, position: u64) -> [u64; WORDS] {
        let cells = self.cells(position);
        std::array::from_fn(|i| cells[i].load(Ordering::Relaxed))
    }

    pub fn room(&self) -> u64 {
        self.capacity - (self.head.0.load(Ordering::Relaxed) - self.tail.0.load(Ordering::Acquire))
    }

    /// Overwrites the oldest slot if there is no room.
    #[inline(always)]
    pub fn push(&self, slot: [u64; WORDS]) {
        let head = self.head.0.load(Ordering::Relaxed);
        let cells = self.cells(head);
        // A reader that sees any of the new words then also sees the head that gives the old ones up.
        fence(Ordering::Release);
        cells.iter().zip(&slot).for_each(|(cell, &word)| cell.store(word, Ordering::Relaxed));
        self.head.0.store(head + 1, Ordering::Release);
    }

    /// Where the slot that will be pushed so many later lies.
    #[inline(always)]
    pub fn address_ahead(&self, slots: u64) -> *const AtomicU64 {
        self.cells(self.head.0.load(Ordering::Relaxed) + slots).as_ptr()
    }

    /// The words that the consumer is done with. They are the producer's alone, until it pushes again.
    pub fn vacant(&self) -> [&[AtomicU64]; 2] {
        let (before, after) = self.words.split_at((self.head() & (self.capacity - 1)) as usize * WORDS);
        let words = self.room() as usize * WORDS;
        [&after[..words.min(after.len())], &before[..words.saturating_sub(after.len())]]
    }

    /// How many slots have ever been pushed.
    #[inline(always)]
    pub fn head(&self) -> u64 {
        self.head.0.load(Ordering::Acquire)
    }

    /// Takes the slots before position `until`, oldest first. For a ring whose producer respects [`Ring::room`].
    #[inline]
    pub fn drain(&self, until: u64) -> impl Iterator<Item = [u64; WORDS]> {
        (self.tail.0.load(Ordering::Relaxed)..until).map(move |position| {
            let (words, next) = (self.read(position), position + 1);
            if next == until || next.is_multiple_of(FREED_AT_ONCE) {
                self.tail.0.store(next, Ordering::Release);
            }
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
        ring.drain(ring.head()).collect()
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
    fn vacant_words_can_be_wiped_while_the_consumer_reads() {
        race(
            || {
                let ring = Ring::<2>::new(2);
                ring.push([1, 1]);
                ring
            },
            |ring| {
                ring.push([2, 2]);
                ring.vacant().into_iter().flatten().for_each(|word| word.store(0, Ordering::Relaxed));
            },
            drain,
            |ring, (), early| assert_eq!([early, drain(ring)].concat(), [[1, 1], [2, 2]]),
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
