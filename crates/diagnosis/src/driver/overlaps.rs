//! Says which of two overlapping slowdowns has ended.
//!
//! The steps alone cannot tell. When they speed up again, the later slowdown is taken to have passed, but it may be the earlier.

use perfmpi_analysis::axis;
use perfmpi_analysis::changes::{Changes, Shape, Slowdown};
use perfmpi_analysis::ids::{Bin, Bins, Rank};
use perfmpi_analysis::window::Window;

use super::account;
use crate::cause::Cause;
use crate::contrast::{Contrast, Past, Typical};
use crate::run::{COMPARABLE, Run};

/// The slowdowns, in order of time. One ends where the steps speed up, if only a later one's cause is there afterwards.
pub fn with_ends_by_cause(run: &Run, changes: &Changes) -> Vec<Slowdown> {
    let calm = |start, end| without_stalls(run, changes, Bins::new(start, end));
    let mut slowdowns = changes.slowdowns.clone();
    for later in 0..slowdowns.len() {
        let Bins { start, end } = slowdowns[later].whole.bins;
        let Some(earlier) = slowdowns[..later].iter().rposition(|it| it.whole.bins.end > start) else { continue };
        let of_earlier = slowdowns[earlier].whole.bins;
        let limit = slowdowns.get(later + 1).map_or(of_earlier.end, |next| next.whole.bins.start.min(of_earlier.end));
        let seems_to_end = end < limit;
        let speed_up = if seems_to_end { Some(end) } else { furthest_behind(run, &calm(start, limit)) };
        let Some(speed_up) = speed_up else { continue };
        let together = calm(start, speed_up);
        let afterwards = calm(speed_up, limit);
        if !has_outlasted(run, &slowdowns[later], &slowdowns[earlier], [&together, &afterwards]) {
            continue;
        }
        slowdowns[earlier].whole = run.window(Bins::new(of_earlier.start, speed_up));
        if seems_to_end {
            slowdowns[later].whole = run.window(Bins::new(start, of_earlier.end));
        }
        slowdowns[later].own = together.clone();
        slowdowns[later].clearest = together;
        let is_stale = |it: &&mut Slowdown| (of_earlier.start..speed_up).contains(&it.baseline.bins.start);
        for following in slowdowns[later + 1..].iter_mut().filter(is_stale) {
            following.baseline = afterwards.clone();
        }
    }
    slowdowns.retain(|it| it.clearest.step_s() > it.baseline.step_s());
    slowdowns
}

/// Recurring stalls have a finding of their own.
fn without_stalls(run: &Run, changes: &Changes, bins: Bins) -> Window {
    let axis = &run.history.axis;
    let is_calm = |&bin: &Bin| !changes.stalls.iter().any(|it| it.during.holds(axis.bin(bin).0));
    Window::of_bins(axis, &run.progress.by_bin, bins.iter().filter(is_calm))
}

/// The bin at which the steps are furthest behind an even pace. If they speed up in `window`, they do it there.
fn furthest_behind(run: &Run, window: &Window) -> Option<Bin> {
    let mut behind_s = 0.0;
    let at_starts = window.each_bin().map(|bin| {
        let at_start = (bin, behind_s);
        let (start_ns, end_ns) = run.history.axis.bin(bin);
        behind_s += axis::seconds(end_ns - start_ns) - run.progress.by_bin[bin] * window.step_s();
        at_start
    });
    at_starts.skip(1).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(bin, _)| bin)
}

fn has_outlasted(run: &Run, later: &Slowdown, earlier: &Slowdown, [together, afterwards]: [&Window; 2]) -> bool {
    let is_a_level = |it: &Slowdown| it.shape == Shape::Sudden && !it.is_brief;
    let earlier_gain_s = earlier.own.step_s() - earlier.baseline.step_s();
    let remaining_s = afterwards.step_s() - earlier.baseline.step_s();
    let has_sped_up = together.step_s() - afterwards.step_s() >= COMPARABLE * earlier_gain_s;
    // A cause that is small beside the other is not named, even if it is still there.
    let would_show = remaining_s > 0.0 && earlier_gain_s >= COMPARABLE * remaining_s;
    if !(is_a_level(later) && is_a_level(earlier) && has_sped_up && would_show) {
        return false;
    }
    let main_fault = |now, before| faults(run, now, before).into_iter().next();
    let Some(of_later) = main_fault(together, &later.baseline).filter(|(_, ranks)| !ranks.is_empty()) else {
        return false;
    };
    let remaining = faults(run, afterwards, &earlier.baseline);
    let of_earlier = main_fault(&earlier.clearest, &earlier.baseline);
    remaining.first() == Some(&of_later) && of_earlier.is_some_and(|it| !remaining.contains(&it))
}

/// The causes of a change with their ranks, largest first.
fn faults(run: &Run, now: &Window, before: &Window) -> Vec<(&'static Cause, Vec<Rank>)> {
    let past = Past::new(run, before.clone(), None, now);
    let all = Contrast { run, ranks: run.all_ranks(), now, typical: Typical::Past(&past) };
    let entries = account::of_change(&all, now.step_s() - before.step_s(), &mut []);
    entries.into_iter().map(|entry| (entry.claim.cause, entry.claim.ranks)).collect()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use perfmpi_analysis::counters::Calls;

    use crate::testing::{ALWAYS, TestRun};

    /// Each fault adds so many seconds to its rank's 50 ms of work, and they add up in a step.
    fn ends_s(faults: &[(Range<usize>, f64)]) -> Vec<(Vec<u32>, Option<f64>)> {
        let mut run = TestRun::new(4);
        for second in ALWAYS {
            let late_s =
                |rank: u32| faults.get(rank as usize).filter(|it| it.0.contains(&second)).map_or(0.0, |it| it.1);
            let step_s = 0.1 + (0..4).map(late_s).sum::<f64>();
            run.progress.by_bin[second] = 1.0 / step_s;
            for rank in 0..4 {
                let work_s = 0.05 + late_s(rank);
                run.calls(rank, Calls::Count, second..second + 1, 1.0 / step_s);
                run.outside(rank, second..second + 1, work_s / step_s);
            }
        }
        let mut ends: Vec<_> = run.findings().into_iter().map(|finding| (finding.ranks, finding.end_s)).collect();
        ends.sort_by(|a, b| a.0.cmp(&b.0));
        ends
    }

    #[test]
    fn the_fault_that_has_passed_gets_the_end() {
        assert_eq!(ends_s(&[(12..40, 0.1), (20..30, 0.1)]), [(vec![0], None), (vec![1], Some(30.0))]);
        assert_eq!(ends_s(&[(12..30, 0.1), (20..40, 0.1)]), [(vec![0], Some(30.0)), (vec![1], None)]);
    }

    #[test]
    fn a_fault_ends_under_a_larger_one() {
        assert_eq!(ends_s(&[(12..30, 0.1), (20..40, 0.16)]), [(vec![0], Some(30.0)), (vec![1], None)]);
        assert_eq!(ends_s(&[(12..40, 0.1), (20..40, 0.16)]), [(vec![0], None), (vec![1], None)]);
    }

    #[test]
    fn the_first_of_three_faults_ends_before_the_third_begins() {
        let ends = ends_s(&[(8..20, 0.1), (14..33, 0.16), (26..33, 0.2)]);
        assert_eq!(ends, [(vec![0], Some(20.0)), (vec![1], Some(33.0)), (vec![2], Some(33.0))]);
    }
}
