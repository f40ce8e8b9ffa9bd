//! The findings on a job that has not finished.

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::final_state::FinalState;

use crate::evidence::blocked::TOGETHER_NS;
use crate::finding::{Finding, Severity};
use crate::rule::Rule;
use crate::rules::{self, stalled};
use crate::run::Run;

#[derive(Default)]
pub struct Endings {
    /// These open the report.
    pub first: Vec<Finding>,
    pub among_the_others: Vec<Finding>,
}

pub fn find(run: &Run, final_state: &FinalState) -> Endings {
    let endings = rules::all().filter_map(|rule| match rule {
        Rule::Ending(find) => find(run, final_state),
        _ => None,
    });
    // A rank that dies leaves the others hanging, and a job that hangs is killed.
    let ending = endings.reduce(|first, other| if began_well_before(&other, &first) { other } else { first });
    let has_ending = ending.as_ref().is_some_and(|ending| ending.cause.is_ending);
    let state = rules::all().find_map(|rule| match rule {
        Rule::State(find) => find(run, has_ending),
        _ => None,
    });
    match ending {
        Some(ending) if has_ending && ending.severity == Severity::Critical => {
            // Ranks that are stopped are why the others hang.
            let reason = state.map(|stop| Finding { severity: Severity::Critical, ..stop });
            Endings { first: reason.into_iter().chain([ending]).collect(), among_the_others: Vec::new() }
        }
        ending => {
            // A job that is stopped or silent makes no steps either.
            let is_explained = state.as_ref().is_some_and(|state| *state.cause == stalled::CAUSE);
            let stall = ending.or_else(|| stalled::without_steps(run, final_state).filter(|_| !is_explained));
            Endings { first: Vec::new(), among_the_others: state.into_iter().chain(stall).collect() }
        }
    }
}

fn began_well_before(a: &Finding, b: &Finding) -> bool {
    a.onset_s.map(|onset_s| onset_s + seconds(TOGETHER_NS)) < b.onset_s
}
