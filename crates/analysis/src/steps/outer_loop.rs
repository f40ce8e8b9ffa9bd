//! Loops nest. Where inner iterations keep their pace while ever more of them make one outer step, the job has slowed.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_dataset::{Name, tables};

use super::marker_call::MarkerCall;
use crate::job::Job;
use crate::quantile::{median, quantile};

/// A call that ends an outer loop comes often enough to have a pace,
pub const MIN_OUTER_STEPS: usize = 20;
/// and after at least so many inner iterations.
pub const MIN_INNER_ITERATIONS: f64 = 2.0;

/// From one outer step to the next, the inner iterations usually change by less than this factor. At random it would be 3.
const MAX_CHANGE: f64 = 2.0;

/// A call follows the last one at once if the time between them is under this share of the mean.
const AT_ONCE: f64 = 0.05;

/// More sizes than this at one site follow the data, and do not tell one line of Python from another.
const MAX_SIZES: usize = 4;

/// The calls from one line, as far as single calls tell lines apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    function: Name,
    site: Option<u32>,
    bytes: Option<u64>,
    /// `None` stands for all calls of the line, whenever they come.
    timing: Option<Timing>,
}

/// How a call follows the one before it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timing {
    AtOnce,
    AfterWork,
}

impl Timing {
    /// Between the two lie calls that an interrupt has delayed, and which would end steps that never were.
    fn of(gap_ns: f64, mean_gap_ns: f64) -> Option<Self> {
        if gap_ns < AT_ONCE * mean_gap_ns {
            return Some(Self::AtOnce);
        }
        (gap_ns >= mean_gap_ns).then_some(Self::AfterWork)
    }
}

/// The collectives among one rank's calls that may end an outer loop, each with the times at which it did.
pub fn candidates(job: &Job, inner: &MarkerCall) -> Vec<(Name, Vec<i64>)> {
    let calls = &inner.calls;
    let gap_ns = |pair: &[tables::Call]| (pair[1].start_ns - pair[0].end_ns) as f64;
    let mean_gap_ns = calls.windows(2).map(gap_ns).sum::<f64>() / calls.len() as f64;
    let mut sizes: BTreeMap<(Name, Option<u32>), BTreeSet<u64>> = BTreeMap::new();
    for call in calls {
        sizes.entry((call.function, call.site)).or_default().insert(call.bytes_sent);
    }

    let mut ends: BTreeMap<Line, Vec<i64>> = BTreeMap::new();
    for pair in calls.windows(2).filter(|pair| job.is_collective(pair[1].function)) {
        let tables::Call { function, site, bytes_sent, end_ns, .. } = pair[1];
        let bytes = Some(bytes_sent).filter(|_| sizes[&(function, site)].len() <= MAX_SIZES);
        let mut note = |timing| ends.entry(Line { function, site, bytes, timing }).or_default().push(end_ns);
        note(None);
        if let Some(timing) = Timing::of(gap_ns(pair), mean_gap_ns) {
            note(Some(timing));
        }
    }

    let inner_ends_ns = inner.ends_ns().unwrap_or_default();
    let iterations_until =
        |at_ns: i64| inner_ends_ns.partition_point(|&end| end <= at_ns) as f64 / inner.calls_per_step;
    let iterations = |ends_ns: &[i64]| -> Vec<f64> {
        ends_ns.windows(2).map(|pair| iterations_until(pair[1]) - iterations_until(pair[0])).collect()
    };
    ends.retain(|_, ends_ns| ends_ns.len() >= MIN_OUTER_STEPS && is_outer_loop(&iterations(ends_ns)));
    ends.into_iter().map(|(line, ends_ns)| (line.function, ends_ns)).collect()
}

/// `iterations` are the inner ones in each step. A call of the inner loop may look like another line by chance, or for a
/// part of the run, in which it then ends every iteration.
fn is_outer_loop(iterations: &[f64]) -> bool {
    let changes = iterations.windows(2).map(|pair| pair[0].max(pair[1]) / pair[0].min(pair[1]).max(1.0));
    quantile(iterations.iter().copied(), 0.25) >= MIN_INNER_ITERATIONS && median(changes) < MAX_CHANGE
}

#[cfg(test)]
mod tests {
    use super::{Timing, is_outer_loop};

    #[test]
    fn a_call_that_an_interrupt_delayed_does_not_follow_work() {
        let timings = [200.0, 3_000.0, 3_000_000.0].map(|gap_ns| Timing::of(gap_ns, 29_000.0));
        assert_eq!(timings, [Some(Timing::AtOnce), None, Some(Timing::AfterWork)]);
    }

    #[test]
    fn a_solver_that_needs_ever_more_iterations_has_an_outer_loop() {
        assert!(is_outer_loop(&[8.0, 11.0, 9.0, 10.0, 27.0, 25.0, 31.0, 26.0]));
    }

    #[test]
    fn a_call_that_stands_out_by_chance_or_for_a_while_ends_no_loop() {
        assert!(!is_outer_loop(&[3.0, 41.0, 9.0, 2.0, 27.0, 90.0, 12.0, 55.0]));
        assert!(!is_outer_loop(&[1.0, 1.0, 1.0, 1.0, 1.0, 12.0, 14.0, 11.0]));
    }
}
