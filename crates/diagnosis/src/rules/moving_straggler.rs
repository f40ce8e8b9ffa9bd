//! A different rank is late in each step. The totals look even, but each step is as slow as its slowest rank.
//!
//! ## What to do
//!
//! Make the ranks' work equal within each step: sort or bucket inputs by length, and balance batches by cost rather than by
//! count. Have all ranks do occasional work, such as logging, in the same step.
//!
//! ## How it is detected
//!
//! - **As a change:** a replay with even steps wins back more than it did. Or several ranks have extra time
//!   outside MPI, and the step has gained more than any of them, and out of proportion to their work.
//! - **From the start:** that replay saves 15 % of the time, or 30 % where ranks lack cores. Without single calls, even the
//!   busiest rank waits for that long in the step's one collective.
//!
//! If the turns are the garbage collector's or the disk's, the finding is `python_gc` or `io`.

use perfmpi_analysis::breakdown::activity::Times;
use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_units::{percent, seconds};

use super::python_gc;
use crate::cause::{Cause, EvidencePlot};
use crate::claim::{Claim, Condition};
use crate::contrast::Contrast;
use crate::evidence::{cores, location};
use crate::rule::Rule;
use crate::run::{COMPARABLE, Run, max};

pub static CAUSE: Cause = Cause {
    condition: "Ranks have been late by turns",
    may_be_intended: true,
    ..Cause::new(
        "moving_straggler",
        EvidencePlot::time_per_step("blame", "Blame in a step", "How long the others waited for one rank, on average."),
    )
};

/// For a slowdown, the driver asks `replayed_gain_s` and `take_turns`.
pub const RULES: &[Rule] = &[Rule::FromTheStart(uneven_steps)];

/// Where ranks take turns, steps grow this much more than their work does. With too few cores they grow in proportion.
const MIN_DISPROPORTION: f64 = 1.15;

/// From the start, the share of the time that they must save. Ranks without cores are late by turns whatever their work.
const MIN_SAVING: f64 = 0.15;
const MIN_SAVING_IF_OVERSUBSCRIBED: f64 = 0.3;

/// A rank that causes more of the waiting is a straggler that does not move.
const MAX_BLAME: f64 = 0.8;

const ADVICE: &str = "Even out the work within each step: batch inputs of like size together, and have all ranks do \
                      occasional work in the same step.";

/// Whether the steps grew out of proportion to the work of these ranks, which has gained so much on each.
pub fn take_turns(contrast: &Contrast, gain_s: f64) -> bool {
    let growth = 1.0 + gain_s / contrast.typical(Calls::Outside);
    contrast.before().is_some_and(|before| contrast.now.step_s() / before.step_s() >= MIN_DISPROPORTION * growth)
}

/// What each step has gained by the work falling less evenly on the steps. It needs single calls.
pub fn replayed_gain_s(all: &Contrast) -> Option<f64> {
    let run = all.run;
    let wasted_s = |window: &Window| Some((1.0 - run.replay.with_even_steps(window.unbroken())?) * window.step_s());
    Some(wasted_s(all.now)? - wasted_s(all.before()?)?)
}

/// No line has gained time, so the place is the one that has most.
pub fn of_uneven_work(all: &Contrast) -> Claim {
    location::located(&Contrast::alone(all.run, all.ranks.clone(), all.now), None, claim(all))
}

/// For ranks whose extra work or sleep turns out to come by turns.
pub fn in_place_of(contrast: &Contrast, of_mean_rank: &Claim) -> Claim {
    claim(contrast).at(of_mean_rank.place).with([format!("On average: {}", of_mean_rank.summary)])
}

fn claim(contrast: &Contrast) -> Claim {
    let Contrast { run, ranks, now, .. } = contrast;
    let summary = format!(
        "A different rank is late each step, among {}, and a step lasts as long as its slowest rank.",
        run.name(ranks)
    );
    let most_blame = max(run.blame(now));
    let blame = (most_blame > 0.0).then(|| format!("No rank causes more than {} of the waiting.", percent(most_blame)));
    Claim::new(&CAUSE, ranks, summary, ADVICE).with(blame)
}

pub fn uneven_steps(run: &Run, window: &Window) -> Option<Condition> {
    let by_replay = run.replay.with_even_steps(window.unbroken()).map(|remains| 1.0 - remains);
    let saving = by_replay.or_else(|| saving_by_counters(run, window))?.min(cores::max_saving(run, window, |_| 1.0));
    let min_saving = if run.is_oversubscribed(window) { MIN_SAVING_IF_OVERSUBSCRIBED } else { MIN_SAVING };
    let other_ranks = run.ranks().len() - 1;
    if saving < min_saving || other_ranks == 0 || max(run.blame(window)) > MAX_BLAME || !run.progress.is_known() {
        return None;
    }
    let contrast = Contrast::alone(run, run.all_ranks(), window);
    // While one rank collects, each of the others waits.
    let collecting = contrast.states_now()[State::CollectingGarbage] / window.step_s();
    if collecting * other_ranks as f64 >= COMPARABLE * saving {
        let claim = location::located(&contrast, Some(State::CollectingGarbage), python_gc::claim(&contrast));
        return Some(Condition { claim, saving: Some(saving + collecting) });
    }
    let even_step = seconds((1.0 - saving) * window.step_s());
    let claim = claim(&contrast)
        .with([format!("With the same work spread evenly over the steps, one would take {even_step}.")]);
    Some(Condition { claim: location::located(&contrast, None, claim), saving: Some(saving) })
}

/// If even the busiest rank waits in the one collective that each step ends in, they must be taking turns.
fn saving_by_counters(run: &Run, window: &Window) -> Option<f64> {
    let waiting = |rank| run.waited_s(rank, Times::EstimatedCollectiveWait, window) / window.seconds;
    let has_one_call = run.mean_per_step(&run.all_ranks(), Calls::Count, window).round() <= 1.0;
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
