//! Transfers of the same size take longer than they did.
//!
//! A network that is slow from the start gives no finding. It shows as a low transfer efficiency.
//!
//! ## What to do
//!
//! Have the links and switches of these hosts checked for errors and for other jobs' traffic, or run on other nodes. On one
//! host, check which transport MPI uses, the memory bandwidth, and any reduction function of your own.
//!
//! ## How it is detected
//!
//! It is offered the time that all ranks have gained inside MPI, beyond waiting for late ones. For each function and size, the quickest
//! call on any rank has had to wait least, so it shows the transfer alone. Where single calls were kept, a replay on an ideal
//! network counts too, which also catches one slow link among many. If the ranks lack cores, or the threads of Horovod or
//! Gloo do, the quickest calls must bear it out.
//! Calls that make communicators move no data of the program's, and are left out.
//!
//! The counters of InfiniBand and Slingshot on these ranks' hosts add evidence if they have become worse: errors,
//! retransmissions, congestion, a slower link, or more traffic. They never make a finding.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::Execution;
use perfmpi_units::{Unit, seconds};

use crate::cause::{Cause, EvidencePlot, Measure, evidence_metric};
use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::evidence::{cores, fabric, library_threads, quickest_calls, slowest_call};
use crate::rule::{Gain, Rule};
use crate::rules::cpu_contention;
use crate::run::{COMPARABLE, Run, max};

const IN_MPI: Measure = Measure::RestOfStep(
    "compute",
    evidence_metric("In MPI in a step", Unit::Seconds, "Time in MPI calls, for one rank."),
);

pub static CAUSE: Cause = Cause { is_general: true, ..Cause::new("network", EvidencePlot::new("transfer", IN_MPI)) };

pub const RULES: &[Rule] = &[
    Rule::Gain(&[State::Transferring], find),
    Rule::Gain(&[State::Transferring], cpu_contention::library_without_cores),
];

/// With too few cores, a transfer also holds the wait for one. The quickest calls must then show this share of the time.
const BORNE_OUT: f64 = 0.1;

/// A link slows the ranks at both its ends, but a rank with several links is slowed for longer.
const AT_AN_END: f64 = 0.25;

fn find(&Gain { contrast, seconds: offered_s, .. }: &Gain) -> Option<Claim> {
    let (run, now, before) = (contrast.run, contrast.now, contrast.before()?);
    // There, a call also lasts for as long as the GPU's own work does.
    if run.job.has_execution(Execution::BehindGpu) || may_share_a_core(run, now) {
        return None;
    }
    let quickest = quickest_calls::measure(run, now, before);
    let by_quickest_s = max(quickest.slower_s.iter().copied());
    let transfers = |function| run.moves_messages(function) && !run.only_searches(function);
    let is_in_messages = slowest_call::find(contrast).is_some_and(|call| transfers(call.function));
    let is_borne_out = by_quickest_s >= BORNE_OUT * offered_s;
    // Ranks that have begun to sleep seem to have cores again, though they still wake to too few.
    let lacks_cores = run.is_oversubscribed(now) || run.is_oversubscribed(before);
    let may_replay = is_in_messages && (!lacks_cores || is_borne_out);
    let without_core_s = library_threads::run_delay(run, &run.all_ranks(), now) * now.step_s();
    let is_no_wait_for_a_core =
        |it: &Replayed| is_borne_out || without_core_s <= COMPARABLE * it.of_step_s.clamp(0.0, offered_s);
    let replayed = may_replay.then(|| replayed(contrast, before)).flatten().filter(is_no_wait_for_a_core);

    let slower_s = |rank: Rank| replayed.as_ref().map_or(0.0, |it| it.by_rank_s[rank]).max(quickest.slower_s[rank]);
    let ranks = run.top_ranks(slower_s, AT_AN_END);
    let explains_s = replayed.as_ref().map_or(0.0, |it| it.of_step_s).max(by_quickest_s);
    let longer = seconds(explains_s.min(offered_s));
    let summary =
        format!("Transfers of the same size take {longer} longer {} on {}.", run.each_step(), run.name(&ranks));
    let ideal = replayed.map(|it| format!("On an ideal network, a step would be {} shorter.", seconds(it.now_s)));
    let of_quickest = quickest.evidence.filter(|_| is_borne_out);
    let claim = Claim::new(&CAUSE, &ranks, summary, advice(run)).with(of_quickest).with(ideal);
    Some(claim.with_signs(fabric::signs(run, &ranks, now, before)).explaining(explains_s))
}

/// Threads such as Horovod's spin beside the main ones, and may stay on one core. Even the quickest call then takes time slices.
fn may_share_a_core(run: &Run, window: &Window) -> bool {
    let library_cores = run.mean_per_second(&run.all_ranks(), Usage::LibraryCpu, window);
    run.history.machines.hosts.len() == 1 && run.is_oversubscribed(window) && library_cores >= cores::MIN_CORES
}

/// In each step.
struct Replayed {
    /// What transfers cost now, and how much of that is new.
    now_s: f64,
    of_step_s: f64,
    /// What each rank has gained in calls after all its partners had arrived.
    by_rank_s: Vec<f64>,
}

fn replayed(contrast: &Contrast, before: &Window) -> Option<Replayed> {
    let (run, now) = (contrast.run, contrast.now);
    let cost_s = |window: &Window| Some((1.0 - run.replay.on_ideal_network(window.unbroken())?) * window.step_s());
    let measured = |window: &Window| run.replay.measured(window.unbroken(), run.ranks().len());
    let shares = measured(now)?.into_iter().zip(measured(before)?);
    let by_rank_s = shares.map(|(new, old)| new.transfer * now.step_s() - old.transfer * before.step_s()).collect();
    let now_s = cost_s(now)?;
    Some(Replayed { now_s, of_step_s: now_s - cost_s(before)?, by_rank_s })
}

fn advice(run: &Run) -> &'static str {
    if run.history.machines.hosts.len() == 1 {
        "All ranks are on one host: check which transport is used, the host's memory bandwidth, and any reduction function of your own."
    } else {
        "Have the links and switches of these hosts checked for errors and other jobs' traffic, or run on other nodes."
    }
}

#[cfg(test)]
mod tests {

    use perfmpi_dataset::{Name, tables};

    use super::*;
    use crate::testing::{AFTER, ALWAYS, BEFORE, SECOND, TestRun};

    fn with_slower_sends() -> TestRun {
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
        run
    }

    #[test]
    fn threads_that_spin_on_too_few_cores_are_no_slow_network() {
        let mut run = with_slower_sends();
        for rank in 0..2 {
            run.usage(rank, Usage::RunDelay, ALWAYS, 0.25).usage(rank, Usage::LibraryCpu, ALWAYS, 0.5);
        }
        assert!(run.findings().iter().all(|finding| *finding.cause != CAUSE));
    }

    #[test]
    fn threads_that_spin_for_longer_have_lost_no_core() {
        let mut run = TestRun::slowed(8);
        for rank in 0..8 {
            run.usage(rank, Usage::LibraryCpu, BEFORE, 0.4).usage(rank, Usage::ThreadsRunDelay, BEFORE, 0.1);
            run.usage(rank, Usage::LibraryCpu, AFTER, 0.8).usage(rank, Usage::ThreadsRunDelay, AFTER, 0.23);
        }
        assert_eq!(run.causes(), ["unexplained on []"]);
    }

    #[test]
    fn a_slow_network_keeps_its_verdict_if_spinning_threads_then_crowd_the_hosts() {
        let mut run = with_slower_sends();
        run.host_for_each_rank(&["a", "b"]);
        for rank in 0..2 {
            run.usage(rank, Usage::LibraryCpu, ALWAYS, 0.5).usage(rank, Usage::ThreadsRunDelay, AFTER, 0.5);
        }
        assert_eq!(run.causes(), ["network on [0]"]);
    }

    #[test]
    fn the_quickest_call_of_a_size_shows_a_slower_network() {
        let [finding] = &with_slower_sends().findings()[..] else { panic!("not one finding") };
        assert_eq!((finding.cause, &finding.ranks[..]), (&CAUSE, &[0][..]));
        assert_eq!(
            finding.evidence,
            ["Even the quickest MPI_Send of about 1 MiB takes 90.0 ms, against 1.00 ms before."]
        );
    }
}
