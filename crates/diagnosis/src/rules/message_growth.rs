//! The ranks send more in each step than they did: larger messages, or more of them. `ranks` holds the senders.
//!
//! ## How it is detected
//!
//! Their bytes or sends per step have grown 1.5 times, the job's have grown too, and the growth is large enough to account for
//! the slowdown at 20 ns a byte and 30 µs a message. That allows for pickling, which mpi4py does outside MPI and would otherwise
//! look like [`compute`](compute.md). `where` is the line whose volume grew most.
//!
//! ## What to do
//!
//! Look for a list, log or history inside the object that is sent, and send only what is new. Pack many small messages into one.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{Name, tables};
use perfmpi_units::{Unit, amount, size};

use crate::cause::{Cause, EvidencePlot, Measure, evidence_metric};
use crate::claim::Claim;
use crate::contrast::Change;
use crate::evidence::{location, slowest_call};
use crate::rule::{Rule, Stage};
use crate::run::Run;

pub static CAUSE: Cause = Cause::new(
    "message_growth",
    EvidencePlot::new("sent", Measure::PerStep(evidence_metric("Sent in a step", Unit::Bytes, "What one rank sent."))),
);

pub const RULES: &[Rule] = &[Rule::Slowdown(Stage::Workload, find)];

/// Work that moves from one rank to another takes its messages with it, so the job's must have grown too.
const MIN_GROWTH: f64 = 1.5;
const MIN_GROWTH_OF_JOB: f64 = 1.15;

/// Even with pickling, a byte and a message cost no more than this. Growth that is smaller explains nothing.
const MAX_COST_OF_BYTE_S: f64 = 2e-8;
const MAX_COST_OF_MESSAGE_S: f64 = 3e-5;

const MIN_EXPLAINED: f64 = 0.35;

fn find(run: &Run, change: &Change) -> Option<Claim> {
    let cost_s = |rank| max_cost_s(run, change, rank);
    let ranks = run.top_ranks(cost_s, 1.0 / 3.0);
    let total = |amount, window| run.ranks().map(|rank| run.per_step(rank, amount, window)).sum::<f64>();
    let has_grown = |amount| total(amount, &change.now) >= MIN_GROWTH_OF_JOB * total(amount, &change.before);
    let explains = ranks.iter().map(|&rank| cost_s(rank)).sum::<f64>() >= MIN_EXPLAINED * change.extra_s();
    (explains && (has_grown(Calls::BytesSent) || has_grown(Calls::Sends))).then(|| claim(run, change, ranks))
}

/// Of what a rank sends beyond what it did, in each step.
fn max_cost_s(run: &Run, change: &Change, rank: Rank) -> f64 {
    let growth = |amount| {
        let [before, now] = change.per_step(run, rank, amount);
        if now >= MIN_GROWTH * before { now - before } else { 0.0 }
    };
    growth(Calls::BytesSent) * MAX_COST_OF_BYTE_S + growth(Calls::Sends) * MAX_COST_OF_MESSAGE_S
}

fn claim(run: &Run, change: &Change, ranks: Vec<Rank>) -> Claim {
    let contrast = change.of_ranks(ranks);
    let growth = |amount| contrast.now(amount) / contrast.typical(amount);
    let are_more = growth(Calls::Sends) >= MIN_GROWTH && growth(Calls::Sends).powi(2) >= growth(Calls::BytesSent);
    let function = grown_function(run, change, are_more);

    let subject = contrast.subject(["sends", "send"]);
    let with = function.map(|function| format!(" with {function}")).unwrap_or_default();
    let bytes = contrast.compare(Calls::BytesSent, size);
    let claim = if are_more {
        let summary = format!("{subject} more messages{with}: {}.", contrast.compare(Calls::Sends, amount));
        let advice = "Send only what is new, and pack many small messages into one.";
        Claim::new(&CAUSE, &contrast.ranks, summary, advice).with([format!("Bytes sent: {bytes}.")])
    } else {
        let summary = format!("{subject} larger messages{with}: {bytes}.");
        let advice = "Look for a list, log or history that grows inside what is sent there, and send only what is new.";
        let outside =
            format!("Time outside MPI, with any packing or pickling: {}.", contrast.compare_time(Calls::Outside));
        Claim::new(&CAUSE, &contrast.ranks, summary, advice).with([outside])
    };
    let weight = |call: &tables::CallSample| match call.count {
        _ if Some(call.function) != function => 0.0,
        Some(elements) if !are_more => elements as f64,
        _ => 1.0,
    };
    let before = Some((&change.before, change.now.steps));
    let place = location::most_called(run, &contrast.ranks, change.now.span, before, weight);
    claim.at(place).with([format!("Time in MPI: {}.", contrast.compare_time(Calls::Mpi))])
}

fn grown_function(run: &Run, change: &Change, are_more: bool) -> Option<Name> {
    let rise =
        |by_bin: &[f64]| slowest_call::per_step(by_bin, &change.now) - slowest_call::per_step(by_bin, &change.before);
    let grown =
        run.history.functions.iter().filter(|(_, it)| rise(&it.bytes_sent) > 0.0 || are_more && rise(&it.calls) > 0.0);
    grown.max_by(|a, b| rise(&a.1.bytes_sent).total_cmp(&rise(&b.1.bytes_sent))).map(|(&function, _)| function)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, BEFORE, TestRun};

    #[test]
    fn growth_must_be_large_enough_to_cost_the_time() {
        let causes = |bytes_per_second| {
            let mut run = TestRun::slowed(4);
            run.calls(3, Calls::BytesSent, BEFORE, 1e3).calls(3, Calls::BytesSent, AFTER, bytes_per_second);
            run.causes()
        };
        assert_eq!(causes(1e8), ["message_growth on [3]"]);
        assert_eq!(causes(1e5), ["unexplained on []"]);
    }
}
