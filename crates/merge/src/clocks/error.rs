//! How wrong each clock can still be.
//!
//! If something on host A came before something on B with some slack, then B is ahead by at most that slack more than A
//! is, and A behind by at most that much more than B. From the reference these bounds spread along the orders of each
//! stretch, and to the stretches around it, loosening by as much as a clock can drift.

use super::orders::Order;
use super::{Clock, MOST_STRETCHES, STRETCH_BITS};

/// Two quartz clocks within the usual tolerance differ in rate by less than this.
const MOST_DRIFT: f64 = 100e-6;

/// `lives` are the first and last local time of each clock.
pub fn bound(clocks: &mut [Clock], lives: &[(u64, u64)], orders: &[Order]) {
    let lives: Vec<(i64, i64)> =
        clocks.iter().zip(lives).map(|(clock, life)| (clock.at(life.0), clock.at(life.1))).collect();
    let start_ns = lives.iter().map(|life| life.0).min().unwrap_or_default();
    let length_ns = lives.iter().map(|life| life.1.abs_diff(start_ns)).max().unwrap_or_default();
    let stretch_ns = length_ns.clamp(1, 1 << STRETCH_BITS).max(length_ns / MOST_STRETCHES + 1);
    let count = (length_ns / stretch_ns + 1) as usize;
    let stretch_of = |ns: i64| ((ns.max(start_ns).abs_diff(start_ns) / stretch_ns) as usize).min(count - 1);

    // An order that does not hold is wrong by that much, or the clocks are.
    let mut links = vec![Vec::new(); count];
    for order in orders {
        let stretch = stretch_of(clocks[order.before.0].at(order.before.1));
        links[stretch].push((order.before.0, order.after.0, order.slack_ns(clocks).unsigned_abs() as f32));
    }
    // Our own offsets may move one way while the true ones move the other.
    let loosening = |host: usize, stretch: usize| {
        let clock = &clocks[host];
        let since_start_ns = (stretch as u64 * stretch_ns).saturating_sub(lives[host].0.abs_diff(start_ns));
        let first = ((since_start_ns >> clock.stretch_bits) as usize).min(clock.offsets.len() - 2);
        let moved_ns = clock.offsets[first..].windows(2).take(3).map(|pair| pair[0].abs_diff(pair[1])).max();
        let drift_ns = MOST_DRIFT * stretch_ns as f64 + moved_ns.unwrap_or_default() as f64;
        if host == 0 { 0.0 } else { drift_ns as f32 }
    };

    let mut worst = vec![0.0f32; clocks.len()];
    for is_ahead in [true, false] {
        let mut bounds = vec![vec![f32::INFINITY; clocks.len()]; count];
        let mut current = vec![f32::INFINITY; clocks.len()];
        current[0] = 0.0;
        for stretch in (0..count).chain((0..count).rev()) {
            for (host, bound) in current.iter_mut().enumerate() {
                *bound = bounds[stretch][host].min(*bound + loosening(host, stretch));
            }
            let mut has_changed = true;
            while std::mem::take(&mut has_changed) {
                for &(before, after, slack_ns) in &links[stretch] {
                    let (known, other) = if is_ahead { (before, after) } else { (after, before) };
                    let bound = current[known] + slack_ns + loosening(other, stretch);
                    has_changed |= bound < current[other];
                    current[other] = current[other].min(bound);
                }
            }
            bounds[stretch].copy_from_slice(&current);
        }
        for (host, life) in lives.iter().enumerate() {
            let own = (stretch_of(life.0)..=stretch_of(life.1)).map(|stretch| bounds[stretch][host]);
            worst[host] = own.fold(worst[host], f32::max);
        }
    }
    clocks.iter_mut().zip(worst).for_each(|(clock, worst)| clock.error_ns = worst.is_finite().then_some(worst as i64));
}
