//! Corrects the clocks until every constraint holds.
//!
//! Each constraint is a linear inequality in four offsets: those around its two times. A broken one is repaired by the smallest
//! change that does it, and that is repeated (the relaxation method). It goes through the run in order of time, each
//! segment starting from the drift seen so far, so that little is ever left to repair.

use super::constraints::Constraint;
use crate::clock::{Clock, SEGMENT_BITS};

/// Covers the rounding of offsets and times.
const MARGIN_NS: f64 = 4.0;

/// A greater error than this is not the drift of one segment, and shifts the segment as a whole.
const SHIFT_NS: f64 = 5e6;
/// Where no earlier segment adjoins, shifting comes first for nearly every error.
const SHIFT_AFTER_PAUSE_NS: f64 = 1e4;

/// The rate of drift is believed once it has been seen over this many segments.
const SEGMENTS_FOR_RATE: usize = 4;

/// Where constraints contradict each other, the sweeps end after this many and a share of the work limit.
const MIN_SWEEPS: usize = 200;
const WORK_LIMIT: usize = 50_000_000;

/// Two-way traffic leaves a narrow corridor. Overshooting into it is far quicker than creeping along its walls.
const OVERSHOOT: f64 = 1.9;
const SWEEPS_WITHOUT_OVERSHOOT: usize = 4;

/// A constraint's slack before any correction, and the clock, segment and share of the segment at either end.
struct Inequality {
    at_ns: i64,
    slack_ns: f64,
    before: (usize, usize, f64),
    after: (usize, usize, f64),
}

/// By clock and offset. `None` where no constraint has a say.
struct Corrections(Vec<Vec<Option<f64>>>);

pub fn satisfy(clocks: &mut [Clock], constraints: &[Constraint]) {
    let place = |(clock, local_ns): (usize, u64)| {
        let (segment, share) = clocks[clock].place(local_ns);
        (clock, segment, share)
    };
    let inequality = |constraint: &Constraint| Inequality {
        at_ns: clocks[constraint.before.0].at(constraint.before.1),
        slack_ns: constraint.slack_ns(clocks) as f64,
        before: place(constraint.before),
        after: place(constraint.after),
    };
    let mut all: Vec<Inequality> = constraints.iter().map(inequality).collect();
    all.sort_by_key(|it| it.at_ns);
    let sweeps = MIN_SWEEPS + WORK_LIMIT / all.len().max(1);

    let mut corrections = Corrections(clocks.iter().map(|clock| vec![None; clock.offsets.len()]).collect());
    let mut corrected = vec![None; clocks.len()];
    let mut end = 0;
    for fresh in all.chunk_by(|a, b| a.at_ns >> SEGMENT_BITS == b.at_ns >> SEGMENT_BITS) {
        for (clock, segment, _) in fresh.iter().flat_map(|it| [it.before, it.after]) {
            let (first, last) = corrected[clock].get_or_insert((segment, segment));
            corrections.extend(clock, (*first, *last), segment);
            *last = (*last).max(segment + 1);
        }
        let follows_pause = end == 0 || fresh[0].at_ns.abs_diff(all[end - 1].at_ns) > 1 << SEGMENT_BITS;
        corrections.relax(fresh, MIN_SWEEPS, Some(if follows_pause { SHIFT_AFTER_PAUSE_NS } else { SHIFT_NS }));
        end += fresh.len();
        // An offset reaches a segment to either side, so earlier constraints may have been broken again.
        let start = all.partition_point(|it| it.at_ns < fresh[0].at_ns.saturating_sub(2 << SEGMENT_BITS));
        corrections.relax(&all[start..end], sweeps, None);
    }
    corrections.relax(&all, sweeps, None);
    for (clock, corrections) in clocks.iter_mut().zip(&corrections.0) {
        apply(clock, corrections);
    }
}

impl Corrections {
    fn at(&self, (clock, segment, share): (usize, usize, f64)) -> f64 {
        let at = |knot: usize| self.0[clock][knot].unwrap_or_default();
        at(segment) * (1.0 - share) + at(segment + 1) * share
    }

    /// Gives a segment the corrections that follow from those between offsets `first` and `last`, unless it has its own.
    fn extend(&mut self, clock: usize, (first, last): (usize, usize), segment: usize) {
        let own = &mut self.0[clock];
        let earliest = own[first].unwrap_or_default();
        let latest = own[last].unwrap_or_default();
        let rate = if last - first < SEGMENTS_FOR_RATE { 0.0 } else { (latest - earliest) / (last - first) as f64 };
        for knot in [segment, segment + 1] {
            own[knot].get_or_insert(latest + rate * (knot as f64 - last as f64));
        }
    }

    /// With `shift_above_ns`, repairs only errors above that, and moves both ends of a segment alike.
    fn relax(&mut self, inequalities: &[Inequality], sweeps: usize, shift_above_ns: Option<f64>) {
        let tolerance_ns = shift_above_ns.unwrap_or(-MARGIN_NS);
        let only_shift = shift_above_ns.is_some();
        // The reference does not move.
        let weights = |(clock, _, share): (usize, usize, f64)| match (clock, only_shift) {
            (0, _) => [0.0; 2],
            (_, true) => [0.5; 2],
            (_, false) => [1.0 - share, share],
        };
        for sweep in 0..sweeps {
            let mut is_sound = true;
            for &Inequality { slack_ns, before, after, .. } in inequalities {
                let lacking_ns = self.at(before) - self.at(after) - slack_ns;
                if lacking_ns > tolerance_ns {
                    is_sound = false;
                    let norm: f64 = [before, after].into_iter().flat_map(weights).map(|weight| weight * weight).sum();
                    let overshoot = if sweep < SWEEPS_WITHOUT_OVERSHOOT || only_shift { 1.0 } else { OVERSHOOT };
                    let step = (lacking_ns + 2.0 * MARGIN_NS) * overshoot / norm;
                    for (end, step) in [(before, -step), (after, step)] {
                        let knots = self.0[end.0][end.1..].iter_mut().zip(weights(end));
                        for (knot, weight) in knots {
                            *knot = knot.map(|knot| knot + step * weight);
                        }
                    }
                }
            }
            if is_sound {
                break;
            }
        }
    }
}

/// Between the offsets that were corrected, the correction changes evenly, as drift does.
fn apply(clock: &mut Clock, corrections: &[Option<f64>]) {
    let known: Vec<(usize, f64)> = corrections.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))).collect();
    let mut lowest = i64::MIN;
    for (at, offset) in clock.offsets.iter_mut().enumerate() {
        let next = known.partition_point(|&(knot, _)| knot <= at);
        let correction = match (next.checked_sub(1).map(|last| known[last]), known.get(next).copied()) {
            (Some((from, before)), Some((to, after))) => {
                before + (after - before) * (at - from) as f64 / (to - from) as f64
            }
            (before, after) => before.or(after).map_or(0.0, |(_, correction)| correction),
        };
        // Whatever the constraints say, time goes forward.
        *offset = offset.wrapping_add(correction as i64).max(lowest);
        lowest = offset.saturating_sub(1 << (clock.segment_bits - 1));
    }
}
