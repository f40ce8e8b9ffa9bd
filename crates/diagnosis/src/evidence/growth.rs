//! Tells a level that keeps rising from one that settles, or rises and falls.

/// A rise covers at least this share of the run, and so many bins.
const MIN_SHARE_OF_RUN: f64 = 0.2;
const MIN_BINS: usize = 6;

/// Going back, it has begun where the slope is under this share of what it is at the end.
const FLAT: f64 = 0.2;

/// Each third of it holds at least this share of the whole.
const EACH_THIRD: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    /// `None` if it was rising from the start.
    pub onset: Option<usize>,
    pub from: f64,
    pub to: f64,
    /// At the end.
    pub per_bin: f64,
}

impl Growth {
    pub fn amount(&self) -> f64 {
        self.to - self.from
    }

    pub fn of(levels: &[f64]) -> Option<Self> {
        // What is freed again later is no leak.
        let mut floor = levels.to_vec();
        (1..floor.len()).rev().for_each(|bin| floor[bin - 1] = floor[bin - 1].min(floor[bin]));
        // A level that rises in jumps needs a wider view.
        [12, 5].into_iter().find_map(|parts| Self::seen_through(levels, &floor, (levels.len() / parts).max(2)))
    }

    fn seen_through(levels: &[f64], floor: &[f64], width: usize) -> Option<Self> {
        let last = floor.len().checked_sub(1).filter(|&last| last >= MIN_BINS)?;
        let recent = (last / 5).max(2);
        let per_bin = (floor[last] - floor[last - recent]) / recent as f64;
        let is_flat = |&bin: &usize| floor[bin] - floor[bin - width] < FLAT * per_bin * width as f64;
        let onset = (width..=last).rev().find(is_flat).map(|bin| bin - width / 5);
        let start = onset.unwrap_or_else(|| (0..width).rev().find(|&bin| floor[bin] <= floor[0]).unwrap_or(0));
        let (length, amount) = (last - start, floor[last] - floor[start]);
        let third = |n: usize| floor[start + length * (n + 1) / 3] - floor[start + length * n / 3];
        let is_steady = (0..3).all(|n| third(n) >= EACH_THIRD * amount) && per_bin * length as f64 >= 0.3 * amount;
        let is_new = levels[..start].iter().all(|&level| level < floor[start] + amount / 2.0);
        let is_long = length >= MIN_BINS.max((MIN_SHARE_OF_RUN * last as f64) as usize);
        let onset = Some(start).filter(|&start| start > width / 2);
        (amount > 0.0 && is_long && is_steady && is_new).then_some(Self {
            onset,
            from: floor[start],
            to: floor[last],
            per_bin,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn onset(level: impl Fn(f64) -> f64) -> Option<Option<usize>> {
        Growth::of(&(0..60).map(|bin| level(bin.into())).collect::<Vec<_>>()).map(|growth| growth.onset)
    }

    #[test]
    fn a_leak_is_dated() {
        assert_eq!(onset(|bin| 100.0 + bin), Some(None));
        assert_eq!(onset(f64::sqrt), Some(None));
        assert!(matches!(onset(|bin| (bin * 50.0).min(100.0) + (bin - 25.0).max(0.0)), Some(Some(23..=26))));
        assert!(matches!(onset(|bin| (bin - 20.0).max(0.0) + bin % 3.0), Some(Some(18..=22))));
        assert_eq!(onset(|bin| (bin / 8.0).floor()).map(|onset| onset.unwrap_or(0) < 8), Some(true));
    }

    #[test]
    fn a_cache_a_jump_and_a_sawtooth_are_none() {
        assert_eq!(onset(|bin| bin.min(40.0)), None);
        assert_eq!(onset(|bin| 1.0 - (-bin / 15.0).exp()), None);
        assert_eq!(onset(|bin| if bin > 52.0 { 9.0 } else { 1.0 }), None);
        assert_eq!(onset(|bin| bin % 20.0), None);
    }
}
