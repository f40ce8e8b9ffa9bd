//! Transfers of the same size take longer than they did, and no rank is late.
//!
//! ## How it is detected
//!
//! For each function and size, the quickest call on any rank has had to wait least, so it shows the transfer alone. Those
//! times have risen by 35 % of the slowdown. Where single calls were kept, the time after all partners had
//! arrived counts too, which also catches one slow link among many; if ranks lack cores, the quickest calls must bear it out. Calls that make communicators move no data of the program's, and are
//! left out.
//!
//! A network that is slow from the start gives no finding. It shows as a low transfer efficiency.
//!
//! ## What to do
//!
//! Have the links and switches of these hosts checked for errors and for other jobs' traffic, or run on other nodes. On one
//! host, check which transport MPI uses, the memory bandwidth, and any reduction function of your own.

use std::collections::BTreeMap;

use perfmpi_analysis::axis;
use perfmpi_analysis::ids::{Bin, Rank};
use perfmpi_analysis::steps::Window;
use perfmpi_dataset::{CallClass, Name, tables};
use perfmpi_units::{Unit, binary_bytes, seconds};

use crate::cause::{Cause, EvidencePlot, Measure, evidence_metric};
use crate::claim::Claim;
use crate::contrast::Change;
use crate::evidence::slowest_call;
use crate::rule::{Rule, Stage};
use crate::run::{Run, max, mean};

const IN_MPI: Measure = Measure::RestOfStep(
    "compute",
    evidence_metric("In MPI in a step", Unit::Seconds, "Time in MPI calls, for one rank."),
);

pub static CAUSE: Cause = Cause { is_general: true, ..Cause::new("network", EvidencePlot::new("transfer", IN_MPI)) };

pub const RULES: &[Rule] = &[Rule::Slowdown(Stage::Speed, find)];

const MIN_EXPLAINED: f64 = 0.35;

/// Calls of one function and size.
#[derive(Default)]
struct SizeClass {
    /// The shortest on any rank, which has had to wait least.
    shortest_s: BTreeMap<Bin, f64>,
    /// During the slowdown.
    calls: BTreeMap<Rank, f64>,
}

impl SizeClass {
    fn median_s(&self, window: &Window) -> Option<f64> {
        let mut times: Vec<f64> =
            self.shortest_s.range(window.bins.start..window.bins.end).map(|(_, &it)| it).collect();
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
    }
}

/// What the quickest calls say of the transfers.
struct Quickest {
    /// By rank: what its transfers take in a step beyond what they did.
    slower_s: Vec<f64>,
    /// On the calls that have lost most.
    evidence: Option<String>,
}

fn moves_messages(run: &Run, function: Name) -> bool {
    use CallClass::{Communicator, Datatype, File, Other, Spawn};
    !matches!(run.job.function(function).class, Communicator | Datatype | File | Spawn | Other)
}

fn size_classes(run: &Run, now: &Window) -> BTreeMap<(Name, u64), SizeClass> {
    let mut classes: BTreeMap<(Name, u64), SizeClass> = BTreeMap::new();
    run.scan(|size: &tables::Size| {
        let Some((rank, shortest_ns)) = run.job.rank(size.process).zip(size.shortest_ns) else { return };
        if !moves_messages(run, size.function) {
            return;
        }
        let class = classes.entry((size.function, size.min_bytes)).or_default();
        for (bin, share) in run.history.axis.spread((size.start_ns, size.end_ns)) {
            let shortest_s = class.shortest_s.entry(bin).or_insert(f64::MAX);
            *shortest_s = shortest_s.min(axis::seconds(shortest_ns));
            if now.bins.contains(bin) {
                *class.calls.entry(rank).or_default() += size.calls as f64 * share;
            }
        }
    });
    classes
}

fn quickest_calls(run: &Run, change: &Change) -> Quickest {
    let mut quickest = Quickest { slower_s: vec![0.0; run.ranks().len()], evidence: None };
    let mut most_lost_s = 0.0;
    for ((function, bytes), class) in size_classes(run, &change.now) {
        let Some((now_s, before_s)) = class.median_s(&change.now).zip(class.median_s(&change.before)) else { continue };
        for (&rank, calls) in &class.calls {
            quickest.slower_s[rank] += (now_s - before_s) * calls / change.now.steps;
        }
        let lost_s = (now_s - before_s) * class.calls.values().sum::<f64>();
        if lost_s > most_lost_s {
            most_lost_s = lost_s;
            quickest.evidence = Some(format!(
                "Even the quickest {function} of about {} takes {}, against {} before.",
                binary_bytes(bytes),
                seconds(now_s),
                seconds(before_s)
            ));
        }
    }
    quickest
}

/// Now and before, by rank: the time in each step after all partners had arrived. It needs single calls.
fn measured_transfers(run: &Run, change: &Change, quickest: &Quickest) -> Option<(Vec<f64>, Vec<f64>)> {
    // With too few cores, a transfer also holds the wait for one, so the quickest calls must bear it out.
    let is_borne_out = max(quickest.slower_s.iter().copied()) >= MIN_EXPLAINED / 3.0 * change.extra_s();
    let is_in_messages = slowest_call::find(run, change).is_some_and(|call| moves_messages(run, call.function));
    if !is_in_messages || (run.is_oversubscribed(&change.now) && !is_borne_out) {
        return None;
    }
    let transfer_s = |window: &Window| {
        let shares = run.replay.measured(window.span, run.ranks().len())?;
        Some(shares.iter().map(|shares| shares.transfer * window.step_s()).collect())
    };
    transfer_s(&change.now).zip(transfer_s(&change.before))
}

fn find(run: &Run, change: &Change) -> Option<Claim> {
    if change.has_late_rank() {
        return None;
    }
    let quickest = quickest_calls(run, change);
    let measured = measured_transfers(run, change, &quickest);
    let slower_s = |rank: Rank| match &measured {
        Some((now_s, before_s)) => quickest.slower_s[rank].max(now_s[rank] - before_s[rank]),
        None => quickest.slower_s[rank],
    };
    if max(run.ranks().map(slower_s)) < MIN_EXPLAINED * change.extra_s() {
        return None;
    }
    let ranks = run.top_ranks(slower_s, 0.25);
    let mean_time = |time_s: &dyn Fn(Rank) -> f64| seconds(mean(ranks.iter().map(|&rank| time_s(rank))));
    let summary = format!(
        "Transfers of the same size take {} longer in each step on {}, with nobody late.",
        mean_time(&slower_s),
        run.name(&ranks)
    );
    let after_arrival = measured.as_ref().map(|(now_s, before_s)| {
        let now = mean_time(&|rank| now_s[rank]);
        let before = mean_time(&|rank| before_s[rank]);
        format!("Time in MPI after all partners have arrived: {now} a step, against {before} before.")
    });
    let claim = Claim::new(&CAUSE, &ranks, summary, advice(run)).with(quickest.evidence).with(after_arrival);
    Some(slowest_call::added_to(run, change, claim))
}

fn advice(run: &Run) -> &'static str {
    if run.history.machines.hosts.len() == 1 {
        "All ranks are on one host: check which transport MPI uses, the host's memory bandwidth, and any reduction function of your own."
    } else {
        "Have the links and switches of these hosts checked for errors and other jobs' traffic, or run on other nodes."
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{SECOND, TestRun};

    #[test]
    fn the_quickest_call_of_a_size_shows_a_slower_network() {
        let mut run = TestRun::slowed(2);
        let send = tables::Size { function: Name::new("MPI_Send"), min_bytes: 1 << 20, ..Default::default() };
        run.row(tables::Size { start_ns: 0, end_ns: 20 * SECOND, calls: 200, shortest_ns: Some(1_000_000), ..send });
        run.row(tables::Size {
            start_ns: 20 * SECOND,
            end_ns: 40 * SECOND,
            calls: 100,
            shortest_ns: Some(90_000_000),
            ..send
        });
        let [finding] = &run.findings()[..] else { panic!("not one finding") };
        assert_eq!((finding.cause, &finding.ranks[..]), (&CAUSE, &[0][..]));
        assert_eq!(
            finding.evidence,
            ["Even the quickest MPI_Send of about 1 MiB takes 90.0 ms, against 1.00 ms before."]
        );
    }
}
