//! These ranks do more work on the CPU than they did, or than the other ranks do.
//!
//! If all ranks have more work, it is at most a warning, because that may be intended.
//!
//! ## What to do
//!
//! Go to the line that `where` names. A gradual slowdown usually comes from a list or a graph that grows in every step.
//! A sudden one comes from new work, larger inputs or denormal numbers. If it was slow from the start, share the work
//! more evenly.
//!
//! ## How it is detected
//!
//! The ranks are late, and their extra time passes on a core, outside MPI and the garbage collector. Sleep is not
//! part of it. A main thread that sleeps while its own thread pool works counts as computing.
//!
//! All ranks are named if their work grew evenly. That is at most a warning, since a problem that grows is often meant to.
//! A processor that has itself become slower is `cpu_contention`.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::states::State;

use crate::cause::{Cause, EvidencePlot};
use crate::claim::Claim;
use crate::contrast::{Contrast, Typical};
use crate::rule::{Gain, Rule};

pub static CAUSE: Cause = Cause {
    condition: "The ranks have been out of balance",
    is_general: true,
    may_be_intended: true,
    ..Cause::new("compute", EvidencePlot::OWN_TIME)
};

pub const RULES: &[Rule] =
    &[Rule::Gain(&[State::Working], own_work), Rule::Gain(&[State::WaitingForHelper], of_threads)];

fn own_work(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let subject = contrast.subject(["computes", "compute"]);
    let mut summary = format!("{subject} for {}.", contrast.compare_states(&[State::Working]));
    let advice = match contrast.typical {
        // Work is what a program is for.
        Typical::Nothing => return None,
        Typical::Peers(_) => "Spread the work evenly over the ranks, or move what only these do out of the loop.",
        Typical::Past(_) if contrast.ranks.len() > 1 && contrast.run.are_all(&contrast.ranks) => {
            summary += " The work has grown on all ranks alike.";
            "If the problem grows as it runs, with more particles or longer sequences, this is expected. Otherwise look there \
             for a list that is never trimmed, or denormal numbers."
        }
        Typical::Past(_) => {
            "Look there for work that has grown or begun: a list that is never trimmed, larger inputs, or denormal numbers."
        }
    };
    Some(Claim::new(&CAUSE, &contrast.ranks, summary, advice))
}

fn of_threads(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let threads_s = contrast.extra(Usage::ThreadsCpu);
    (threads_s > contrast.extra(Usage::ChildrenCpu).max(0.0)).then(|| claim_of_threads(contrast).explaining(threads_s))
}

fn claim_of_threads(contrast: &Contrast) -> Claim {
    let summary = format!(
        "{} in other threads for {}. The main thread waits for them.",
        contrast.subject(["computes", "compute"]),
        contrast.compare_time(Usage::ThreadsCpu)
    );
    let advice =
        "Look at what those threads do. In Python, a busy one holds the interpreter's lock, and delays every line.";
    Claim::new(&CAUSE, &contrast.ranks, summary, advice)
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::breakdown::activity::Times;

    use crate::testing::{ALWAYS, TestRun};

    #[test]
    fn a_rank_that_begins_to_compute_more_is_dated_and_priced() {
        let [finding] = &TestRun::with_late_rank().findings()[..] else { panic!("not one finding") };
        assert_eq!(finding.summary, "Rank 1 computes for 150 ms a step, against 50.0 ms before.");
        assert_eq!(finding.onset_s, Some(20.0));
        assert!((finding.lost_fraction.unwrap() - 0.25).abs() < 1e-9);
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
