//! How wrong each clock can still be.
//!
//! If something on host A came before something on B with some slack, then B is ahead by at most that slack more than A
//! is, and A behind by at most that much more than B. From the reference these bounds spread along the constraints of each
//! segment, and to the segments around it, loosening by as much as a clock can drift.

use super::constraints::Constraint;
use crate::clock::{Clock, MAX_SEGMENTS, SEGMENT_BITS};

/// Two quartz clocks within the usual tolerance differ in rate by less than this.
const MAX_DRIFT: f64 = 100e-6;

/// `lives` are the first and last local time of each clock.
pub fn bound(clocks: &mut [Clock], lives: &[(u64, u64)], constraints: &[Constraint]) {
    let lives: Vec<(i64, i64)> =
        clocks.iter().zip(lives).map(|(clock, life)| (clock.at(life.0), clock.at(life.1))).collect();
    let start_ns = lives.iter().map(|life| life.0).min().unwrap_or_default();
    let length_ns = lives.iter().map(|life| life.1.abs_diff(start_ns)).max().unwrap_or_default();
    let segment_ns = length_ns.clamp(1, 1 << SEGMENT_BITS).max(length_ns / MAX_SEGMENTS + 1);
    let count = (length_ns / segment_ns + 1) as usize;
    let segment_of = |ns: i64| ((ns.max(start_ns).abs_diff(start_ns) / segment_ns) as usize).min(count - 1);

    // A constraint that does not hold is wrong by that much, or the clocks are.
    let mut links = vec![Vec::new(); count];
    for constraint in constraints {
        let segment = segment_of(clocks[constraint.before.0].at(constraint.before.1));
        links[segment].push((
            constraint.before.0,
            constraint.after.0,
            constraint.slack_ns(clocks).unsigned_abs() as f32,
        ));
    }
    // Our own offsets may move one way while the true ones move the other.
    let loosening = |host: usize, segment: usize| {
        let clock = &clocks[host];
        let since_start_ns = (segment as u64 * segment_ns).saturating_sub(lives[host].0.abs_diff(start_ns));
        let first = ((since_start_ns >> clock.segment_bits) as usize).min(clock.offsets.len() - 2);
        let moved_ns = clock.offsets[first..].windows(2).take(3).map(|pair| pair[0].abs_diff(pair[1])).max();
        let drift_ns = MAX_DRIFT * segment_ns as f64 + moved_ns.unwrap_or_default() as f64;
        if host == 0 { 0.0 } else { drift_ns as f32 }
    };

    let mut worst = vec![0.0f32; clocks.len()];
    for is_ahead in [true, false] {
        let mut bounds = vec![vec![f32::INFINITY; clocks.len()]; count];
        let mut current = vec![f32::INFINITY; clocks.len()];
        current[0] = 0.0;
        for segment in (0..count).chain((0..count).rev()) {
            for (host, bound) in current.iter_mut().enumerate() {
                *bound = bounds[segment][host].min(*bound + loosening(host, segment));
            }
            let mut has_changed = true;
            while std::mem::take(&mut has_changed) {
                for &(before, after, slack_ns) in &links[segment] {
                    let (known, other) = if is_ahead { (before, after) } else { (after, before) };
                    let bound = current[known] + slack_ns + loosening(other, segment);
                    has_changed |= bound < current[other];
                    current[other] = current[other].min(bound);
                }
            }
            bounds[segment].copy_from_slice(&current);
        }
        for (host, life) in lives.iter().enumerate() {
            let own = (segment_of(life.0)..=segment_of(life.1)).map(|segment| bounds[segment][host]);
            worst[host] = own.fold(worst[host], f32::max);
        }
    }
    for (clock, worst) in clocks.iter_mut().zip(worst) {
        clock.error_ns = worst.is_finite().then_some(worst as i64);
    }
}
