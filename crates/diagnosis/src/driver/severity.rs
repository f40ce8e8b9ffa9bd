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
    let whole_change = slowdown.clearest.step_s() / slowdown.baseline.step_s() - 1.0;
    let is_whole_change = factor - 1.0 >= (1.0 - MATERIAL) * whole_change;
    let is_beyond_doubt =
        is_whole_change && slowdown.clarity >= BEYOND_DOUBT && !run.is_oversubscribed(&slowdown.baseline);
    let is_vague = claim.cause.is_general || is_in_doubt(run, claim);
    let may_be_noise = is_vague && is_slight && !is_beyond_doubt;
    let may_be_checkpoint = slowdown.is_brief && (lost < CRITICAL || !has_passed);
    let may_be_routine = slowdown.shape == Shape::Intermittent && could_be_checkpoints(claim);
    // By itself, this part of a small change would not have counted as one.
    let is_negligible = factor.ln() < MIN_CHANGE && whole_change < WARNING;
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

    /// Steps of 100 ms get longer, since rank 1 sleeps and computes for so much more.
    fn severity_of_sleep(asleep_ms: f64, computing_ms: f64) -> Option<Severity> {
        let step_ms = 100.0 + asleep_ms + computing_ms;
        let mut run = TestRun::new(4);
        run.progress.by_bin[AFTER].fill(1000.0 / step_ms);
        for rank in 0..4 {
            run.calls(rank, Calls::Count, AFTER, 1000.0 / step_ms).outside(rank, AFTER, 50.0 / step_ms);
        }
        run.outside(1, AFTER, (step_ms - 50.0) / step_ms);
        run.usage(1, Usage::Asleep, AFTER, asleep_ms / step_ms).usage(1, Usage::Cpu, AFTER, 1.0 - asleep_ms / step_ms);
        run.findings().into_iter().find(|finding| *finding.cause == off_cpu::CAUSE).map(|finding| finding.severity)
    }

    #[test]
    fn a_small_part_of_a_small_change_is_a_note() {
        assert_eq!(severity_of_sleep(2.0, 2.0), Some(Severity::Note));
        assert_eq!(severity_of_sleep(4.0, 0.0), Some(Severity::Warning));
        assert_eq!(severity_of_sleep(2.8, 2.8), Some(Severity::Warning));
    }
}
