//! A few words that one thread posts and takes down again, and another may read at any time.

use crate::sync::{AtomicU64, Ordering, fence};

#[derive(Default)]
pub struct Notice {
    /// 0 while nothing is posted.
    stamp: AtomicU64,
    words: [AtomicU64; 3],
}

impl Notice {
    /// `stamp` differs from those before it, and the notice before has been cleared.
    #[inline]
    pub fn post(&self, stamp: u64, words: [u64; 3]) {
        // A reader that sees any of the new words then also sees that the old stamp is gone.
        fence(Ordering::Release);
        self.words.iter().zip(words).for_each(|(cell, word)| cell.store(word, Ordering::Relaxed));
        self.stamp.store(stamp, Ordering::Release);
    }

    #[inline]
    pub fn clear(&self) {
        self.stamp.store(0, Ordering::Release);
    }

    /// Of the latest notice, posted or not.
    pub fn first_word(&self) -> u64 {
        self.words[0].load(Ordering::Relaxed)
    }

    /// `None` also if it was taken down while it was being read.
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
    fn a_reader_never_mixes_two_notices() {
        race(
            Notice::default,
            |notice| {
                notice.post(1, [1; 3]);
                notice.clear();
                notice.post(2, [2; 3]);
            },
            Notice::read,
            |notice, (), read| {
                assert!(read.is_none_or(|(stamp, words)| words == [stamp; 3]), "{read:?}");
                assert_eq!(notice.read(), Some((2, [2; 3])));
            },
        );
    }
}
