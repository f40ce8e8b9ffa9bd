//! A sequence lock: a few words that one thread publishes and clears, and another may read at any time.

use crate::sync::{AtomicU64, Ordering, fence};

#[derive(Default)]
pub struct SeqLock {
    /// 0 while nothing is published.
    stamp: AtomicU64,
    words: [AtomicU64; 3],
}

impl SeqLock {
    /// `stamp` differs from those before it, and the words before have been cleared.
    #[inline]
    pub fn publish(&self, stamp: u64, words: [u64; 3]) {
        // A reader that sees any of the new words then also sees that the old stamp is gone.
        fence(Ordering::Release);
        self.words.iter().zip(words).for_each(|(cell, word)| cell.store(word, Ordering::Relaxed));
        self.stamp.store(stamp, Ordering::Release);
    }

    #[inline]
    pub fn clear(&self) {
        self.stamp.store(0, Ordering::Release);
    }

    /// Of the latest words, cleared or not.
    pub fn first_word(&self) -> u64 {
        self.words[0].load(Ordering::Relaxed)
    }

    /// `None` also if it was cleared while it was being read.
    pub fn read(&self) -> Option<(u64, [u64; 3])> {
        let stamp = self.stamp.load(Ordering::Acquire);
        let words = self.words.each_ref().map(|word| word.load(Ordering::Relaxed));
        fence(Ordering::Acquire);
        (stamp != 0 && self.stamp.load(Ordering::Relaxed) == stamp).then_some((stamp, words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::race;

    #[test]
    fn a_reader_never_mixes_two_versions() {
        race(
            SeqLock::default,
            |lock| {
                lock.publish(1, [1; 3]);
                lock.clear();
                lock.publish(2, [2; 3]);
            },
            SeqLock::read,
            |lock, (), read| {
                assert!(read.is_none_or(|(stamp, words)| words == [stamp; 3]), "{read:?}");
                assert_eq!(lock.read(), Some((2, [2; 3])));
            },
        );
    }
}
