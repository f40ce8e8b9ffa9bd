//! Time between polls that find nothing is waiting for another rank, though it passes outside MPI.

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::tables::Call;

use crate::contrast::Contrast;
use crate::run::COMPARABLE;

/// Enough runs of polls to give the pause between two, on every rank of a large job.
const ENOUGH_RUNS: usize = 100_000;

/// By rank: what that time has gained in each step.
pub fn gained_s(all: &Contrast) -> Vec<f64> {
    let run = all.run;
    let extra_polls: Vec<f64> = run.ranks().map(|rank| all.of(vec![rank]).extra(Calls::EmptyPolls)).collect();
    // One more poll in every other step is the least that waiting can show.
    let polls_more = |rank: Rank| all.past().is_some() && extra_polls[rank] >= COMPARABLE;
    if !run.ranks().any(polls_more) {
        return vec![0.0; extra_polls.len()];
    }
    let pauses = pauses(all);
    let gained_s = |rank: Rank| {
        let one = all.of(vec![rank]);
        let (paused_s, count) = pauses[rank];
        // Without single calls, all its time outside MPI may be between polls.
        let pause_s = if count > 0.0 { paused_s / count } else { one.now(Calls::Outside) / one.now(Calls::EmptyPolls) };
        if polls_more(rank) { (extra_polls[rank] * pause_s).min(one.extra(Calls::Outside)).max(0.0) } else { 0.0 }
    };
    run.ranks().map(gained_s).collect()
}

/// By rank: the seconds between the polls of a run, and how many such pauses they were.
fn pauses(all: &Contrast) -> Vec<(f64, f64)> {
    let mut pauses = vec![(0.0, 0.0); all.run.ranks().len()];
    let mut runs = 0;
    all.run.scan_while(|call: &Call| {
        let is_run = call.count > 1 && call.thread == 0 && all.now.holds(call.start_ns);
        if let Some(rank) = all.run.job.rank(call.process).filter(|_| is_run) {
            pauses[rank].0 += seconds(call.end_ns - call.start_ns) - seconds(call.time_ns);
            pauses[rank].1 += (call.count - 1) as f64;
            runs += 1;
        }
        runs < ENOUGH_RUNS
    });
    pauses
}
