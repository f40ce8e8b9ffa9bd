//! Messages are sent and never received. They wait in the receiver's queue, which its receives then have to search.
//! `ranks` holds both the senders and the receivers.
//!
//! ## How it is detected
//!
//! Both ends count their messages. What was sent to a rank, less what it has received or has posted receives for, is
//! [still rising](../diagnosis.md#leaks): by at least 50, and by more than the two ends' counts can differ by being written at
//! different moments. `where` is the line that sends the tag that is left over. The backlog is taken for the cause of a slowdown
//! if that time is lost inside MPI, with no rank late.
//!
//! ## What to do
//!
//! Receive those messages, or stop sending them. If a producer only runs ahead of its consumer, hold it back with `MPI_Ssend`
//! or a reply now and then.

use perfmpi_analysis::axis;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{CallClass, tables};
use perfmpi_units::amount;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Leak};
use crate::evidence::growth::Growth;
use crate::evidence::rising::{self, Rising};
use crate::rule::Rule;
use crate::run::{Run, is_among};

pub static CAUSE: Cause = Cause::new("message_backlog", EvidencePlot::new("backlog", Measure::Highest));

pub const RULES: &[Rule] = &[Rule::Leak(find)];

const MIN_MESSAGES: f64 = 50.0;

fn find(run: &Run) -> Option<Leak> {
    let history = run.history;
    let mut bins = rising::before_clean_up(run);
    bins.end = bins.iter().find(|&bin| history.axis.bin(bin).1 > history.pairs_until_ns).unwrap_or(bins.end);
    // The two ends write their counts at different moments.
    let in_flight =
        |rank| run.per_second(rank, Usage::Inbound, &run.steady) * axis::seconds(history.pairs_interval_ns) / 2.0;
    let matters = |rank, growth: &Growth| growth.amount().min(growth.to) >= MIN_MESSAGES.max(in_flight(rank));
    let rising = Rising::find(run, bins, |rank| unreceived(run, rank), matters)?;

    let receivers = rising.ranks();
    let senders = senders(run, &receivers, history.axis.bin(bins.last()).1);
    let is_receiver = |process| run.is_process_among(process, &receivers);
    let tag = rising::usual_tag(run, |message| message.receive_end_ns.is_none() && is_receiver(message.dst));
    let is_suspect = |function, peer: Option<u32>| {
        run.job.function(function).class == CallClass::Send && peer.is_none_or(is_receiver)
    };
    let summary = format!(
        "{} {} messages from {} that {} never received; each receive may have to search them.",
        run.subject(&receivers, ["has", "have"]),
        rising.reached(amount),
        run.name(&senders),
        if receivers.len() == 1 { "it" } else { "they" }
    );
    let both_ends = run.ranks_where(|rank| is_among(rank, &receivers) || is_among(rank, &senders));
    let claim = Claim::new(&CAUSE, &both_ends, summary, "Receive those messages, or stop sending them.")
        .at(rising.place(&senders, tag, is_suspect))
        .with([rising.in_a_day(amount)])
        .with(tag.map(|tag| format!("Most have the tag {tag}.")));
    Some(rising.leak("Unreceived messages have been piling up", claim))
}

/// By bin.
fn unreceived(run: &Run, rank: Rank) -> Vec<f64> {
    let history = run.history;
    let mut sum = 0.0;
    let in_bin = |bin| {
        sum += history.usage.get(rank, Usage::Inbound, bin) - history.usage.get(rank, Usage::Received, bin);
        let level = |level| history.level(rank, level, bin).unwrap_or(0.0);
        // A receive that is never completed takes a message out of the queue all the same.
        sum - level(Usage::PendingReceives) - level(Usage::RequestsFreed)
    };
    history.axis.all_bins().map(in_bin).collect()
}

/// The ranks that had sent the receivers most beyond what those had received from them.
fn senders(run: &Run, receivers: &[Rank], until_ns: i64) -> Vec<Rank> {
    let mut unreceived = vec![0.0; run.ranks().len()];
    run.scan(|pair: &tables::Pair| {
        let Some((rank, peer)) = run.job.rank(pair.process).zip(run.job.rank(pair.peer)) else { return };
        let share = ((until_ns - pair.start_ns) as f64 / (pair.end_ns - pair.start_ns).max(1) as f64).clamp(0.0, 1.0);
        if is_among(peer, receivers) {
            unreceived[rank] += pair.messages_sent as f64 * share;
        }
        if is_among(rank, receivers) {
            unreceived[peer] -= pair.messages_received as f64 * share;
        }
    });
    run.top_ranks(|rank| unreceived[rank], 0.1)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{ALWAYS, SECOND, TestRun};

    #[test]
    fn the_sender_and_the_receiver_of_unreceived_messages_are_named() {
        let causes = |received| {
            let mut run = TestRun::new(4);
            run.usage(0, Usage::Inbound, ALWAYS, 20.0).usage(0, Usage::Received, ALWAYS, received);
            run.row(tables::Pair {
                process: 3,
                peer: 0,
                end_ns: 40 * SECOND,
                messages_sent: 800,
                ..Default::default()
            });
            run.causes()
        };
        assert_eq!(causes(10.0), ["message_backlog on [0, 3]"]);
        assert!(causes(20.0).is_empty());
    }
}
