//! Round times for an axis.

use perfmpi_report::explore::Range;

/// From a second up, in seconds.
const ROUND_STEPS: [f64; 17] =
    [1., 2., 5., 10., 15., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 14400., 21600., 43200.];

const DAY_S: f64 = 86400.0;

/// The first of 1, 2, 5, 10, 20… times a power of ten of the unit that is long enough.
fn decimal_step(min_step_s: f64, unit_s: f64) -> f64 {
    let decade_s = 10f64.powf((min_step_s / unit_s).log10().floor()) * unit_s;
    let steps_s = [1.0, 2.0, 5.0].map(|factor| factor * decade_s);
    steps_s.into_iter().find(|&step_s| step_s >= min_step_s).unwrap_or(10.0 * decade_s)
}

fn round_step(min_step_s: f64) -> f64 {
    if min_step_s < 0.5 {
        return decimal_step(min_step_s, 1.0);
    }
    let step_s = ROUND_STEPS.into_iter().find(|&step_s| step_s >= min_step_s);
    step_s.unwrap_or_else(|| decimal_step(min_step_s, DAY_S))
}

/// Each with its label.
pub fn ticks((from_s, to_s): Range, max_ticks: f64) -> impl Iterator<Item = (f64, String)> {
    let step_s = round_step(((to_s - from_s) / max_ticks).max(1e-6));
    let (unit_s, unit) = match step_s {
        ..60.0 => (1.0, "s"),
        ..3600.0 => (60.0, "min"),
        _ => (3600.0, "h"),
    };
    let decimals = (-step_s.log10()).ceil().max(0.0) as usize;
    let first = (from_s / step_s).ceil() as u64;
    let last = (to_s / step_s) as u64;
    let times = (first..=last).map(move |tick| tick as f64 * step_s);
    times.map(move |time_s| (time_s, format!("{:.decimals$} {unit}", time_s / unit_s)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_from_a_moment_to_a_week() {
        let labels = |range| ticks(range, 4.0).map(|(_, label)| label).collect::<Vec<_>>();
        assert_eq!(labels((0.0, 0.07)), ["0.00 s", "0.02 s", "0.04 s", "0.06 s"]);
        assert_eq!(labels((50.0, 400.0)), ["2 min", "4 min", "6 min"]);
        assert_eq!(labels((0.0, 604_800.0)), ["0 h", "48 h", "96 h", "144 h"]);
        assert_eq!(labels((0.0, 0.0)).len(), 1);
    }
}
