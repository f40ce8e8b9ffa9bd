//! Tells a level that keeps rising from one that settles, or rises and falls.
//!
//! Every length is a share of the run, so the answer does not depend on how many bins that has.

/// The rate is that of this last share of the run. A shorter rise cannot be told from one phase of the program.
pub const RECENT_SHARE: f64 = 0.2;

/// A rise takes at least so many bins, which is 3 s or more. A program may spend less on building its data.
/// The run is also searched for the onset in windows of one in so many parts.
const MIN_BINS: usize = 12;

/// A slope under this share of another is flat beside it. A leak that slows the steps in proportion keeps a half.
const FLAT: f64 = 0.3;

/// A rise goes on in each of so many parts of it, which one jump or two do not.
const PARTS: usize = 3;

/// One amount accounts for another if it is this share of it.
pub const MOST: f64 = 0.5;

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

    /// The rise that lasts to the end of `levels`, if there is one that `matters`.
    pub fn of(levels: &[f64], matters: &dyn Fn(&Growth) -> bool) -> Option<Self> {
        let floor = floor_of(levels);
        let narrow = levels.len() / MIN_BINS;
        // A level that rises in jumps needs a wider view.
        let wide_view = || Self::seen_through(levels, &floor, recent_bins(levels));
        // The first steps may take far more than leaks in all the others.
        let after_warm_up =
            || Self::seen_through(&levels[narrow..], &floor[narrow..], narrow).filter(|it| it.onset.is_none());
        let growth = Self::seen_through(levels, &floor, narrow).or_else(wide_view).or_else(after_warm_up);
        let growth = growth.filter(matters)?;
        // A leak that only sped up then, as it does when the steps do, is older.
        let earlier = growth.onset.and_then(|onset| Self::of(&floor[..onset], matters));
        Some(earlier.map_or(growth, |Self { onset, from, .. }| Self { onset, from, ..growth }))
    }

    /// That, or else a rise that has since become slower or stopped, without falling back.
    pub fn or_levelled_off(levels: &[f64], matters: &dyn Fn(&Growth) -> bool) -> Option<Self> {
        Self::of(levels, matters).or_else(|| {
            let floor = floor_of(levels);
            let recent = Some(recent_bins(levels)).filter(|&recent| recent > 0)?;
            let last = floor.len() - 1;
            let mut earlier_ends = (MIN_BINS..last).rev().step_by(recent.div_ceil(PARTS));
            let earlier = earlier_ends.find_map(|end| Self::of(&floor[..=end], matters))?;
            Some(Self { to: floor[last], per_bin: (floor[last] - floor[last - recent]) / recent as f64, ..earlier })
        })
    }

    /// Goes back from the end until `floor` is flat for `width` bins.
    fn seen_through(levels: &[f64], floor: &[f64], width: usize) -> Option<Self> {
        let last = floor.len().checked_sub(1).filter(|&last| last >= MIN_BINS)?;
        let slope = |from: usize, to: usize| (floor[to] - floor[from]) / (to - from) as f64;
        let recent = recent_bins(floor);
        let per_bin = slope(last - recent, last);
        let flat_until = (width..=last).rev().find(|&bin| slope(bin - width, bin) < FLAT * per_bin);
        // That window already holds the beginning of the rise.
        let overlap = (FLAT * width as f64) as usize;
        let first_rise = || (0..width).rev().find(|&bin| floor[bin] <= floor[0]).unwrap_or(0);
        let start = flat_until.map_or_else(first_rise, |bin| bin - overlap);
        let length = Some(last - start).filter(|&length| length >= MIN_BINS.max(recent))?;

        let onset = Some(start).filter(|&start| start as f64 > MOST * width as f64);
        let growth = Self { onset, from: floor[start], to: floor[last], per_bin };
        let edge = |part: usize| start + length * part / PARTS;
        let slopes = (0..PARTS).map(|part| slope(edge(part), edge(part + 1)));
        let is_steady = slopes.chain([per_bin]).all(|part| part > FLAT * slope(start, last));
        let is_new = levels[..start].iter().all(|&level| level < growth.from + MOST * growth.amount());
        (is_steady && is_new).then_some(growth)
    }
}

fn recent_bins(levels: &[f64]) -> usize {
    (RECENT_SHARE * levels.len() as f64) as usize
}

/// The lowest that the level is from each bin on, since what is freed again later is no leak.
fn floor_of(levels: &[f64]) -> Vec<f64> {
    let mut floor = levels.to_vec();
    for bin in (1..floor.len()).rev() {
        floor[bin - 1] = floor[bin - 1].min(floor[bin]);
    }
    floor
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a level over 60 s, in whole seconds. Each is tried in few bins and in very many.
    fn onsets(level: impl Fn(f64) -> f64) -> [Option<Option<usize>>; 3] {
        [60, 240, 10_080].map(|bins| {
            let levels: Vec<f64> = (0..bins).map(|bin| level(60.0 * bin as f64 / bins as f64)).collect();
            let growth = Growth::of(&levels, &|growth| growth.amount() >= 1.0)?;
            Some(growth.onset.map(|bin| 60 * bin / bins))
        })
    }

    /// From 0 to 1.
    fn noise(second: f64) -> f64 {
        ((second * 12.9898).sin() * 43_758.545).rem_euclid(1.0)
    }

    #[test]
    fn a_leak_is_dated() {
        assert_eq!(onsets(|second| 100.0 + second), [Some(None); 3]);
        assert_eq!(onsets(f64::sqrt), [Some(None); 3]);
        assert_eq!(onsets(|second| (second * 200.0).min(500.0) + second), [Some(None); 3]);
        let after_set_up = onsets(|second| (second * 50.0).min(100.0) + (second - 25.0).max(0.0));
        assert!(after_set_up.iter().all(|it| matches!(it, Some(Some(23..=26)))), "{after_set_up:?}");
        let noisy = onsets(|second| (second - 20.0).max(0.0) + 3.0 * noise(second));
        assert!(noisy.iter().all(|it| matches!(it, Some(Some(18..=22)))), "{noisy:?}");
        let in_jumps = onsets(|second| (second / 8.0).floor());
        assert!(in_jumps.iter().all(|it| matches!(it, Some(None | Some(..8)))), "{in_jumps:?}");
    }

    #[test]
    fn a_leak_that_speeds_up_is_dated_by_its_beginning() {
        assert_eq!(onsets(|second| second + 6.0 * (second - 35.0).max(0.0)), [Some(None); 3]);
    }

    #[test]
    fn a_cache_a_jump_a_sawtooth_and_noise_are_none() {
        type Shape = fn(f64) -> f64;
        let shapes: [(&str, Shape); 8] = [
            ("full cache", |second| second.min(40.0)),
            ("filling cache", |second| 100.0 - 100.0 * (-second / 15.0).exp()),
            ("jump", |second| if second > 52.0 { 9.0 } else { 1.0 }),
            ("two jumps", |second| 9.0 * (second / 25.0).floor()),
            ("last phase", |second| (second - 52.0).max(0.0)),
            ("sawtooth", |second| second % 20.0),
            ("two teeth", |second| second % 30.0),
            ("noise", |second| 100.0 * noise(second)),
        ];
        for (name, shape) in shapes {
            assert_eq!(onsets(shape), [None; 3], "{name}");
        }
    }

    #[test]
    fn a_queue_that_has_levelled_off_is_still_found() {
        let levels: Vec<f64> = (0..60).map(|bin| 100.0 * f64::from(bin.min(30))).collect();
        assert_eq!(Growth::of(&levels, &|_| true), None);
        let growth = Growth::or_levelled_off(&levels, &|_| true).unwrap();
        assert_eq!((growth.to, growth.per_bin), (3000.0, 0.0));
    }
}
