//! The states that are neither useful work nor part of a call, such as I/O and OpenMP's scheduling.
//!
//! Paraver's analysts count only "Running" as useful. So that our efficiencies are theirs, such a state becomes a call.

use perfmpi_dataset::{Name, Span};
use perfmpi_paraver::numbers::state;

use super::meaning::call_in_state;

pub fn is_overhead(number: u32) -> bool {
    // OpenMP's barriers and locks have the same state as MPI's barrier.
    let is_of_mpi = call_in_state(number).is_some() && number != state::SYNCHRONISATION;
    !is_of_mpi && ![state::RUNNING, state::NOT_CREATED, state::NOT_TRACED].contains(&number)
}

pub fn name_of(number: u32) -> Name {
    let label = state::ALL.get(number as usize).map(|(label, _)| format!("({label})"));
    Name::new(&label.unwrap_or_else(|| format!("(state {number})")))
}

/// Of one thread. It gives those parts of each such state that no call covers.
#[derive(Default)]
pub struct Overhead {
    /// The latest state, without the part that has been dealt with.
    state: Option<(u32, Span)>,
    open_calls: usize,
}

impl Overhead {
    /// Takes the next state, or `None` at the end. Returns the rest of the one before.
    pub fn replace_state(&mut self, next: Option<(u32, Span)>) -> Option<(u32, Span)> {
        let rest = self.advance(next.map_or(i64::MAX, |(_, (start_ns, _))| start_ns));
        self.state = next;
        rest
    }

    /// Takes a moment at which a call begins, ends, or both. Returns the part of the state before it.
    pub fn change_calls(&mut self, at_ns: i64, begins: bool, ends: bool) -> Option<(u32, Span)> {
        let before = self.advance(at_ns);
        self.open_calls = (self.open_calls + usize::from(begins)).saturating_sub(usize::from(ends));
        before
    }

    fn advance(&mut self, to_ns: i64) -> Option<(u32, Span)> {
        let (number, (start_ns, end_ns)) = self.state.as_mut()?;
        let passed = (*start_ns, to_ns.min(*end_ns));
        *start_ns = to_ns.max(*start_ns);
        (self.open_calls == 0 && passed.0 < passed.1).then_some((*number, passed))
    }
}
