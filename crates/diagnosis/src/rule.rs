//! The questions that the driver asks. Rules of one kind are asked in the order of the registry.

use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::steps::Window;

use crate::claim::{Claim, Condition, Leak};
use crate::contrast::{Change, Contrast};
use crate::finding::Finding;
use crate::run::Run;

pub enum Rule {
    /// The job was started wrongly. Its finding is then the only one.
    Setup(fn(&Run) -> Option<Finding>),
    /// Explains a slowdown. The first claim of the earliest stage wins.
    Slowdown(Stage, fn(&Run, &Change) -> Option<Claim>),
    /// Explains so many extra seconds that some ranks spend outside MPI in each step. The first claim wins.
    LateRanks(fn(&Contrast, f64) -> Option<Claim>),
    Leak(fn(&Run) -> Option<Leak>),
    /// Judges the steps before anything slowed. The first claim for each resource wins.
    FromTheStart(Resource, fn(&Run, &Window) -> Option<Condition>),
    /// Gives a finding of its own, unless the same cause has been found on the same ranks.
    Independent(fn(&Run) -> Option<Finding>),
    /// Says what stopped a job that has not finished. The first wins, unless another began well before it.
    Ending(fn(&Run, &FinalState) -> Option<Finding>),
    /// Says what state such a job is in, given whether an ending was found. The first wins.
    State(fn(&Run, bool) -> Option<Finding>),
}

/// From the most particular evidence to the most general. Leaks come after throttling, and late ranks come last.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// The ranks are denied their cores or GPUs.
    Starvation,
    /// A device is held back.
    Throttling,
    /// The program asks for more than it did.
    Workload,
    /// The same work takes longer.
    Speed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Cores,
    Gpus,
    /// Where the program itself spends its time. An imbalance comes before these rules.
    Code,
}
