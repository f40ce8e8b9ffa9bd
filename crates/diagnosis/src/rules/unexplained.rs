//! The steps really slowed, and no rule's evidence accounts for it. `ranks` is empty.
//!
//! ## How it is detected
//!
//! It is what remains when every other rule has declined. The evidence says how the time divides between MPI and the rest, and
//! which function gained most. Examples are a callback that runs inside MPI, and slow MPI-IO.
//!
//! ## What to do
//!
//! Compare the two stretches with `perfreport --from` and `--to`, and look at the timeline around the onset. If the run kept
//! few single calls, record again with `PERFMPI_DETAIL=all`.

use perfmpi_analysis::counters::Calls;
use perfmpi_units::{percent, seconds};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::contrast::Change;
use crate::rule::Rule;
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    is_general: true,
    is_normal_in_notebooks: true,
    ..Cause::new("unexplained", EvidencePlot::new("wait", Measure::Track("split")))
};

/// The driver names it when every rule has declined.
pub const RULES: &[Rule] = &[];

const SUMMARY: &str = "No rank is late by enough, the messages are as they were, and nothing piles up.";
const ADVICE: &str =
    "Compare the two stretches with perfreport --from and --to, and record again with PERFMPI_DETAIL=all.";

pub fn claim(run: &Run, change: &Change) -> Claim {
    let ranks = run.all_ranks();
    let split = format!(
        "The average rank is outside MPI for {} a step, against {} before, and inside for {} of the time.",
        seconds(run.mean_per_step(&ranks, Calls::Outside, &change.now)),
        seconds(run.mean_per_step(&ranks, Calls::Outside, &change.before)),
        percent(run.mean_per_second(&ranks, Calls::Mpi, &change.now).min(1.0))
    );
    Claim::new(&CAUSE, &[], SUMMARY.into(), ADVICE).with(run.job.uses_mpi.then_some(split))
}

#[cfg(test)]
mod tests {

    use crate::testing::TestRun;

    #[test]
    fn a_slowdown_without_evidence_blames_nobody() {
        assert_eq!(TestRun::slowed(4).causes(), ["unexplained on []"]);
    }
}
