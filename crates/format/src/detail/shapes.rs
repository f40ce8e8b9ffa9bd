//! Finds the calls of a frame that differ from an earlier one only in their times and numbers.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// What must be equal in two parts of one shape.
pub type Outline = [u64; 4];

const SLOTS: usize = 1024;

/// Past so many outlines, further shapes are numbered but not remembered.
const MAX_OUTLINES: usize = 2048;

#[derive(Clone, Copy)]
struct Known {
    head: u64,
    number: u32,
    first: u16,
    parts: u8,
    /// The slot of the shape that followed it last time.
    next: u16,
}

/// No call has so many parts in a shape.
const VACANT: Known = Known { head: 0, number: 0, first: 0, parts: u8::MAX, next: 0 };

pub struct Shapes {
    outlines: Vec<Outline>,
    by_hash: Box<[Known; SLOTS]>,
    last_slot: usize,
    count: u32,
}

impl Default for Shapes {
    fn default() -> Self {
        Self { outlines: Vec::new(), by_hash: Box::new([VACANT; SLOTS]), last_slot: 0, count: 0 }
    }
}

impl Shapes {
    pub fn clear(&mut self) {
        self.outlines.clear();
        for known in self.by_hash.iter_mut() {
            known.parts = VACANT.parts;
        }
        self.count = 0;
    }

    /// The number of this shape. If it has none, it gets the next.
    #[inline(always)]
    pub fn look_up(&mut self, head: u64, parts: impl ExactSizeIterator<Item = Outline> + Clone) -> Option<u32> {
        let expected = usize::from(self.by_hash[self.last_slot % SLOTS].next) % SLOTS;
        if !self.holds(expected, head, parts.clone()) {
            return self.search(head, parts);
        }
        self.last_slot = expected;
        Some(self.by_hash[expected].number)
    }

    #[inline(always)]
    fn holds(&self, slot: usize, head: u64, parts: impl ExactSizeIterator<Item = Outline>) -> bool {
        let known = &self.by_hash[slot];
        let is_same = |(a, b): (&Outline, Outline)| (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) == 0;
        (known.head, known.parts.into()) == (head, parts.len())
            && self.outlines[known.first.into()..].iter().zip(parts).all(is_same)
    }

    #[inline(never)]
    fn search(&mut self, head: u64, parts: impl ExactSizeIterator<Item = Outline> + Clone) -> Option<u32> {
        let hash = parts
            .clone()
            .flatten()
            .fold(FxBuildHasher.hash_one(head), |hash, word| FxBuildHasher.hash_one((hash, word)));
        let slot = hash as usize % SLOTS;
        self.by_hash[std::mem::replace(&mut self.last_slot, slot)].next = slot as u16;
        if self.holds(slot, head, parts.clone()) {
            return Some(self.by_hash[slot].number);
        }
        if self.outlines.len() < MAX_OUTLINES {
            let number = self.count;
            let first = self.outlines.len() as u16;
            let next = self.by_hash[slot].next;
            self.by_hash[slot] = Known { head, number, first, parts: parts.len() as u8, next };
            self.outlines.extend(parts);
        }
        self.count += 1;
        None
    }
}
