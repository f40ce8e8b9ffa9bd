//! Notices that the Python program has ended, so that this is written at once.
//!
//! If it has ended early, the other ranks fail. The launcher may then stop this one before its next regular write.

use perfmpi_format::stacks::NO_FRAME;

/// One sample may just be unreadable.
const SAMPLES_WITHOUT_PYTHON: u32 = 2;

/// A compiled program that calls Python leaves it again and again.
const MIN_PAUSE_NS: u64 = 60_000_000_000;

#[derive(Default)]
pub struct PythonEnd {
    /// `None` unless Python has run since the last end.
    samples_since_python: Option<u32>,
    is_suspected: bool,
    quiet_until_ns: u64,
}

impl PythonEnd {
    /// For each sample of the main thread.
    pub fn note(&mut self, frame: u32) {
        let one_more = self.samples_since_python.map(|samples| samples.saturating_add(1));
        self.samples_since_python = if frame == NO_FRAME { one_more } else { Some(0) };
        self.is_suspected = self.samples_since_python == Some(SAMPLES_WITHOUT_PYTHON - 1);
    }

    /// True once if the next sample may show an end.
    pub fn take_suspicion(&mut self, now_ns: u64) -> bool {
        std::mem::take(&mut self.is_suspected) && now_ns >= self.quiet_until_ns
    }

    /// True once for an end.
    pub fn take(&mut self, now_ns: u64) -> bool {
        let has_ended = self.samples_since_python.take_if(|samples| *samples >= SAMPLES_WITHOUT_PYTHON).is_some();
        let is_news = has_ended && now_ns >= self.quiet_until_ns;
        if is_news {
            self.quiet_until_ns = now_ns + MIN_PAUSE_NS;
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_needs_python_and_then_two_samples_without_and_comes_once_a_minute() {
        let mut end = PythonEnd::default();
        let mut ends = |frames: &[u32], now_ns| {
            let is_end = |&&frame: &&u32| {
                end.note(frame);
                end.take(now_ns)
            };
            frames.iter().filter(is_end).count()
        };
        assert_eq!(ends(&[NO_FRAME, NO_FRAME, 7, NO_FRAME, 7], 0), 0);
        assert_eq!(ends(&[NO_FRAME, NO_FRAME, NO_FRAME], 0), 1);
        assert_eq!(ends(&[7, NO_FRAME, NO_FRAME], 1), 0);
        assert_eq!(ends(&[7, NO_FRAME, NO_FRAME], MIN_PAUSE_NS), 1);
    }

    #[test]
    fn the_first_sample_without_python_is_suspected_once() {
        let mut end = PythonEnd::default();
        let suspicions = [NO_FRAME, 7, NO_FRAME, NO_FRAME].map(|frame| {
            end.note(frame);
            [end.take_suspicion(0), end.take_suspicion(0)]
        });
        assert_eq!(suspicions, [[false, false], [false, false], [true, false], [false, false]]);
    }
}
