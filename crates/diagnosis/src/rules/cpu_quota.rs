//! A cgroup stops the ranks whenever they have used up its CPU quota, as a container's CPU limit does.
//!
//! ## How it is detected
//!
//! While a rank lacks a core, the recorder reads the tightest quota above that rank's own cgroup, in version 1 or 2. The quota
//! runs out in 20 % of its periods, and the rank's run-queue delay has risen with that. For a change, the share of such periods
//! must have risen too, or the CPU time that the ranks get must have fallen.
//!
//! ## What to do
//!
//! Raise the limit to the number of ranks and threads in the container. MPI spins while it waits, so an idle rank uses up a
//! whole core of the quota too.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::steps::Window;
use perfmpi_units::{amount, percent};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::evidence::cores;
use crate::rule::{Resource, Rule, Stage};
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    condition: "A CPU quota has held ranks back",
    ..Cause::new("cpu_quota", EvidencePlot::new("throttled", Measure::MeanOr("run_delay")))
};

pub const RULES: &[Rule] = &[
    Rule::Slowdown(Stage::Starvation, |run, change| find(run, &change.now, Some(&change.before))),
    Rule::FromTheStart(Resource::Cores, from_the_start),
];

/// A quota matters once it is used up in this share of its periods, and has added this much run delay.
const MIN_THROTTLED: f64 = 0.2;
const MIN_RUN_DELAY: f64 = 0.05;

/// A quota that was always used up has been tightened if a rank, and the job, get less than this share of the CPU time.
const TIGHTENED_FOR_RANK: f64 = 0.8;
const TIGHTENED_FOR_JOB: f64 = 0.9;

const ADVICE: &str = "Raise the container's CPU limit to the number of ranks and threads in it. MPI spins while it waits, \
                      so every rank uses up a whole core of the quota.";

fn from_the_start(run: &Run, window: &Window) -> Option<Condition> {
    Some(cores::priced_with_a_core_each(run, find(run, window, None)?, window))
}

fn find(run: &Run, now: &Window, before: Option<&Window>) -> Option<Claim> {
    let ranks = throttled_ranks(run, now, before);
    let quota = amount(run.history.quota_cores[*ranks.first()?]?);
    let summary = format!(
        "{} throttled by a cgroup, whose quota of {quota} cores runs out in {} of its periods.",
        run.subject(&ranks, ["is", "are"]),
        percent(run.mean_per_second(&ranks, Usage::Throttled, now).min(1.0))
    );
    Some(Claim::new(&CAUSE, &ranks, summary, ADVICE).with(cores::run_delay(run, &ranks, now, before)))
}

fn throttled_ranks(run: &Run, now: &Window, before: Option<&Window>) -> Vec<Rank> {
    let share_now = |rank, amount| run.per_second(rank, amount, now);
    let share_before = |rank, amount| before.map_or(0.0, |before| run.per_second(rank, amount, before));
    let rise = |rank, amount| share_now(rank, amount) - share_before(rank, amount);
    let cpu_now: f64 = run.ranks().map(|rank| share_now(rank, Usage::Cpu)).sum();
    let cpu_before: f64 = run.ranks().map(|rank| share_before(rank, Usage::Cpu)).sum();
    run.ranks_where(|rank| {
        let is_throttled =
            share_now(rank, Usage::Throttled) >= MIN_THROTTLED && rise(rank, Usage::RunDelay) >= MIN_RUN_DELAY;
        let is_tightened = cpu_now < TIGHTENED_FOR_JOB * cpu_before
            && share_now(rank, Usage::Cpu) < TIGHTENED_FOR_RANK * share_before(rank, Usage::Cpu);
        is_throttled && (rise(rank, Usage::Throttled) >= MIN_THROTTLED || is_tightened)
    })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn ranks_that_lose_their_cores_to_a_quota_are_throttled() {
        let mut run = TestRun::slowed(2);
        run.history.quota_cores.fill(Some(1.0));
        for rank in 0..2 {
            run.usage(rank, Usage::Cpu, AFTER, 0.5).usage(rank, Usage::RunDelay, AFTER, 0.5);
            run.usage(rank, Usage::Throttled, AFTER, 0.9);
        }
        assert_eq!(run.causes(), ["cpu_quota on [0, 1]"]);
    }
}
