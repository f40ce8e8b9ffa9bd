//! The ranks send more in each step than they did: larger messages, or more of them. `ranks` holds the senders.
//!
//! ## What to do
//!
//! Look for a list, log or history inside the object that is sent, and send only what is new. Pack many small messages into one.
//!
//! ## How it is detected
//!
//! Their bytes or sends per step have grown by half, and the job's have grown too. The finding has only time that messages can have taken:
//! what all ranks have gained in MPI beyond waiting for late ones, and what mpi4py has gained in pickling. Time by which
//! messages of the same size have slowed is left to `network`, and so is time that is out of all proportion to the growth.
//! `where` is the line whose volume grew most.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::{Name, tables};
use perfmpi_units::{Unit, amount, size};

use crate::cause::{Cause, EvidencePlot, Measure, evidence_metric};
use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::evidence::{location, pickling, quickest_calls, slowest_call};
use crate::rule::{Gain, Rule};
use crate::run::{COMPARABLE, Run, max};

pub static CAUSE: Cause = Cause {
    may_be_intended: true,
    ..Cause::new(
        "message_growth",
        EvidencePlot::new(
            "sent",
            Measure::PerStep(evidence_metric("Sent in a step", Unit::Bytes, "What one rank sent.")),
        ),
    )
};

pub const RULES: &[Rule] = &[Rule::Gain(&[State::Transferring, State::Working], find)];

/// Work that moves from one rank to another takes its messages with it, so the job's must have grown too.
const MIN_GROWTH: f64 = 1.5;
const MIN_GROWTH_OF_JOB: f64 = 1.15;

/// A larger message can cost more for each byte, when it outgrows a cache or needs another protocol.
const MAX_RISE_IN_COST: f64 = 10.0;

fn find(&Gain { contrast, state, seconds }: &Gain) -> Option<Claim> {
    let (run, past) = (contrast.run, contrast.past()?);
    let total = |amount, window| run.mean_per_step(&run.all_ranks(), amount, window);
    // Creep needs a volume that creeps too.
    let earlier = past.on_the_way.as_ref().unwrap_or(&past.window);
    let has_grown = |&amount: &Calls| total(amount, contrast.now) > MIN_GROWTH_OF_JOB * total(amount, earlier);
    let amount = [Calls::BytesSent, Calls::Sends].into_iter().find(has_grown)?;
    let gained = |rank| {
        let [before, now] = [&past.window, contrast.now].map(|window| run.per_step(rank, amount, window));
        if now >= MIN_GROWTH * before { now - before } else { 0.0 }
    };
    let senders = contrast.of(run.foremost(gained));
    if senders.ranks.is_empty() {
        return None;
    }
    let explains_s = if state == State::Working {
        let pickling = pickling::measure(contrast);
        pickling.now_s - pickling.typical_s
    } else {
        let slower_s = max(quickest_calls::measure(run, contrast.now, &past.window).slower_s);
        // Larger messages slow the calls of a size class too, as that spans a factor of two.
        let rest_s = if slower_s > COMPARABLE * seconds { seconds - slower_s } else { seconds };
        rest_s.min(max_cost_s(&senders))
    };
    Some(claim(&senders, &past.window).explaining(explains_s))
}

/// In each step: the most that the added messages can take, going by the time that the earlier ones took.
fn max_cost_s(senders: &Contrast) -> f64 {
    let growth = max([Calls::BytesSent, Calls::Sends].map(|amount| senders.extra(amount) / senders.typical(amount)));
    let all = senders.of(senders.run.all_ranks());
    MAX_RISE_IN_COST * growth * all.typical(Calls::Mpi).max(senders.typical(Calls::Mpi))
}

fn claim(contrast: &Contrast, before: &Window) -> Claim {
    let (run, now) = (contrast.run, contrast.now);
    let growth = |amount| contrast.now(amount) / contrast.typical(amount);
    let are_more = growth(Calls::Sends) >= MIN_GROWTH && growth(Calls::Sends).powi(2) >= growth(Calls::BytesSent);
    let function = grown_function(run, now, before, are_more);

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
        let outside = format!(
            "Time{}, with any packing or pickling: {}.",
            contrast.run.outside_mpi(),
            contrast.compare_time(Calls::Outside)
        );
        Claim::new(&CAUSE, &contrast.ranks, summary, advice).with([outside])
    };
    let weight = |call: &tables::CallSample| match call.count {
        _ if Some(call.function) != function => 0.0,
        Some(elements) if !are_more => elements as f64,
        _ => 1.0,
    };
    let place = location::most_called(run, &contrast.ranks, now.span, Some((before, now.steps)), weight);
    let measures = [("bytes_before", contrast.typical(Calls::BytesSent)), ("bytes", contrast.now(Calls::BytesSent))];
    claim.at(place).measuring(measures).with([format!(
        "Time in {}: {}.",
        contrast.run.job.library(),
        contrast.compare_time(Calls::Mpi)
    )])
}

fn grown_function(run: &Run, now: &Window, before: &Window, are_more: bool) -> Option<Name> {
    let rise = |by_bin: &[f64]| slowest_call::per_step(by_bin, now) - slowest_call::per_step(by_bin, before);
    let grown =
        run.history.functions.iter().filter(|(_, it)| rise(&it.bytes_sent) > 0.0 || are_more && rise(&it.calls) > 0.0);
    grown.max_by(|a, b| rise(&a.1.bytes_sent).total_cmp(&rise(&b.1.bytes_sent))).map(|(&function, _)| function)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, BEFORE, TestRun};

    #[test]
    fn larger_messages_are_the_cause_only_of_time_in_mpi() {
        let causes = |mut run: TestRun| {
            run.calls(1, Calls::BytesSent, BEFORE, 1e6).calls(1, Calls::BytesSent, AFTER, 1e8);
            run.causes()
        };
        assert_eq!(causes(TestRun::slowed(4)), ["message_growth on [1]"]);
        assert_eq!(causes(TestRun::with_late_rank()), ["compute on [1]"]);
    }

    #[test]
    fn a_little_more_volume_does_not_explain_far_more_time() {
        let causes = |bytes_after| {
            let mut run = TestRun::slowed(2);
            for rank in 0..2 {
                // In MPI for 1 ms a step, and then for 101 ms.
                run.outside(rank, BEFORE, 0.99).outside(rank, AFTER, 0.495);
                run.calls(rank, Calls::BytesSent, BEFORE, 1e6).calls(rank, Calls::BytesSent, AFTER, bytes_after);
            }
            run.causes()
        };
        assert_eq!(causes(0.8e6), ["unexplained on []"]);
        assert_eq!(causes(5e7), ["message_growth on [0, 1]"]);
    }
}
