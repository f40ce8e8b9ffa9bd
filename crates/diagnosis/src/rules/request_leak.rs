//! The ranks begin nonblocking calls and never complete them. Each holds memory, and every arriving message is compared with
//! each pending receive.
//!
//! ## How it is detected
//!
//! The number of live requests is [still rising](../diagnosis.md#leaks), by at least 40. The single calls show which tag is never
//! completed, and `where` is the line that begins requests with it. The leak is taken for the cause of a slowdown if that time
//! is lost inside MPI, with no rank late.
//!
//! ## What to do
//!
//! Wait for or test every request, or free it. Post a new receive only when the last has completed. In mpi4py, dropping the
//! request object frees nothing.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{CallClass, tables};
use perfmpi_units::amount;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Leak};
use crate::evidence::rising::{self, Rising, TagCounts};
use crate::rule::Rule;
use crate::run::{Run, max};

pub static CAUSE: Cause = Cause::new("request_leak", EvidencePlot::new("requests", Measure::Highest));

pub const RULES: &[Rule] = &[Rule::Leak(find)];

const MIN_REQUESTS: f64 = 40.0;

const ADVICE_FOR_RECEIVES: &str = "Post a new receive only when the last has completed, or cancel and then wait for it. Every arriving message searches them.";
const ADVICE: &str = "Wait for or test every request, or free it. In mpi4py, dropping the request object does not.";

fn find(run: &Run) -> Option<Leak> {
    let rising = Rising::of_levels(run, &[Usage::Requests], |growth| growth.amount() >= MIN_REQUESTS)?;
    let ranks = rising.ranks();
    let pending = |&rank: &Rank| run.history.level(rank, Usage::PendingReceives, rising.bins.last());
    let are_receives = max(ranks.iter().filter_map(pending)) >= rising.worst().amount() / 2.0;
    let tag = if are_receives { tag_of_receives(run, &ranks) } else { tag_of_sends(run, &ranks) };
    let begins_one = |function, _| {
        let tables::Function { function, class, blocking } = run.job.function(function);
        let makes_request = !blocking && (function.0.starts_with("MPI_I") || function.0.ends_with("_init"));
        makes_request && (class == CallClass::Receive) == are_receives
    };
    let summary = format!(
        "{} {} {} that were begun and never completed.",
        run.subject(&ranks, ["holds", "hold"]),
        rising.reached(amount),
        if are_receives { "receives" } else { "requests" }
    );
    let claim = Claim::new(&CAUSE, &ranks, summary, if are_receives { ADVICE_FOR_RECEIVES } else { ADVICE })
        .at(rising.place(&ranks, tag, begins_one))
        .with([rising.in_a_day(amount)]);
    Some(rising.leak("Requests have been leaking", claim))
}

fn tag_of_receives(run: &Run, ranks: &[Rank]) -> Option<i32> {
    let mut tags = TagCounts::default();
    run.scan(|call: &tables::Call| {
        if let Some(tag) = call.tag
            && call.bytes_received.is_none()
            && run.is_process_among(call.process, ranks)
        {
            tags.count(tag);
        }
    });
    tags.usual()
}

fn tag_of_sends(run: &Run, ranks: &[Rank]) -> Option<i32> {
    rising::usual_tag(run, |message| message.send_end_ns.is_none() && run.is_process_among(message.src, ranks))
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::TestRun;

    #[test]
    fn requests_that_keep_rising_leak_and_a_pool_that_fills_does_not() {
        let mut run = TestRun::new(3);
        run.level(1, Usage::Requests, |second| 10.0 * second);
        run.level(2, Usage::Requests, |second| 100.0 * second.min(8.0));
        assert_eq!(run.causes(), ["request_leak on [1]"]);
    }
}
