//! The job has stopped, because ranks wait for something that does not come. The finding names the ranks that the
//! others wait for.
//!
//! It is critical if those ranks do nothing, or if there is a deadlock. If they still compute, write or upload, it may
//! be a checkpoint. Then it is only a warning for the first hour.
//!
//! ## What to do
//!
//! The evidence lists the call and the line of each rank. Start with the rank at fault. Run Python as `python -m mpi4py
//! script.py`, so that an exception ends the job.
//!
//! Ranks that all send first can work with small messages, and deadlock with large ones. Post the receives first.
//!
//! ## How it is detected
//!
//! Ranks have been in one call, or one loop of polls, for 2 s, for ten steps or 10 s, and for twice the longest step or pause so far. A
//! receive waits for its peer, and a collective for the members that have not entered it. A wait for requests waits for the peer of the last
//! one that has no match at the other end, if the last single calls were kept. A one-sided call waits for the ranks that hold a lock, and for
//! its target if that is outside MPI. `ranks` holds the end of those chains:
//!
//! | They end at | `ranks` | Severity |
//! |---|---|---|
//! | Ranks that read or write 100 kB a second, or are blocked on a file | Those. The cause is `io`, as for a first checkpoint. | A warning for an hour |
//! | Ranks that use a tenth of a core, with their threads and children | Those. It is long work, or an endless loop. | A warning for an hour |
//! | Ranks outside MPI whose host sends 1 MB a second | Those. They may be uploading a checkpoint. | A warning for an hour |
//! | Ranks outside MPI that do none of these | Those. The evidence says on which line they are, and whether asleep. | Critical |
//! | Ranks in `MPI_Finalize` | Those. In Python they have usually raised an exception. | Critical |
//! | A few ranks in another call than the rest's collective | The few. | Critical |
//! | A cycle | All on it. The finding says who sends and who receives, and how large the sends are. | Critical |
//! | A collective that all have entered, or a send that its peer is receiving | All in it. | A warning for a minute, or for as long as the message takes at 10 MB a second |
//!
//! If steps are counted by calls, and have gone on for less time than a pause before them, that pause may come again.
//! The finding is then a warning for twice the pause.
//!
//! What a rank does is judged over the later half of the wait. Once the job has been killed, every hang is critical.

use perfmpi_analysis::axis;
use perfmpi_analysis::final_state::{FinalState, LastSeen};
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::totals::StepSource;
use perfmpi_dataset::{JobState, Name, ranges};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::blocked::{self, Group};
use crate::evidence::work::{self, Work};
use crate::evidence::{deadlock, failed_collective};
use crate::finding::{Finding, Severity};
use crate::phrases::capitalised;
use crate::rule::Rule;
use crate::run::{Run, is_among};

pub static CAUSE: Cause = Cause { is_ending: true, ..Cause::new("hang", EvidencePlot::new("wait", Measure::Mean)) };

pub const RULES: &[Rule] = &[Rule::Ending(find)];

/// Ranks write about once a second, so a shorter wait cannot be seen to last.
const MIN_HANG_S: f64 = 2.0;

/// A rank that has finished a call within its last interval is going on.
const GOES_ON_S: f64 = 1.0;

/// The other ranks get stuck within so many steps of the first.
const SPREAD_STEPS: f64 = 2.0;
/// Where steps are long, a rank that has waited for less than this share of the timeout is only between two of them.
const MIN_STUCK_SHARE: f64 = 0.5;

/// While other ranks go on, a collective must wait so many timeouts.
const TIMEOUTS_IF_OTHERS_GO_ON: f64 = 10.0;

/// A collective that all have entered may be moving gigabytes for this long. Its size is not known until it returns.
const LONGEST_COLLECTIVE_S: f64 = 60.0;

/// A message that is being received moves at least this fast, even over a shared Ethernet.
const SLOWEST_BYTES_PER_S: f64 = 1e7;

/// Who is at fault, and for how long that may yet end well.
struct Culprits {
    claim: Claim,
    patience_s: f64,
}

impl From<Claim> for Culprits {
    fn from(claim: Claim) -> Self {
        Self { claim, patience_s: 0.0 }
    }
}

fn find(run: &Run, state: &FinalState) -> Option<Finding> {
    let mut stuck = stuck_ranks(run, state).filter(|_| run.job.communicates())?;
    let since_ns = stuck.iter().map(|&rank| stopped_ns(&state.ranks[rank])).max()?;
    let work = work::of_ranks(run, state, since_ns, end_ns(state));
    // These are in a call of MPI-IO, or it is only a listening thread that waits.
    stuck.retain(|&rank| work[rank].is_none());
    let first_stuck = *stuck.first()?;

    let groups = blocked::groups(state, &stuck);
    let Culprits { mut claim, patience_s } = culprits(run, state, &groups, &work);
    let first_culprit = claim.ranks.iter().copied().find(|&rank| !state.ranks[rank].is_finalizing);
    claim.place = first_culprit.into_iter().chain([first_stuck]).find_map(|rank| Some(state.place(rank)?.0));
    claim.evidence.extend(blocked::who_is_where(run, state, &claim.ranks, &groups));

    let for_s = axis::seconds(end_ns(state) - since_ns);
    let patience_s = patience_s.max(patience_after_burst_s(run, state, since_ns));
    // A job that was killed during a checkpoint had not hung, and has a finding of its own.
    let may_end_well = for_s < patience_s && (run.job.state == JobState::Running || !claim.cause.is_ending);
    let (severity, what) = if may_end_well { (Severity::Warning, "waited") } else { (Severity::Critical, "hung") };
    Some(blocked::lost_since(run, claim.finding(run, severity, headline(run, state, what, since_ns)), since_ns))
}

/// Calls that were taken for steps may be one burst, and what was taken for start-up the pause between two bursts.
fn patience_after_burst_s(run: &Run, state: &FinalState, since_ns: i64) -> f64 {
    let pause_ns = state.ranks.iter().map(|seen| seen.start_up_pause_ns).max().unwrap_or(0);
    let is_burst = run.progress.steps.source == Some(StepSource::Calls) && since_ns - state.steps_from_ns < pause_ns;
    if is_burst { blocked::PAUSE_MARGIN * axis::seconds(pause_ns) } else { 0.0 }
}

/// For a `victim` that has ended with an error, after a timeout that may be shorter than a hang's.
pub fn until_timeout(run: &Run, state: &FinalState, victim: Rank) -> Option<Finding> {
    let call = state.ranks[victim].blocked.filter(|_| waited_s(&state.ranks[victim]) >= GOES_ON_S)?;
    let absent = failed_collective::absent(state, victim);
    let place = state.place(*absent.first()?).map(|(place, _)| place);
    let groups = blocked::groups(state, &run.all_ranks());
    let claim =
        never_arrived(run, &absent, &format!("{} in {}", run.name(&groups[0]), function_of(state, groups[0][0])))
            .at(place)
            .with(blocked::who_is_where(run, state, &absent, &groups));
    let headline = headline(run, state, "hung", call.since_ns);
    Some(blocked::lost_since(run, claim.finding(run, Severity::Critical, headline), call.since_ns))
}

fn headline(run: &Run, state: &FinalState, what: &str, since_ns: i64) -> String {
    blocked::headline(run, what, since_ns, axis::seconds(end_ns(state) - since_ns))
}

fn end_ns(state: &FinalState) -> i64 {
    state.ranks.iter().map(|seen| seen.end_ns).max().unwrap_or(0)
}

fn stopped_ns(seen: &LastSeen) -> i64 {
    seen.blocked.map_or(seen.active_ns, |call| call.since_ns.max(seen.active_ns - blocked::TOGETHER_NS))
}

fn waited_s(seen: &LastSeen) -> f64 {
    seen.blocked.map_or(0.0, |_| axis::seconds(seen.end_ns - stopped_ns(seen)))
}

/// `None` unless the job has hung.
fn stuck_ranks(run: &Run, state: &FinalState) -> Option<Vec<Rank>> {
    let timeout_s = blocked::unusual_pause_s(run, blocked::longest_pause_s(state)).max(MIN_HANG_S);
    if !state.ranks.iter().any(|seen| waited_s(seen) >= timeout_s) {
        return None;
    }
    let min_wait_s = (timeout_s - SPREAD_STEPS * blocked::median_step_s(run)).max(MIN_STUCK_SHARE * timeout_s);
    let is_stuck = |seen: &LastSeen| waited_s(seen) >= min_wait_s;
    let stuck = run.ranks_where(|rank| is_stuck(&state.ranks[rank]));

    // An idle worker waits as long as it likes while the rest of the job goes on.
    let end_ns = end_ns(state);
    let goes_on = |seen: &LastSeen| axis::seconds(end_ns - seen.active_ns) < GOES_ON_S && !is_stuck(seen);
    let is_in_collective = stuck.iter().any(|&rank| is_in_collective(state, rank));
    let is_long = axis::seconds(end_ns - stopped_ns(&state.ranks[stuck[0]])) > TIMEOUTS_IF_OTHERS_GO_ON * timeout_s;
    (!state.ranks.iter().any(goes_on) || (is_in_collective && is_long)).then_some(stuck)
}

fn is_in_collective(state: &FinalState, rank: Rank) -> bool {
    state.ranks[rank].blocked.is_some_and(|call| call.collective.is_some())
}

fn function_of(state: &FinalState, rank: Rank) -> Name {
    state.ranks[rank].blocked.map_or(Name("MPI"), |call| call.function)
}

/// A group of stuck ranks, and whom it waits for. That is empty if it is not known.
struct Waiting<'a> {
    ranks: &'a [Rank],
    awaited: Vec<Rank>,
}

impl Waiting<'_> {
    fn may_wait_for(&self, rank: &Rank) -> bool {
        self.awaited.is_empty() || self.awaited.contains(rank)
    }
}

/// The ranks at the end of the chains of waiting.
fn culprits(run: &Run, state: &FinalState, groups: &[Group], work: &[Option<Work>]) -> Culprits {
    let waiting: Vec<Waiting> =
        groups.iter().map(|ranks| Waiting { ranks, awaited: state.awaited(ranks[0]) }).collect();
    let victims = format!("{} in {}", run.name(&groups[0]), function_of(state, groups[0][0]));
    let absent = absent_ranks(run, &waiting);
    if !absent.is_empty() {
        // Without MPI, a rank also has an ending if it was cancelled with the rest.
        let is_outlived = |rank: Rank| axis::seconds(end_ns(state) - state.ranks[rank].end_ns) >= GOES_ON_S;
        let has_exited = |rank: Rank| run.job.members[rank].process.signal.is_none();
        let is_by_itself = |rank: Rank| run.job.uses_mpi || is_outlived(rank) || has_exited(rank);
        let has_gone =
            |&rank: &Rank| state.ranks[rank].is_finalizing || (run.job.members[rank].has_left() && is_by_itself(rank));
        let is_missed = |rank: &Rank| has_gone(rank) && waiting.iter().any(|group| group.awaited.contains(rank));
        return match work::busiest(work, &absent).filter(|_| !absent.iter().any(is_missed)) {
            Some((ranks, work)) => at_work(run, &ranks, work, &victims),
            None if absent.iter().all(has_gone) => gone_on(run, &absent, &victims).into(),
            None => never_arrived(run, &absent, &victims).into(),
        };
    }
    if let Some(claim) = unrecorded_ranks(run, &waiting, &victims) {
        return claim.into();
    }
    let cycle = without_bystanders(waiting);
    mismatched_collective(run, state, &cycle).map_or_else(|| deadlock(run, state, &cycle), Culprits::from)
}

/// Those that are not stuck themselves, and may be waited for.
fn absent_ranks(run: &Run, waiting: &[Waiting]) -> Vec<Rank> {
    let mut absent = run.ranks_where(|rank| !waiting.iter().any(|group| is_among(rank, group.ranks)));
    let is_awaited = |rank: &Rank| waiting.iter().any(|group| group.awaited.contains(rank));
    if absent.iter().any(is_awaited) || waiting.iter().all(|group| !group.awaited.is_empty()) {
        absent.retain(is_awaited);
    }
    absent
}

fn at_work(run: &Run, ranks: &[Rank], work: Work, victims: &str) -> Culprits {
    let summary = format!("{}, leaving {victims}.", work.clause(run, ranks));
    let advice =
        "That is long work on few ranks, or an endless loop. Look at where the rank is before you cancel the job.";
    let claim = if work.is_on_files() {
        work::on_files_claim(ranks, summary)
    } else {
        Claim::new(&CAUSE, ranks, summary, advice)
    };
    Culprits { claim: claim.with(work.evidence(run, ranks[0])), patience_s: work::PATIENCE_S }
}

fn gone_on(run: &Run, ranks: &[Rank], victims: &str) -> Claim {
    let (done, more_advice) = match run.job.uses_mpi {
        true => ("gone on to MPI_Finalize", "With `python -m mpi4py script.py`, an exception ends the whole job."),
        false => ("ended", "A rank that has fewer batches than the others ends early."),
    };
    let summary = format!("{} {done}, leaving {victims}.", run.subject(ranks, ["has", "have"]));
    let advice = format!("Look in that rank's output for an exception or an early return. {more_advice}");
    Claim::new(&CAUSE, ranks, summary, &advice)
}

fn never_arrived(run: &Run, ranks: &[Rank], victims: &str) -> Claim {
    let summary = format!("{} never arrived, leaving {victims}.", capitalised(&run.name(ranks)));
    let advice = "Find what holds that rank there: a lock, a loader, a socket, or a loop that waits for something.";
    Claim::new(&CAUSE, ranks, summary, advice)
}

fn unrecorded_ranks(run: &Run, waiting: &[Waiting], victims: &str) -> Option<Claim> {
    let missing = run.job.ranks_missing();
    (!missing.is_empty() && waiting.iter().all(|group| group.awaited.is_empty())).then(|| {
        let summary =
            format!("No recording exists of {}, which may have left {victims}.", ranges::name_ranks(&missing));
        Claim::new(&CAUSE, &[], summary, "Check that those ranks started, and are alive.")
    })
}

/// Leaves out the groups that only wait behind the cycle.
fn without_bystanders(mut groups: Vec<Waiting>) -> Vec<Waiting> {
    while groups.len() > 1 {
        let is_awaited =
            |group: &Waiting| groups.iter().any(|other| group.ranks.iter().any(|rank| other.may_wait_for(rank)));
        let Some(bystander) = groups.iter().position(|group| !is_awaited(group)) else { break };
        groups.remove(bystander);
    }
    groups
}

fn members(run: &Run, groups: &[Waiting]) -> Vec<Rank> {
    run.ranks_where(|rank| groups.iter().any(|group| is_among(rank, group.ranks)))
}

/// A few ranks are in another call than the rest's collective.
fn mismatched_collective(run: &Run, state: &FinalState, cycle: &[Waiting]) -> Option<Claim> {
    let (largest, others) = cycle.split_first()?;
    if !is_in_collective(state, largest.ranks[0]) || others.first()?.ranks.len() >= largest.ranks.len() {
        return None;
    }
    let odd = members(run, others);
    let summary = format!(
        "{} in {}, but {} in {}.",
        run.subject(&odd, ["is", "are"]),
        function_of(state, odd[0]),
        run.name(largest.ranks),
        function_of(state, largest.ranks[0])
    );
    let advice =
        "Every member must make the same collectives in the same order. Look for a branch that only some ranks take.";
    Some(Claim::new(&CAUSE, &odd, summary, advice))
}

fn deadlock(run: &Run, state: &FinalState, cycle: &[Waiting]) -> Culprits {
    let mut ranks = members(run, cycle);
    ranks.retain(|rank| cycle.iter().any(|group| group.may_wait_for(rank)));
    let (summary, advice) = deadlock::describe(run, state, &ranks);
    let patience_s = if deadlock::are_in_one_collective(state, &ranks) {
        LONGEST_COLLECTIVE_S
    } else {
        deadlock::largest_send_under_way(state, &ranks).map_or(0.0, |bytes| bytes as f64 / SLOWEST_BYTES_PER_S)
    };
    Culprits { claim: Claim::new(&CAUSE, &ranks, summary, advice), patience_s }
}

#[cfg(test)]
mod tests {
    use perfmpi_dataset::tables::{NodeSample, ProcessSample};

    use super::*;
    use crate::testing::{SECOND, TestRun};

    /// Rank 0 has waited for rank 1 from 20 s to 40 s, and rank 1 has this sample for each of these seconds.
    fn verdict(state: JobState, sample: ProcessSample, seconds: std::ops::Range<i64>) -> Vec<(&'static str, Severity)> {
        let mut run = TestRun::unfinished(2, state);
        run.receiving(0, 1, 20).process(1).signal = (state == JobState::Killed).then_some(15);
        for second in 0..40 {
            let timed =
                ProcessSample { process: 1, start_ns: second * SECOND, end_ns: (second + 1) * SECOND, ..sample };
            run.row(ProcessSample { children: false, cpu_user_ns: None, written_bytes: None, ..timed });
            if seconds.contains(&second) {
                run.row(ProcessSample { children: true, ..timed });
            }
        }
        run.findings().iter().map(|finding| (finding.cause.name, finding.severity)).collect()
    }

    fn writing(bytes: u64) -> ProcessSample {
        ProcessSample { written_bytes: Some(bytes), ..ProcessSample::default() }
    }

    #[test]
    fn a_checkpoint_is_no_hang_but_a_log_is_no_checkpoint() {
        assert_eq!(verdict(JobState::Running, writing(1 << 20), 20..40), [("io", Severity::Warning)]);
        assert_eq!(verdict(JobState::Running, writing(200), 20..40), [("hang", Severity::Critical)]);
    }

    #[test]
    fn a_rank_that_has_finished_writing_and_does_not_come_has_hung() {
        assert_eq!(verdict(JobState::Running, writing(1 << 30), 20..25), [("hang", Severity::Critical)]);
    }

    #[test]
    fn a_job_that_is_killed_in_a_checkpoint_is_said_to_be_killed() {
        let expected = [("killed", Severity::Critical), ("io", Severity::Warning)];
        assert_eq!(verdict(JobState::Killed, writing(1 << 20), 20..40), expected);
    }

    #[test]
    fn a_rank_that_computes_is_a_warning_while_the_job_runs() {
        let computing = ProcessSample { cpu_user_ns: Some(SECOND as u64), ..ProcessSample::default() };
        assert_eq!(verdict(JobState::Running, computing, 20..40), [("hang", Severity::Warning)]);
        assert_eq!(verdict(JobState::Killed, computing, 20..40), [("hang", Severity::Critical)]);
    }

    #[test]
    fn a_rank_whose_host_keeps_sending_may_be_uploading() {
        let severity = |bytes| {
            let mut run = TestRun::unfinished(2, JobState::Running);
            let (host, end_ns) = (run.receiving(0, 1, 20).process(1).host, 40 * SECOND);
            run.row(ProcessSample { process: 1, end_ns, ..Default::default() });
            run.row(NodeSample { host, end_ns, network_sent_bytes: Some(bytes), ..Default::default() });
            run.findings()[0].severity
        };
        assert_eq!([severity(1 << 30), severity(1 << 20)], [Severity::Warning, Severity::Critical]);
    }

    #[test]
    fn the_end_of_the_chain_is_named() {
        let mut run = TestRun::unfinished(3, JobState::Running);
        run.receiving(0, 1, 30).receiving(1, 2, 30);
        assert_eq!(run.causes(), ["hang on [2]"]);
    }

    #[test]
    fn a_rank_that_waits_behind_a_deadlock_is_not_in_it() {
        let mut run = TestRun::unfinished(3, JobState::Running);
        run.receiving(0, 1, 30).receiving(1, 2, 30).receiving(2, 1, 30);
        assert_eq!(run.causes(), ["hang on [1, 2]"]);
    }

    #[test]
    fn a_job_that_has_ended_is_not_said_to_hang_still() {
        let headline = |state| {
            let mut run = TestRun::unfinished(2, state);
            run.receiving(0, 1, 20).process(1).signal = (state == JobState::Killed).then_some(15);
            run.findings()[0].headline.clone()
        };
        assert_eq!(headline(JobState::Running), "The job has hung since 20.0 s, for 20.0 s.");
        assert_eq!(headline(JobState::Killed), "The job hung from 20.0 s until its end, for 20.0 s.");
    }

    #[test]
    fn a_short_wait_is_no_hang() {
        let mut run = TestRun::unfinished(2, JobState::Running);
        run.receiving(0, 1, 39);
        assert!(run.causes().is_empty());
    }
}
