//! Counters with one writer and one reader, which therefore need no locked instructions.

use once_cell::race::OnceBox;

use crate::sync::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Count {
    total: AtomicU64,
    /// The reader's own note of what it has seen.
    taken: AtomicU64,
}

impl Count {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.total.store(self.total().wrapping_add(amount), Relaxed);
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// What `take` would return.
    pub fn untaken(&self) -> u64 {
        self.total().wrapping_sub(self.taken.load(Relaxed))
    }

    /// The rise since the last `take`.
    pub fn take(&self) -> u64 {
        let total = self.total();
        let taken = self.taken.load(Relaxed);
        self.taken.store(total, Relaxed);
        total.wrapping_sub(taken)
    }
}

/// The least value since the last `take`. It is stored inverted, so that zero means none.
#[derive(Default)]
pub struct Minimum(AtomicU64);

impl Minimum {
    #[inline]
    pub fn offer(&self, value: u64) {
        if !value > self.0.load(Relaxed) {
            self.0.fetch_max(!value, Relaxed);
        }
    }

    pub fn take(&self) -> Option<u64> {
        Some(!self.0.swap(0, Relaxed)).filter(|&value| value != u64::MAX)
    }
}

/// The lesser of two values, either of which may be missing.
pub fn min_of(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

/// An array whose pages of `PAGE` items are allocated when first used.
pub struct Paged<T, const PAGE: usize>(Box<[OnceBox<[T; PAGE]>]>);

impl<T: Default, const PAGE: usize> Paged<T, PAGE> {
    pub fn new(len: usize) -> Self {
        Self((0..len.div_ceil(PAGE)).map(|_| OnceBox::new()).collect())
    }

    #[inline]
    pub fn get(&self, index: usize) -> &T {
        let page = &self.0[index / PAGE];
        &page.get().unwrap_or_else(|| Self::allocate(page))[index % PAGE]
    }

    #[cold]
    fn allocate(page: &OnceBox<[T; PAGE]>) -> &[T; PAGE] {
        page.get_or_init(|| Box::new(std::array::from_fn(|_| T::default())))
    }

    /// The items of the pages in use, with their indices.
    pub fn used(&self) -> impl Iterator<Item = (usize, &T)> {
        let pages = self.0.iter().enumerate().filter_map(|(number, page)| Some((number * PAGE, page.get()?)));
        pages.flat_map(|(first, page)| (first..).zip(page))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::race;

    #[test]
    fn a_count_is_taken_once_whenever_it_is_read() {
        race(
            Count::default,
            |count| [3, 1 << 40].into_iter().for_each(|amount| count.add(amount)),
            |count| count.take() + count.take(),
            |count, (), early| assert_eq!(early + count.take(), (1 << 40) + 3),
        );
    }

    #[test]
    fn the_least_value_reaches_one_reading_or_the_next() {
        race(
            Minimum::default,
            |shortest| [5, 2, 9].into_iter().for_each(|value| shortest.offer(value)),
            Minimum::take,
            |shortest, (), early| assert_eq!(min_of(early, shortest.take()), Some(2)),
        );
    }
}
