//! A different rank is late each step. Over time every rank does about the same work, so totals look even, but each step
//! lasts as long as its slowest rank.
//!
//! ## How it is detected
//!
//! - **As a change:** several ranks have extra time outside MPI, none more than three quarters of what the step has gained, and the
//!   step has grown at least 1.15 times as much as their work has. Or the work is the same in all, and a
//!   [replay](../diagnosis.md#how-much) with even steps wins back 40 % of the slowdown.
//! - **From the start:** that replay saves 15 % of the time, or 30 % where ranks lack cores. Without single calls, even the
//!   busiest rank waits for that long in the step's one collective.
//!
//! If the turns are the garbage collector's or the disk's, the finding is [`python_gc`](python_gc.md) or [`io`](io.md).
//!
//! ## What to do
//!
//! Make the ranks' work equal within each step: sort or bucket inputs by length, and balance batches by cost rather than by
//! count. Have all ranks do occasional work, such as logging, in the same step.

use perfmpi_analysis::breakdown::activity::Times;
use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::steps::Window;
use perfmpi_units::{percent, seconds};

use super::python_gc;
use crate::cause::{Cause, EvidencePlot};
use crate::claim::{Claim, Condition};
use crate::contrast::{Change, Contrast};
use crate::evidence::{cores, lateness, location};
use crate::rule::{Resource, Rule};
use crate::run::{Run, max};

pub static CAUSE: Cause = Cause {
    condition: "Ranks have been late by turns",
    ..Cause::new(
        "moving_straggler",
        EvidencePlot::time_per_step("blame", "Blame in a step", "How long the others waited for one rank, on average."),
    )
};

/// For a slowdown, the driver asks `take_turns` and `has_become_uneven`.
pub const RULES: &[Rule] = &[Rule::FromTheStart(Resource::Code, uneven_steps)];

/// Where ranks take turns, none is late by more than this share of the slowdown,
const MAX_LATENESS: f64 = 0.75;
/// and steps grow this much more than their work does.
const MIN_DISPROPORTION: f64 = 1.15;

/// The share of a slowdown that even steps must win back.
const MIN_WON_BACK: f64 = 0.4;

/// From the start, the share of the time that they must save. Ranks without cores are late by turns whatever their work.
const MIN_SAVING: f64 = 0.15;
const MIN_SAVING_IF_OVERSUBSCRIBED: f64 = 0.3;

/// A rank that causes more of the waiting is a straggler that does not move.
const MAX_BLAME: f64 = 0.8;

const ADVICE: &str = "Even out the work within each step: batch inputs of like size together, and have all ranks do \
                      occasional work in the same step.";

/// Whether the steps grew by more than the work of any rank, and out of proportion to it.
pub fn take_turns(change: &Change) -> bool {
    change.late.ranks.len() > 1
        && change.late.excess_s() <= MAX_LATENESS * change.extra_s()
        && change.factor() >= MIN_DISPROPORTION * change.late.growth()
}

/// Whether the same work has come to fall unevenly on the steps.
pub fn has_become_uneven(run: &Run, change: &Change) -> bool {
    let wasted_s = |window: &Window| Some((1.0 - run.replay.with_even_steps(window.span)?) * window.step_s());
    let Some((now_s, before_s)) = wasted_s(&change.now).zip(wasted_s(&change.before)) else { return false };
    now_s - before_s >= MIN_WON_BACK * change.extra_s()
}

/// No line has gained time, so the place is the one that has most.
pub fn of_uneven_work(run: &Run, change: &Change) -> Claim {
    location::located(&Contrast::alone(run, run.all_ranks(), &change.now), claim(&change.of_ranks(run.all_ranks())))
}

pub fn claim(contrast: &Contrast) -> Claim {
    let Contrast { run, ranks, now, .. } = contrast;
    let busiest_s = max(ranks.iter().map(|&rank| run.per_step(rank, Calls::Outside, now)));
    let summary = format!(
        "A different rank is late each step, among {}: a step takes {}, though none is outside MPI for more than {} of it.",
        run.name(ranks),
        seconds(now.step_s()),
        seconds(busiest_s)
    );
    let most_blame = max(run.blame(now));
    let blame = (most_blame > 0.0).then(|| format!("No rank causes more than {} of the waiting.", percent(most_blame)));
    Claim::new(&CAUSE, ranks, summary, ADVICE).with(blame).with(time_asleep(contrast))
}

fn time_asleep(contrast: &Contrast) -> Option<String> {
    let min_s = lateness::MIN_SHARE * contrast.excess_s().max(0.05 * contrast.now.step_s());
    // Only the run delay tells sleep from waiting for a core, and some kernels do not give it.
    let title = if contrast.is_read(Usage::RunDelay) { "Time asleep" } else { "Time asleep or without a core" };
    contrast.evidence(title, Usage::Asleep, seconds).filter(|_| contrast.extra(Usage::Asleep) >= min_s)
}

fn uneven_steps(run: &Run, window: &Window) -> Option<Condition> {
    let by_replay = run.replay.with_even_steps(window.span).map(|remains| 1.0 - remains);
    let saving = by_replay.or_else(|| saving_by_counters(run, window))?.min(cores::max_saving(run, window, |_| 1.0));
    let min_saving = if run.is_oversubscribed(window) { MIN_SAVING_IF_OVERSUBSCRIBED } else { MIN_SAVING };
    let other_ranks = run.ranks().len() - 1;
    if saving < min_saving || other_ranks == 0 || max(run.blame(window)) > MAX_BLAME || !run.progress.is_known() {
        return None;
    }
    let contrast = Contrast::alone(run, run.all_ranks(), window);
    if let Some(claim) = python_gc::find(&contrast, saving * window.step_s() / other_ranks as f64) {
        let collecting = run.mean_per_second(&contrast.ranks, Usage::Collecting, window);
        return Some(Condition { claim: location::located(&contrast, claim), saving: Some(saving + collecting) });
    }
    let even_step = seconds((1.0 - saving) * window.step_s());
    let claim = claim(&contrast)
        .with([format!("With the same work spread evenly over the steps, one would take {even_step}.")]);
    Some(Condition { claim: location::located(&contrast, claim), saving: Some(saving) })
}

/// If even the busiest rank waits in the one collective that each step ends in, they must be taking turns.
fn saving_by_counters(run: &Run, window: &Window) -> Option<f64> {
    let waiting = |rank| run.waited_s(rank, Times::EstimatedCollectiveWait, window) / window.seconds;
    let has_one_call = run.mean_per_step(&run.all_ranks(), Calls::Count, window) < 1.5;
    (has_one_call && !run.is_oversubscribed(window)).then(|| run.ranks().map(waiting).fold(1.0, f64::min))
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, ALWAYS, TestRun};

    #[test]
    fn ranks_that_each_explain_a_part_of_the_slowdown_take_turns() {
        let mut run = TestRun::slowed(4);
        for rank in 0..4 {
            run.outside(rank, AFTER, 0.375);
        }
        assert_eq!(run.causes(), ["moving_straggler on [0, 1, 2, 3]"]);
    }

    #[test]
    fn ranks_that_all_wait_in_the_one_collective_take_turns() {
        let mut run = TestRun::new(2);
        for rank in 0..2 {
            run.waits(rank, Times::EstimatedCollectiveWait, ALWAYS, 0.4);
        }
        assert_eq!(run.causes(), ["moving_straggler on [0, 1]"]);
    }
}
