//! Round times for an axis.

use perfmpi_report::explore::Range;

/// From a second up, in seconds.
const ROUND_STEPS: [f64; 17] =
    [1., 2., 5., 10., 15., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 14400., 21600., 43200.];

/// At most so many, each with its label.
pub fn ticks((from_s, to_s): Range, most: f64) -> impl Iterator<Item = (f64, String)> {
    let least_s = ((to_s - from_s) / most).max(1e-6);
    let decimal = |unit: f64| {
        let decade = 10f64.powf((least_s / unit).log10().floor()) * unit;
        [1.0, 2.0, 5.0].map(|it| it * decade).into_iter().find(|&step| step >= least_s).unwrap_or(10.0 * decade)
    };
    let step_s = match least_s {
        ..0.5 => decimal(1.0),
        _ => ROUND_STEPS.into_iter().find(|&step| step >= least_s).unwrap_or_else(|| decimal(86400.0)),
    };
    let (unit_s, unit) = match step_s {
        ..60.0 => (1.0, "s"),
        ..3600.0 => (60.0, "min"),
        _ => (3600.0, "h"),
    };
    let decimals = (-step_s.log10()).ceil().max(0.0) as usize;
    let times = ((from_s / step_s).ceil() as u64..=(to_s / step_s) as u64).map(move |at| at as f64 * step_s);
    times.map(move |time_s| (time_s, format!("{:.decimals$} {unit}", time_s / unit_s)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_from_a_moment_to_a_week() {
        let labels = |range| ticks(range, 4.0).map(|it| it.1).collect::<Vec<_>>();
        assert_eq!(labels((0.0, 0.07)), ["0.00 s", "0.02 s", "0.04 s", "0.06 s"]);
        assert_eq!(labels((50.0, 400.0)), ["2 min", "4 min", "6 min"]);
        assert_eq!(labels((0.0, 604_800.0)), ["0 h", "48 h", "96 h", "144 h"]);
        assert_eq!(labels((0.0, 0.0)).len(), 1);
    }
}
