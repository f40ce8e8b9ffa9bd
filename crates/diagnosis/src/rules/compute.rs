//! These ranks do more work on the CPU than they did, or than the other ranks do.
//!
//! ## How it is detected
//!
//! The ranks are [late](../diagnosis.md#which-ranks), and no other rule accounts for their extra time: they are awake, have a core, and are
//! not collecting garbage or moving data. A main thread that sleeps while its own thread pool works counts as computing. All
//! ranks are named if all slowed together.
//!
//! A processor that has itself become slower is [`cpu_contention`](cpu_contention.md).
//!
//! ## What to do
//!
//! Go to the line that `where` names. Creep usually comes from a list, graph or history that grows and is walked in every step; a
//! sudden change, from new work, larger inputs or denormal numbers. If the condition held from the start, share the work out
//! again, or move what only these ranks do out of the loop.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::Usage;
use perfmpi_units::seconds;

use crate::cause::{Cause, EvidencePlot};
use crate::claim::Claim;
use crate::contrast::{Contrast, Typical};
use crate::evidence::lateness;
use crate::rule::Rule;

pub static CAUSE: Cause = Cause {
    condition: "The ranks have been out of balance",
    is_general: true,
    ..Cause::new(
        "compute",
        EvidencePlot::time_per_step("compute", "Compute in a step", "Time outside MPI, for one rank."),
    )
};

/// The driver names it for late ranks that no rule explains.
pub const RULES: &[Rule] = &[];

pub fn claim(contrast: &Contrast) -> Claim {
    let min_s = lateness::MIN_SHARE * contrast.excess_s();
    let are_threads_busier = contrast.extra(Usage::ThreadsCpu) >= min_s;
    let mut summary =
        format!("{} for {}.", contrast.subject(["computes", "compute"]), contrast.compare_time(Calls::Outside));
    let advice = if are_threads_busier && contrast.extra(Usage::Cpu) < min_s {
        summary += " The extra work is in other threads, for which the main one waits.";
        "Look at what those threads do. In Python, a busy one holds the interpreter's lock, and delays every line."
    } else if matches!(contrast.typical, Typical::Past(..)) {
        "Look there for work that has grown or begun: a list that is never trimmed, larger inputs, or denormal numbers."
    } else {
        "Spread the work evenly over the ranks, or move what only these do out of the loop."
    };
    let of_main_thread = contrast.evidence("CPU time of the main thread, MPI included", Usage::Cpu, seconds);
    let of_threads =
        are_threads_busier.then(|| format!("CPU time of other threads: {}.", contrast.compare_time(Usage::ThreadsCpu)));
    Claim::new(&CAUSE, &contrast.ranks, summary, advice).with(of_main_thread).with(of_threads)
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::breakdown::activity::Times;

    use crate::testing::{ALWAYS, TestRun};

    #[test]
    fn a_rank_that_begins_to_compute_more_is_dated_and_priced() {
        let [finding] = &TestRun::with_late_rank().findings()[..] else { panic!("not one finding") };
        assert_eq!(finding.summary, "Rank 1 computes for 150 ms a step, against 50.0 ms before.");
        assert_eq!((finding.onset_s, finding.lost_fraction), (Some(20.0), Some(0.25)));
    }

    #[test]
    fn a_rank_that_always_computes_more_is_named_if_the_others_wait_for_it() {
        let causes = |blamed| {
            let mut run = TestRun::new(4);
            run.outside(2, ALWAYS, 0.9).waits(2, Times::Blamed, ALWAYS, blamed);
            run.causes()
        };
        assert_eq!(causes(1.2), ["compute on [2]"]);
        assert!(causes(0.0).is_empty());
    }
}
