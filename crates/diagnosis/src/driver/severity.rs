//! How bad a loss is. `critical` must be safe to cancel a job on.
//!
//! So a slowdown is never critical if it has passed, is unexplained, is the program's own work on all ranks, or could
//! be its checkpoints. A small, brief one with only a general cause is a note, since other tenants of a host do that to
//! any job.

use perfmpi_analysis::changes::{MIN_CHANGE, Shape, Slowdown};

use super::entries::MATERIAL;
use crate::claim::Claim;
use crate::finding::Severity;
use crate::rules::io;
use crate::run::{MAX_NOISE_S, Run};

/// Shares of the run that a slowdown has cost.
const CRITICAL: f64 = 0.25;
pub const WARNING: f64 = 0.05;

/// A loss that was there from the start is a warning from this share on. Few programs are free of smaller ones.
pub const LARGE: f64 = 0.15;

/// Caches and memory that others share slow a job by up to this much for a while.
const MAX_NOISE_FACTOR: f64 = 1.35;

/// A change that is so many times the least that could be seen is not that noise.
const BEYOND_DOUBT: f64 = 4.0;

pub struct Circumstances<'a> {
    pub slowdown: &'a Slowdown,
    /// Of this claim alone, like the factor.
    pub lost: f64,
    pub factor: f64,
    pub has_passed: bool,
}

/// Whether it may be what the program is meant to do, or the cause is not known.
fn is_in_doubt(run: &Run, claim: &Claim) -> bool {
    claim.ranks.is_empty() || (claim.cause.may_be_intended && run.are_all(&claim.ranks))
}

/// Whether stalls with this cause could be checkpoints or evaluations.
fn could_be_checkpoints(claim: &Claim) -> bool {
    claim.cause.may_be_intended || *claim.cause == io::CAUSE
}

pub fn of_slowdown(run: &Run, claim: &Claim, circumstances: &Circumstances) -> Severity {
    let &Circumstances { slowdown, lost, factor, has_passed } = circumstances;
    let is_slight = factor < MAX_NOISE_FACTOR && slowdown.whole.seconds < MAX_NOISE_S;
    let is_whole_change =
        factor - 1.0 >= (1.0 - MATERIAL) * (slowdown.clearest.step_s() / slowdown.baseline.step_s() - 1.0);
    let is_beyond_doubt =
        is_whole_change && slowdown.clarity >= BEYOND_DOUBT && !run.is_oversubscribed(&slowdown.baseline);
    let is_vague = claim.cause.is_general || is_in_doubt(run, claim);
    let may_be_noise = is_vague && is_slight && !is_beyond_doubt;
    let may_be_checkpoint = slowdown.is_brief && (lost < CRITICAL || !has_passed);
    let may_be_routine = slowdown.shape == Shape::Intermittent && could_be_checkpoints(claim);
    // By itself, this part of the change would not have counted as one.
    let is_negligible = factor.ln() < MIN_CHANGE;
    if claim.is_note || is_negligible || may_be_noise || may_be_checkpoint || (has_passed && lost < WARNING) {
        Severity::Note
    } else if lost >= CRITICAL && !has_passed && !may_be_routine && !is_in_doubt(run, claim) {
        Severity::Critical
    } else {
        Severity::Warning
    }
}

/// Stalls at even intervals that a checkpoint or an evaluation could make must cost more.
pub fn of_stalls(run: &Run, claim: &Claim, lost: f64, is_even: bool) -> Severity {
    let is_routine = is_even && could_be_checkpoints(claim);
    let is_costly = lost >= if is_routine { CRITICAL } else { LARGE };
    let is_meant = is_even && is_in_doubt(run, claim);
    if is_costly && !is_meant && !claim.is_note { Severity::Warning } else { Severity::Note }
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::counters::Calls;
    use perfmpi_analysis::history::Usage;

    use super::*;
    use crate::rules::off_cpu;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn a_cause_that_adds_less_than_the_least_change_is_a_note() {
        // Steps of 100 ms get 4 ms longer. Rank 1 sleeps for a part of that, and computes for the rest.
        let severity_of_sleep = |asleep_ms: f64| {
            let steps = 1000.0 / 104.0;
            let mut run = TestRun::new(4);
            run.progress.by_bin[AFTER].fill(steps);
            for rank in 0..4 {
                run.calls(rank, Calls::Count, AFTER, steps).outside(rank, AFTER, 50.0 / 104.0);
            }
            run.outside(1, AFTER, 54.0 / 104.0);
            run.usage(1, Usage::Asleep, AFTER, asleep_ms / 104.0).usage(1, Usage::Cpu, AFTER, 1.0 - asleep_ms / 104.0);
            run.findings().into_iter().find(|finding| *finding.cause == off_cpu::CAUSE).map(|finding| finding.severity)
        };
        assert_eq!([2.0, 4.0].map(severity_of_sleep), [Some(Severity::Note), Some(Severity::Warning)]);
    }
}
