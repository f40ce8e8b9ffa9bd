//! Python's garbage collector stops the ranks. A full collection walks every live container, so it gets longer as they
//! pile up, and it strikes each rank in a different step.
//!
//! ## How it is detected
//!
//! Each stack sample also reads whether the interpreter is collecting. Those samples account for 40 % of the late ranks' extra
//! time, or from the start for 10 % of all the time. `where` is the line that the collector interrupted most: the one that
//! allocates, or that calls `gc.collect()`. Freeing by reference count is not seen here, and counts as [`compute`](compute.md).
//!
//! ## What to do
//!
//! Call `gc.freeze()` once set-up is done, and keep data in arrays rather than in many small objects. Or call `gc.disable()`,
//! and `gc.collect()` on all ranks in the same step, now and then.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::steps::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::contrast::Contrast;
use crate::evidence::lateness;
use crate::rule::{Resource, Rule};
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    condition: "Garbage collection has cost time",
    ..Cause::new("python_gc", EvidencePlot::new("gc", Measure::Mean))
};

pub const RULES: &[Rule] = &[Rule::LateRanks(find), Rule::FromTheStart(Resource::Code, on_all_ranks)];

/// Of the time, where no rank is later than the others.
const MIN_COLLECTING: f64 = 0.1;

const ADVICE: &str = "Call gc.freeze() after set-up, and keep fewer objects alive. Or call gc.disable(), and gc.collect() \
                      on all ranks in the same step.";

pub fn find(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    (contrast.extra(Usage::Collecting) >= lateness::MIN_SHARE * excess_s).then(|| claim(contrast))
}

fn claim(contrast: &Contrast) -> Claim {
    let name = contrast.run.name(&contrast.ranks);
    let summary = format!("Python's garbage collector stops {name} for {}.", contrast.compare_time(Usage::Collecting));
    let share = percent((contrast.now(Usage::Collecting) / contrast.now.step_s()).min(1.0));
    let claim = Claim { is_in_collector: true, ..Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE) };
    claim.with([format!("It is at work in {share} of the stack samples.")])
}

fn on_all_ranks(run: &Run, window: &Window) -> Option<Condition> {
    lateness::on_all_ranks(run, window, Usage::Collecting, MIN_COLLECTING, find)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn the_collector_must_account_for_the_extra_time() {
        let causes = |collecting| {
            let mut run = TestRun::with_late_rank();
            run.usage(1, Usage::Collecting, AFTER, collecting);
            run.causes()
        };
        assert_eq!(causes(0.4), ["python_gc on [1]"]);
        assert_eq!(causes(0.1), ["compute on [1]"]);
    }
}
