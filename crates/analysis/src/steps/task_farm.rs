//! Recognises a manager that hands tasks to whichever worker is free. Its tasks differ in size, so they are no steps.

use std::collections::BTreeSet;

use anyhow::Result;
use perfmpi_dataset::{CallClass, tables};

use crate::counters::Calls;
use crate::history::History;
use crate::ids::Rank;
use crate::scope::Scope;

/// A manager is outside MPI for less than this share of what its worker is.
const MAX_WORK_OF_MANAGER: f64 = 0.2;

/// `None` unless the job is a task farm.
pub fn manager(scope: &Scope, history: &History) -> Result<Option<Rank>> {
    for manager in possible_managers(scope)? {
        if takes_from_anyone(scope, history, manager)? {
            return Ok(Some(manager));
        }
    }
    Ok(None)
}

/// The ranks that are at one end of every message, and both send and receive.
fn possible_managers(scope: &Scope) -> Result<Vec<Rank>> {
    let mut links = BTreeSet::new();
    scope.inside().scan(|pair: &tables::Pair| {
        let link = scope.rank(pair.process).zip(scope.rank(pair.peer));
        links.extend(link.filter(|_| pair.messages_sent > 0));
    })?;
    let is_hub = |&rank: &Rank| {
        links.iter().all(|&(from, to)| from == rank || to == rank)
            && links.iter().any(|&(from, _)| from == rank)
            && links.iter().any(|&(_, to)| to == rank)
    };
    Ok(links.first().into_iter().flat_map(|&(from, to)| [from, to]).filter(is_hub).collect())
}

/// Whether it probes for its messages, or receives them without naming a sender.
fn takes_from_anyone(scope: &Scope, history: &History, rank: Rank) -> Result<bool> {
    let calls_of = |is_wanted: &dyn Fn(tables::Function) -> bool| -> f64 {
        let wanted = history.functions.iter().filter(|(function, _)| is_wanted(scope.function(**function)));
        wanted.map(|(_, counters)| counters.by_rank[rank].calls).sum()
    };
    let receives = calls_of(&|function| function.class == CallClass::Receive);
    let polled = calls_of(&|function| function.class == CallClass::Probe && !function.blocking);
    let mut unnamed = 0.0;
    scope.inside().scan(|call: &tables::CallSample| {
        // mpi4py receives an object in two calls, of which only the probe can name a sender.
        let can_name_sender = matches!(scope.function(call.function).class, CallClass::Receive | CallClass::Probe)
            && !call.function.0.to_lowercase().contains("mrecv");
        if scope.rank(call.process) == Some(rank) && can_name_sender && call.peer.is_none() {
            unnamed += call.calls as f64;
        }
    })?;
    // Of two ranks, either is at one end of every message, and need not name the other.
    let unnamed = if are_two_alike(scope, history) { 0.0 } else { unnamed };
    Ok(2.0 * (polled + unnamed) > receives)
}

/// Whether there are just two ranks, and both have work of their own.
fn are_two_alike(scope: &Scope, history: &History) -> bool {
    let outside_s = |rank| history.calls.sum(rank, Calls::Outside, history.axis.whole());
    let times_s: Vec<f64> = scope.ranks().map(outside_s).collect();
    matches!(times_s[..], [a, b] if a.min(b) >= MAX_WORK_OF_MANAGER * a.max(b))
}
