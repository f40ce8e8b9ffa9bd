//! The questions that the driver asks. Rules of one kind are asked in the order of the registry.

use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;

use crate::claim::{Claim, Condition, Leak};
use crate::contrast::Contrast;
use crate::finding::Finding;
use crate::run::Run;

pub enum Rule {
    /// The job was started wrongly. Its finding is then the only one.
    Setup(fn(&Run) -> Option<Finding>),
    /// Names seconds that were measured in one of these states. What it leaves is offered to the next rule.
    Gain(&'static [State], fn(&Gain) -> Option<Claim>),
    Leak(fn(&Run) -> Option<Leak>),
    /// Judges the steps before anything slowed, by something that no state shows.
    FromTheStart(fn(&Run, &Window) -> Option<Condition>),
    /// Gives a finding of its own, unless the same cause has been found on the same ranks.
    Independent(fn(&Run) -> Option<Finding>),
    /// Says what stopped a job that has not finished. The first wins, unless another began well before it.
    Ending(fn(&Run, &FinalState) -> Option<Finding>),
    /// Says what state such a job is in, given whether an ending was found. The first wins.
    State(fn(&Run, bool) -> Option<Finding>),
}

/// Seconds in each step that some ranks spend in one state, beyond what is typical.
pub struct Gain<'a> {
    pub contrast: &'a Contrast<'a>,
    pub state: State,
    pub seconds: f64,
}
