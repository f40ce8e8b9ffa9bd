//! Programs whose step times are known, in seeded noise. A bin is a second unless a test says otherwise.

use std::ops::Range;

use super::*;

const SEEDS: u64 = 30;
const STEP: f64 = 0.01;

struct Machine {
    bins: usize,
    bin_s: i64,
    /// How far the speed of a bin lies from the usual, at most.
    scatter: f64,
    /// The share of that which carries over into the next bin.
    drift: f64,
}

const BUSY: Machine = Machine { bins: 100, bin_s: 1, scatter: 0.05, drift: 0.0 };
const STEADY: Machine = Machine { scatter: 0.008, ..BUSY };
const TEN_HOURS: Machine = Machine { bins: 3600, bin_s: 10, scatter: 0.008, drift: 0.5 };
const WEEK: Machine = Machine { bins: 10_080, bin_s: 60, ..TEN_HOURS };

fn uniform(seed: u64) -> impl FnMut() -> f64 {
    let mut state = seed;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f64 / (1 << 24) as f64
    }
}

impl Machine {
    /// Runs a program whose step takes `length(step, time)` bins.
    fn run(&self, seed: u64, length: impl Fn(u64, f64) -> f64) -> Changes {
        let mut random = uniform(seed);
        let mut error = 0.0;
        let mut next_speed = |_| {
            error = self.drift * error + self.scatter * (2.0 * random() - 1.0);
            1.0 + error
        };
        let speeds: Vec<f64> = (0..self.bins).map(&mut next_speed).collect();
        let axis = Axis::even((0, self.bins as i64 * self.bin_s * 1_000_000_000), self.bins);
        let mut by_bin = vec![0.0; self.bins];
        let (mut now, mut step) = (0.0, 1);
        while let Some(speed) = speeds.get(now as usize) {
            let end = now + length(step, now) * speed;
            let span = ((now * axis.bin_ns as f64) as i64, (end * axis.bin_ns as f64) as i64);
            axis.spread(span).for_each(|(bin, share)| by_bin[bin] += share);
            (now, step) = (end, step + 1);
        }
        find(&axis, &by_bin, axis.whole(), false)
    }

    fn always(&self, length: impl Fn(u64, f64) -> f64, is_right: impl Fn(&[(usize, usize, Shape)]) -> bool) {
        for seed in 0..if self.bins > BUSY.bins { 3 } else { SEEDS } {
            let outline = |it: &Slowdown| (it.whole.bins.start.index(), it.whole.bins.end.index(), it.shape);
            let found: Vec<_> = self.run(seed, &length).slowdowns.iter().map(outline).collect();
            assert!(is_right(&found), "seed {seed}: {found:?}");
        }
    }
}

fn with_pauses(step: u64, every: u64, pause: f64) -> f64 {
    STEP + if step.is_multiple_of(every) { pause } else { 0.0 }
}

fn slowed(now: f64, range: Range<f64>, by: f64) -> f64 {
    if range.contains(&now) { by } else { 1.0 }
}

#[test]
fn routine_is_no_slowdown() {
    let none = <[_]>::is_empty;
    BUSY.always(|_, _| STEP, none);
    BUSY.always(|_, now| STEP * slowed(now, 0.0..15.0, 4.0), none);
    for (every, pause) in [(170, 0.6), (450, 1.0), (1100, 4.0), (2600, 9.0), (3500, 3.0)] {
        BUSY.always(|step, _| with_pauses(step, every, pause), none);
    }
    BUSY.always(|step, _| if step % 2000 >= 1700 { 3.0 * STEP } else { STEP }, none);
    BUSY.always(|step, _| if step % 3000 >= 1500 { STEP / 3.0 } else { STEP }, none);
}

#[test]
fn the_way_into_a_slowdown_is_not_another() {
    for (ramp_bins, on_ramp) in [(1.0, 1.4), (5.0, 2.7)] {
        let factor = |now: f64| [1.0, on_ramp, 4.2][usize::from(now >= 30.0) + usize::from(now >= 30.0 + ramp_bins)];
        BUSY.always(|_, now| STEP * factor(now), |it| matches!(it, [(29..=31, 100, _)]));
    }
}

#[test]
fn changes_and_episodes_are_found_where_they_are() {
    let after_a_long_start = |step, now| if step == 2 { 50.0 } else { STEP * slowed(now, 80.0..100.0, 1.5) };
    BUSY.always(after_a_long_start, |it| matches!(it, [(79..=81, 100, _)]));
    BUSY.always(|_, now| STEP * slowed(now, 70.0..100.0, 1.35), |it| matches!(it, [(69..=71, 100, Shape::Sudden)]));
    BUSY.always(|_, now| STEP * slowed(now, 30.0..45.0, 2.0), |it| matches!(it, [(29..=31, 44..=46, Shape::Sudden)]));
    BUSY.always(
        |step, now| with_pauses(step, 1100, 2.0) * slowed(now, 0.0..8.0, 3.0) * slowed(now, 60.0..100.0, 2.0),
        |it| matches!(it, [(57..=61, 100, Shape::Sudden)]),
    );
    BUSY.always(
        |_, now| STEP * slowed(now, 20.0..30.0, 2.0) * slowed(now, 80.0..100.0, 3.0),
        |it| matches!(it, [(19..=21, 29..=31, _), (79..=81, 100, _)]),
    );
    BUSY.always(
        |step, now| if now < 40.0 { STEP } else { with_pauses(step, 500, 2.0) },
        |it| matches!(it, [(39..=45, 100, Shape::Intermittent)]),
    );
    BUSY.always(
        |_, now| STEP * slowed(now, 30.0..100.0, 1.8) * slowed(now, 60.0..100.0, 1.5),
        |it| matches!(it, [(29..=31, 100, Shape::Sudden), (59..=61, 100, Shape::Sudden)]),
    );
}

#[test]
fn creep_is_dated_before_steps_are_a_quarter_slower() {
    let creep = |from: f64, per_bin: f64| move |_, now: f64| STEP * (1.0 + per_bin * (now - from).max(0.0));
    BUSY.always(creep(40.0, 0.05), |it| matches!(it, [(36..=45, 100, Shape::Creep)]));
    BUSY.always(creep(30.0, 0.008), |it| matches!(it, [(26..=61, 100, Shape::Creep)]));
    BUSY.always(creep(0.0, 0.02), |it| matches!(it, [(0..=12, 100, Shape::Creep)]));
}

#[test]
fn a_small_change_is_judged_against_the_runs_own_noise() {
    let five_percent = |_, now| STEP * slowed(now, 50.0..100.0, 1.05);
    STEADY.always(five_percent, |it| matches!(it, [(49..=51, 100, Shape::Sudden)]));
    let drifting = Machine { scatter: 0.15, drift: 0.6, ..BUSY };
    let with_alarm = (0..100).filter(|&seed| !drifting.run(seed, |_, _| STEP).slowdowns.is_empty()).count();
    assert!(with_alarm <= 5, "{with_alarm} of 100");
    assert!(drifting.run(0, five_percent).resolution > Some(0.1));
    assert_eq!(STEADY.run(0, |_, _| STEP).resolution, Some(MIN_CHANGE));
}

#[test]
fn long_runs_show_slow_creep_and_bad_minutes() {
    let step = 0.2;
    TEN_HOURS.always(|_, _| step, <[_]>::is_empty);
    let creep = |_, now: f64| step * (1.0 + 0.15 * (now - 1800.0).max(0.0) / 1800.0);
    TEN_HOURS.always(creep, |it| matches!(it, [(1700..=2000, 3600, Shape::Creep)]));
    let bad_minutes = |_, now| step * slowed(now, 2000.0..2036.0, 1.3);
    TEN_HOURS.always(bad_minutes, |it| matches!(it, [(1999..=2001, 2035..=2037, Shape::Sudden)]));
    let beside_checkpoints =
        |count: u64, now| bad_minutes(count, now) + if count.is_multiple_of(1500) { 9.0 } else { 0.0 };
    TEN_HOURS.always(beside_checkpoints, |it| matches!(it, [(1999..=2001, 2035..=2037, Shape::Sudden)]));
    WEEK.always(|_, now| step * slowed(now, 7000.0..7006.0, 1.3), |it| matches!(it, [(6999..=7001, 7005..=7007, _)]));
}

#[test]
fn recurring_stalls_are_a_loss_at_their_true_cost() {
    for seed in 0..SEEDS {
        let mut random = uniform(seed);
        let mut step = 0;
        let mut next_stall = |_| {
            step += 300 + (800.0 * random()) as u64;
            (step, 2.0 + 2.0 * random())
        };
        let stalls: Vec<(u64, f64)> = (0..40).map(&mut next_stall).collect();
        let stalled = std::cell::Cell::new(0.0);
        let length = |step, now: f64| {
            let stall = stalls.iter().find(|stall| stall.0 == step).map_or(0.0, |stall| stall.1);
            stalled.set(stalled.get() + stall.min(100.0 - now));
            STEP + stall
        };
        let found = STEADY.run(seed, length);
        let lost_s: f64 = found.stalls.iter().map(Stalls::lost_s).sum();
        assert!(
            found.slowdowns.is_empty() && (lost_s - stalled.get()).abs() < 2.0,
            "seed {seed}: {lost_s}, {stalled:?}"
        );
    }
    let checkpoints = STEADY.run(0, |step, _| with_pauses(step, 900, 1.0)).stalls;
    assert!(matches!(checkpoints[..], [Stalls { count: 9..=10, is_even: true, .. }]));
}

#[test]
fn stalls_that_become_worse_have_an_onset() {
    let worse = |step, now: f64| with_pauses(step, 700, if now < 50.0 { 1.0 } else { 3.0 });
    STEADY.always(worse, |it| matches!(it, [(50..=58, 100, Shape::Intermittent)]));
}

#[test]
fn a_start_that_is_too_brief_to_compare_with_is_still_noted() {
    let early = STEADY.run(0, |_, now| STEP * slowed(now, 4.0..100.0, 3.0));
    assert!(early.slowdowns.is_empty() && early.quick_start.is_some_and(|it| it.bins.end.index() == 4));
    assert!(STEADY.run(0, |_, _| STEP).quick_start.is_none());
}

#[test]
fn a_blip_that_is_over_does_not_hide_the_jump_after_it() {
    let levels = [(0..10, 100.0), (10..25, 97.0), (25..26, 94.0), (26..27, 97.0), (27..60, 33.0)];
    let by_bin: Vec<f64> = levels.iter().flat_map(|(bins, steps)| bins.clone().map(|_| *steps)).collect();
    let series = Series::new(&by_bin, 0..60, false);
    let mut usual: Vec<Points> = levels.into_iter().map(|(bins, _)| bins).collect();
    let segments = usual.split_off(1);
    let rises = excursions::Excursion { usual, segments }.rises(&series, &noise_between_jumps(&series, &(0..60)));
    let last = rises.last().expect("an excursion has a rise");
    assert!(last.own.start > 25 && last.own.end == 60, "{:?}", last.own);
}

#[test]
fn a_lasting_jump_on_top_of_a_small_change_is_found_whatever_comes_just_before_it() {
    let mut missed = Vec::new();
    for height in [1.5, 3.0, 6.0] {
        for length in [1.0, 2.0, 3.0, 4.0, 15.0] {
            for gap in [1.0, 2.0, 3.0, 4.0] {
                let blip = |now| slowed(now, 60.0 - gap - length..60.0 - gap, height);
                let step = |_, now| STEP * slowed(now, 20.0..100.0, 1.08) * blip(now) * slowed(now, 60.0..100.0, 3.0);
                let lasting = STEADY.run(0, step).slowdowns.into_iter().filter(|it| it.whole.bins.end.index() == 100);
                let factor: f64 = lasting.map(|it| it.clearest.step_s() / it.baseline.step_s()).product();
                if !(2.5..4.0).contains(&factor) {
                    missed.push((height, length, gap, factor));
                }
            }
        }
    }
    assert_eq!(missed, []);
}

#[test]
fn a_dip_within_a_slowdown_does_not_begin_another() {
    for length in [1.0, 2.0] {
        let step = |_, now| STEP * slowed(now, 30.0..100.0, 3.0) * slowed(now, 60.0..60.0 + length, 0.6);
        STEADY.always(step, |it| matches!(it, [(29..=31, 100, _)]));
    }
}
