//! The findings on a job that has not finished.

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::final_state::FinalState;

use crate::evidence::blocked::TOGETHER_NS;
use crate::finding::{Finding, Severity};
use crate::rule::Rule;
use crate::rules;
use crate::run::Run;

#[derive(Default)]
pub struct Endings {
    /// These open the report.
    pub first: Vec<Finding>,
    pub among_the_others: Option<Finding>,
}

pub fn find(run: &Run, final_state: &FinalState) -> Endings {
    let endings = rules::all().filter_map(|rule| match rule {
        Rule::Ending(find) => find(run, final_state),
        _ => None,
    });
    // A rank that dies leaves the others hanging, and a job that hangs is killed.
    let ending = endings.reduce(|first, other| if began_well_before(&other, &first) { other } else { first });
    let state = rules::all().find_map(|rule| match rule {
        Rule::State(find) => find(run, ending.is_some()),
        _ => None,
    });
    let Some(ending) = ending else { return Endings { first: Vec::new(), among_the_others: state } };
    // Ranks that are stopped are why the others hang.
    let reason = state.map(|stop| Finding { severity: Severity::Critical, ..stop });
    Endings { first: reason.into_iter().chain([ending]).collect(), among_the_others: None }
}

fn began_well_before(a: &Finding, b: &Finding) -> bool {
    a.onset_s.map(|onset_s| onset_s + seconds(TOGETHER_NS)) < b.onset_s
}
