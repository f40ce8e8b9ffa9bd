//! The ranks are paused whenever they have used up their CPU quota. A container's CPU limit does this.
//!
//! ## What to do
//!
//! Raise the limit to the number of ranks and threads. A rank that waits in MPI uses a whole core too.
//!
//! ## How it is detected
//!
//! While a rank lacks a core, the recorder reads the tightest quota above that rank's own cgroup, in version 1 or 2. The quota
//! runs out in 20 % of its periods, and the finding has the rank's time without a core. For a change, the share of such periods
//! must have risen too, or the CPU time that the ranks get must have fallen.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_units::{amount, percent};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::cores;
use crate::rule::{Gain, Rule};
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    condition: "A CPU quota has held ranks back",
    ..Cause::new("cpu_quota", EvidencePlot::new("throttled", Measure::MeanOr("run_delay")))
};

pub const RULES: &[Rule] = &[Rule::Gain(&[State::WithoutCore], find)];

/// A quota that is used up in fewer of its periods only trims a burst now and then.
const MIN_THROTTLED: f64 = 0.2;

const ADVICE: &str = "Raise the container's CPU limit to the number of ranks and threads in it. MPI spins while it waits, \
                      so every rank uses up a whole core of the quota.";

fn find(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, now, before) = (contrast.run, contrast.now, contrast.before());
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
    let lost_cores: f64 = run.ranks().map(|rank| share_before(rank, Usage::Cpu) - share_now(rank, Usage::Cpu)).sum();
    run.ranks_where(|rank| {
        let throttled = share_now(rank, Usage::Throttled);
        let is_new = throttled - share_before(rank, Usage::Throttled) >= MIN_THROTTLED;
        let is_tightened =
            lost_cores >= cores::MIN_CORES && share_now(rank, Usage::Cpu) < share_before(rank, Usage::Cpu);
        throttled >= MIN_THROTTLED && (is_new || is_tightened)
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
