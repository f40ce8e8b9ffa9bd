//! Finds where steps became slower, in a series of steps per bin.
//!
//! It takes the stretch that falls most clearly below all that came before it, and then searches what is left.
//! Dips that come at regular intervals from the start, as checkpoints and evaluations do, are levelled first.

use std::ops::Range;

/// Steps that take less than this many times as long are not worth a finding.
const SLOWER: f64 = 1.2;
/// Within a slowdown, they must slow this much again for a second one.
const SLOWER_AGAIN: f64 = 1.5;

/// How many standard errors a slowdown stands out by.
const SIGNIFICANT: f64 = 4.5;

/// Warm-up ends at the first bin that comes this near to the usual pace, and takes no more than this share of a run.
const WARM: f64 = 1.12;
const MAX_WARM_UP: f64 = 0.3;

/// Creep begins where steps are this much slower than at first.
const CREEP_BEGINS: f64 = 1.06;

/// A fall to so many times slower, from a pace that had been level, is no part of any creep before it.
const JUMP: f64 = 1.3;

/// The bins before a sudden slowdown belong to it while they are this much slower, up to so many.
const EDGE: f64 = 1.12;
const MAX_EDGE: usize = 2;

/// A bin at its edge with so many times its median pace also holds steps from outside it. So many bins are left.
const PARTLY_QUICK: f64 = 1.5;
const MIN_INNER: usize = 3;

/// So few bins on the way to a much longer and deeper slowdown are its beginning.
const MAX_RAMP: usize = 6;

/// A bin below this share of the pace around it is part of a dip.
const DIP: f64 = 0.8;

/// Dips are alike if one loses this share of what the other does.
const ALIKE: f64 = 0.35;

const MIN_STEPS_BEFORE: f64 = 3.0;
const MAX_SLOWDOWNS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Sudden,
    Creep,
    /// Dips, with the usual pace between them.
    Intermittent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SlowBins {
    /// What it is compared with. Only for creep from the very start does that overlap it.
    pub before: Range<usize>,
    pub during: Range<usize>,
    /// The start of that, up to where another slowdown comes on top of it.
    pub own: Range<usize>,
    pub shape: Shape,
}

pub struct Series {
    pace: Vec<f64>,
    /// The fewest bins that make a past to compare with.
    min_baseline: usize,
    start: usize,
    /// The longest dip that has been levelled.
    longest_routine: usize,
    found: Vec<SlowBins>,
}

/// Returns the bin at which warm-up ends, and the slowdowns in order of time.
pub fn find(steps_by_bin: &[f64], active: Range<usize>, min_baseline: usize) -> (usize, Vec<SlowBins>) {
    let mut series = Series {
        pace: steps_by_bin.to_vec(),
        min_baseline,
        start: active.start,
        longest_routine: 0,
        found: Vec::new(),
    };
    series.start = series.end_of_warm_up(&active);
    series.level_brief_routine(&(series.start..active.end));
    series.search(series.start..active.end, SLOWER);
    series.found.sort_by_key(|slowdown| slowdown.during.start);
    series.join_ramps();
    untangle(&mut series.found);
    (series.start, series.found)
}

/// Makes sure that no time is lost twice: each is compared with a past that holds none of the others' beginnings.
fn untangle(slowdowns: &mut [SlowBins]) {
    for at in 1..slowdowns.len() {
        let (earlier, [later, ..]) = slowdowns.split_at_mut(at) else { continue };
        let earlier = &mut earlier[at - 1];
        if later.during.start <= earlier.during.end + 1 {
            earlier.during.end = earlier.during.end.max(later.during.end);
            earlier.own.end = earlier.own.end.min(later.during.start).max(earlier.own.start + 1);
            let settled = if earlier.shape == Shape::Creep { earlier.own.len() * 2 / 3 } else { 0 };
            later.before = earlier.own.start + settled..earlier.own.end;
        } else if later.before.start < earlier.during.end {
            let since = earlier.during.end..later.during.start;
            later.before = if 2 * since.len() >= earlier.before.len() { since } else { earlier.before.clone() };
        }
    }
}

impl SlowBins {
    fn new(before: Range<usize>, during: Range<usize>, shape: Shape) -> Self {
        Self { before, own: during.clone(), during, shape }
    }

    /// The bins that show it best: the later half of creep, and a sudden one without the edges that are partly quick.
    pub fn clearest_part(&self, pace: &[f64]) -> Range<usize> {
        let mut bins = self.own.clone();
        if self.shape == Shape::Creep {
            bins.start += bins.len() / 2;
        }
        let inner = quantile(pace[bins.clone()].iter().copied(), 0.5);
        for _ in 0..if self.shape == Shape::Sudden { MAX_EDGE + 1 } else { 0 } {
            bins.start += usize::from(bins.len() > MIN_INNER && pace[bins.start] > PARTLY_QUICK * inner);
            bins.end -= usize::from(bins.len() > MIN_INNER && pace[bins.end - 1] > PARTLY_QUICK * inner);
        }
        bins
    }
}

fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(0.0)
}

fn runs(bins: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    bins.collect::<Vec<_>>().chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}

impl Series {
    fn steps(&self, bins: Range<usize>) -> f64 {
        self.pace[bins].iter().sum()
    }

    fn mean(&self, bins: Range<usize>) -> f64 {
        self.steps(bins.clone()) / bins.len().max(1) as f64
    }

    fn end_of_warm_up(&self, active: &Range<usize>) -> usize {
        // Start-up may make a few of the steps' calls, and then go on for any length of time.
        let going = quantile(self.pace[active.clone()].iter().copied(), 0.8) / 10.0;
        let is_going = |&bin: &usize| self.pace[bin..active.end].iter().take(2).all(|&pace| pace >= going);
        let start = active.clone().find(is_going).unwrap_or(active.start);
        let early = |share: f64| start..start + ((active.end - start) as f64 * share) as usize;
        let usual = quantile(self.pace[early(0.4)].iter().copied(), 0.65);
        early(MAX_WARM_UP).find(|&bin| self.pace[bin] * WARM >= usual).unwrap_or(early(MAX_WARM_UP).end)
    }

    /// Brief dips stand out from the pace around them, in a slowed stretch as in any other.
    fn level_brief_routine(&mut self, range: &Range<usize>) {
        let reach = (range.len() / 10).max(4);
        let near = |bin: usize| bin.saturating_sub(reach).max(range.start)..(bin + reach + 1).min(range.end);
        let around: Vec<f64> = range.clone().map(|bin| quantile(self.pace[near(bin)].iter().copied(), 0.5)).collect();
        let share = |bin: usize| self.pace[bin] / around[bin - range.start];
        let lost = |dip: &Range<usize>| dip.clone().map(|bin| 1.0 - share(bin)).sum::<f64>();
        let mut dips = runs(range.clone().filter(|&bin| share(bin) < DIP));
        let usual = quantile(dips.iter().map(lost), 0.6);
        // The last may have been cut short.
        dips.retain(|dip| lost(dip) < usual / ALIKE && (lost(dip) >= ALIKE * usual || dip.end == range.end));
        if self.is_routine(range, &dips) {
            self.level(range, &dips);
        }
    }

    fn join_ramps(&mut self) {
        let mut found = std::mem::take(&mut self.found);
        found.dedup_by(|later, earlier| {
            let ramp = earlier.during.start..later.during.start;
            let [usual, on_ramp, after] =
                [&earlier.before, &ramp, &later.during].map(|bins| 1.0 / self.mean(bins.clone()));
            let is_brief = ramp.len() <= MAX_RAMP && 4 * ramp.len() <= later.during.len();
            let is_on_the_way = ramp.len() <= MAX_EDGE || 3.0 * (on_ramp - usual) >= after - usual;
            let joins = is_brief && is_on_the_way && later.during.start <= earlier.during.end;
            if joins {
                let during = ramp.start..later.during.end.max(earlier.during.end);
                *earlier = SlowBins::new(earlier.before.clone(), during, later.shape);
            }
            joins
        });
        self.found = found;
    }

    fn search(&mut self, range: Range<usize>, slower: f64) {
        let Some(slowdown) = self.clearest(&range, slower).filter(|_| self.found.len() < MAX_SLOWDOWNS) else {
            return;
        };
        self.found.push(slowdown.clone());
        self.search(slowdown.before, slower);
        if slowdown.shape == Shape::Sudden {
            self.search(slowdown.during.start + 1..slowdown.during.end, SLOWER_AGAIN);
        }
        self.search(slowdown.during.end..range.end, slower);
    }

    fn clearest(&mut self, range: &Range<usize>, slower: f64) -> Option<SlowBins> {
        // A program may have several routines, such as logging often and evaluating rarely.
        for _ in 0..4 {
            let mut during = self.candidate(range, slower)?;
            let usual = self.mean(range.start..during.start);
            let slow = self.mean(during.clone());
            let dips = self.dips(range, &during, usual, usual.midpoint(slow).max(DIP * usual));
            if self.is_routine(range, &dips) {
                self.level(range, &dips);
                continue;
            }
            let mut shape = Shape::Sudden;
            if let [first, _, .., last] = &dips[..] {
                let longest_calm = dips.windows(2).map(|pair| pair[1].start - pair[0].end).max().unwrap_or(0);
                let end = if range.end - last.end <= longest_calm + 1 { range.end } else { last.end };
                during = first.start..end;
                shape = Shape::Intermittent;
            } else {
                during.end = self.end_of_stretch(during.start..range.end, usual.midpoint(slow).max(usual / slower));
            }
            let slowdown = self.with_onset(range, during, shape);
            let may_be_routine = slowdown.during.end == range.end && slowdown.during.len() <= self.longest_routine;
            return (!may_be_routine && self.is_significant(&slowdown, slower)).then_some(slowdown);
        }
        None
    }

    fn candidate(&self, range: &Range<usize>, slower: f64) -> Option<Range<usize>> {
        let mut best = (0.0, None);
        for start in range.start + self.min_baseline..range.end {
            let past = (start - range.start) as f64;
            let usual = self.mean(range.start..start);
            let mut steps = 0.0;
            for end in start + 1..=range.end {
                steps += self.pace[end - 1];
                let length = (end - start) as f64;
                let contrast = (usual - steps / length).powi(2) * past * length / (past + length);
                if steps / length * slower <= usual && contrast > best.0 && usual * past >= MIN_STEPS_BEFORE {
                    best = (contrast, Some(start..end));
                }
            }
        }
        best.1
    }

    /// The runs of bins below `threshold` that lose about as much as the worst one in `during`, or more.
    fn dips(&self, range: &Range<usize>, during: &Range<usize>, usual: f64, threshold: f64) -> Vec<Range<usize>> {
        let mut dips = runs(range.clone().filter(|&bin| self.pace[bin] < threshold));
        let lost = |dip: &Range<usize>| usual * dip.len() as f64 - self.steps(dip.clone());
        let worst =
            dips.iter().filter(|dip| dip.start < during.end && during.start < dip.end).map(lost).fold(0.0, f64::max);
        let is_alike = |dip: &Range<usize>| lost(dip) >= ALIKE * worst;
        // The last of several may have been cut short.
        let are_several = dips.iter().filter(|dip| is_alike(dip)).count() > 1;
        dips.retain(|dip| is_alike(dip) || (are_several && dip.end == range.end));
        dips
    }

    /// Whether the dips come after about as many steps each time, or so often that the first proves nothing.
    fn is_routine(&self, range: &Range<usize>, dips: &[Range<usize>]) -> bool {
        let [first, .., last] = dips else { return false };
        let between: Vec<f64> = dips.windows(2).map(|pair| self.steps(pair[0].end..pair[1].start)).collect();
        let usual = quantile(between.iter().copied(), 0.5);
        let longest = between.iter().copied().fold(0.0, f64::max);
        // Warm-up counts towards the first of them.
        let from = if range.start == self.start { 0 } else { range.start };
        let lead = self.steps(from..first.start);
        let tail = self.steps(last.end..range.end);
        let is_even = between.iter().all(|&steps| steps <= 1.3 * usual)
            && lead.max(tail) <= 1.3 * usual + self.mean(range.clone());
        let is_frequent =
            dips.len() >= 4 && self.steps(range.start..first.start) <= 1.5 * longest && tail <= 2.0 * longest;
        let third = range.len() / 3;
        let early = dips.iter().filter(|dip| dip.start < range.start + third).count();
        let is_gaining = dips.iter().filter(|dip| dip.end > range.end - third).count() > 2 * early + 1;
        let is_pair = (range.start != self.start || lead >= 0.7 * usual) && 2 * last.len() <= 3 * first.len() + 2;
        (is_frequent && !is_gaining) || (is_even && (dips.len() > 2 || is_pair))
    }

    /// Gives the dips, and the bins that they cut into, the pace of their surroundings.
    fn level(&mut self, range: &Range<usize>, dips: &[Range<usize>]) {
        let original = self.pace.clone();
        self.longest_routine = dips.iter().map(Range::len).fold(self.longest_routine, usize::max);
        for dip in dips {
            let widened = |by: usize| dip.start.saturating_sub(by).max(range.start)..(dip.end + by).min(range.end);
            let around = quantile(widened(4).filter(|bin| !dip.contains(bin)).map(|bin| original[bin]), 0.6);
            self.pace[widened(1)].iter_mut().for_each(|pace| *pace = pace.max(around));
        }
    }

    /// How far from its start `range` stays below `threshold`, on the whole.
    fn end_of_stretch(&self, range: Range<usize>, threshold: f64) -> usize {
        let length = self.run_below(range.clone(), threshold).max(1);
        // The last bin may be cut short or hold a last, odd step.
        if length + 1 >= range.len() { range.end } else { range.start + length }
    }

    fn run_below(&self, bins: impl Iterator<Item = usize>, threshold: f64) -> usize {
        let mut shortfall = 0.0;
        let mut best = (0.0, 0);
        for (passed, bin) in bins.enumerate() {
            shortfall += threshold - self.pace[bin];
            best = if shortfall > best.0 { (shortfall, passed + 1) } else { best };
        }
        best.1
    }

    /// If the pace was already falling on the way to `during`, follows it back to where that began.
    fn with_onset(&self, range: &Range<usize>, mut during: Range<usize>, shape: Shape) -> SlowBins {
        let near = (range.len() / 16).max(2);
        let first_pace = |onset: usize| self.mean(range.start..range.start + ((onset - range.start) / 2).max(2));
        let just_before = self.mean(during.start.saturating_sub(near).max(range.start)..during.start);
        let just_after = self.mean(during.start..(during.start + near).min(during.end));
        let earlier = self.mean(
            during.start.saturating_sub(2 * near).max(range.start)
                ..during.start.saturating_sub(near).max(range.start + 1),
        );
        let at_first = first_pace(during.start);
        let was_falling = at_first - just_before >= 0.35 * (at_first - just_after);
        let is_leap = just_before >= JUMP * just_after && earlier - just_before < (just_before - just_after) / 4.0;
        if !was_falling || is_leap || (shape == Shape::Intermittent && during.end < range.end) {
            let edge = (range.start + self.min_baseline..during.start).rev().take(MAX_EDGE);
            let usual = self.mean(range.start..during.start);
            during.start -= edge.take_while(|&bin| self.pace[bin] * EDGE < usual).count();
            return SlowBins::new(range.start..during.start, during, shape);
        }
        while let back @ 1.. =
            self.run_below((range.start..during.start).rev(), first_pace(during.start) / CREEP_BEGINS)
        {
            during.start -= back;
        }
        match during.start < range.start + self.min_baseline {
            true => SlowBins::new(range.start..range.start + 2, range.start..during.end, Shape::Creep),
            false => SlowBins::new(range.start..during.start, during, Shape::Creep),
        }
    }

    fn is_significant(&self, SlowBins { before, during, shape, .. }: &SlowBins, slower: f64) -> bool {
        let worst =
            if *shape == Shape::Creep { during.start + during.len() * 2 / 3..during.end } else { during.clone() };
        let usual = self.mean(before.clone());
        let slow = self.mean(worst.clone());
        let changes = self.pace[before.start..before.end.max(before.start + 8).min(during.end)].windows(2);
        // The median change between neighbours is about one standard deviation.
        let noise = quantile(changes.map(|pair| (pair[1] - pair[0]).abs()), 0.5);
        let error = noise * (1.0 / before.len() as f64 + (slow / usual).max(0.25) / worst.len() as f64).sqrt();
        before.len() >= 2 && slow * slower <= usual && usual - slow >= SIGNIFICANT * error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a program whose step takes `length(step, time)` bins, within 5 %, for 100 bins.
    fn found(seed: u64, length: impl Fn(u64, f64) -> f64) -> Vec<(usize, usize, Shape)> {
        let mut by_bin = vec![0.0; 100];
        let mut now = 0.0;
        let mut random = seed;
        let mut noise = || {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            0.95 + (random >> 40) as f64 / (1 << 24) as f64 / 10.0
        };
        let speeds: Vec<f64> = (0..100).map(|_| noise()).collect();
        for step in 1.. {
            now += length(step, now) * speeds[now as usize];
            let Some(steps) = by_bin.get_mut(now as usize) else { break };
            *steps += 1.0;
        }
        let slowdowns = find(&by_bin, 0..100, 5).1;
        slowdowns.into_iter().map(|found| (found.during.start, found.during.end, found.shape)).collect()
    }

    fn for_all_seeds(length: impl Fn(u64, f64) -> f64, is_right: impl Fn(&[(usize, usize, Shape)]) -> bool) {
        for seed in 0..30 {
            let found = found(seed, &length);
            assert!(is_right(&found), "seed {seed}: {found:?}");
        }
    }

    const STEP: f64 = 0.01;

    fn with_pauses(step: u64, every: u64, pause: f64) -> f64 {
        STEP + if step.is_multiple_of(every) { pause } else { 0.0 }
    }

    #[test]
    fn routine_is_no_slowdown() {
        let none = <[_]>::is_empty;
        for_all_seeds(|_, _| STEP, none);
        for_all_seeds(|_, now| if now < 15.0 { 4.0 * STEP } else { STEP }, none);
        for (every, pause) in [(170, 0.6), (450, 1.0), (1100, 4.0), (2600, 9.0), (3500, 3.0)] {
            for_all_seeds(|step, _| with_pauses(step, every, pause), none);
        }
        for_all_seeds(|step, _| if step % 2000 >= 1700 { 3.0 * STEP } else { STEP }, none);
        for_all_seeds(|step, _| if step % 3000 >= 1500 { STEP / 3.0 } else { STEP }, none);
    }

    #[test]
    fn the_way_into_a_slowdown_is_not_another() {
        for (ramp_bins, on_ramp) in [(1.0, 1.4), (5.0, 2.7)] {
            let factor =
                |now: f64| [1.0, on_ramp, 4.2][usize::from(now >= 30.0) + usize::from(now >= 30.0 + ramp_bins)];
            for_all_seeds(|_, now| STEP * factor(now), |it| matches!(it, [(29..=31, 100, _)]));
        }
    }

    #[test]
    fn changes_and_episodes_are_found_where_they_are() {
        for_all_seeds(
            |step, now| {
                if step == 2 {
                    50.0
                } else if now < 80.0 {
                    STEP
                } else {
                    1.5 * STEP
                }
            },
            |it| matches!(it, [(79..=81, 100, _)]),
        );
        let slowed = |now: f64, range: Range<f64>, by: f64| if range.contains(&now) { by } else { 1.0 };
        for_all_seeds(
            |_, now| STEP * slowed(now, 70.0..100.0, 1.35),
            |it| matches!(it, [(69..=71, 100, Shape::Sudden)]),
        );
        for_all_seeds(
            |_, now| STEP * slowed(now, 30.0..45.0, 2.0),
            |it| matches!(it, [(29..=31, 44..=46, Shape::Sudden)]),
        );
        for_all_seeds(
            |step, now| with_pauses(step, 1100, 2.0) * slowed(now, 0.0..8.0, 3.0) * slowed(now, 60.0..100.0, 2.0),
            |it| matches!(it, [(57..=61, 100, Shape::Sudden)]),
        );
        for_all_seeds(
            |_, now| STEP * slowed(now, 20.0..30.0, 2.0) * slowed(now, 80.0..100.0, 3.0),
            |it| matches!(it, [(19..=21, 29..=31, _), (79..=81, 100, _)]),
        );
        for_all_seeds(
            |step, now| if now < 40.0 { STEP } else { with_pauses(step, 500, 2.0) },
            |it| matches!(it, [(39..=45, 100, Shape::Intermittent)]),
        );
    }

    #[test]
    fn creep_is_dated_before_steps_are_a_quarter_slower() {
        let creep = |from: f64, per_bin: f64| move |_, now: f64| STEP * (1.0 + per_bin * (now - from).max(0.0));
        for_all_seeds(creep(40.0, 0.05), |it| matches!(it, [(36..=45, 100, Shape::Creep)]));
        for_all_seeds(creep(30.0, 0.008), |it| matches!(it, [(26..=61, 100, Shape::Creep)]));
        for_all_seeds(creep(0.0, 0.02), |it| matches!(it, [(0..=12, 100, Shape::Creep)]));
    }
}
