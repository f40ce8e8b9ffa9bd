//! The job has stopped: ranks are waiting in MPI for something that does not come. `perfmerge` finds it while the job is
//! still running, or after it has been killed.
//!
//! ## How it is detected
//!
//! Ranks have been in one call, or one loop of polls, for 2 s, for ten steps or 10 s, and for twice the longest step or pause so far. A
//! receive waits for its peer, and a collective for the members that have not entered it. A wait for requests waits for the peer of the last
//! one that has no match at the other end, if the last single calls were kept. `ranks` holds the end of those chains:
//!
//! | They end at | `ranks` |
//! |---|---|
//! | Ranks outside MPI | Those. The evidence says on which line they are, and whether asleep. |
//! | Ranks in `MPI_Finalize` | Those. In Python they have usually raised an exception. |
//! | A few ranks in another call than the rest's collective | The few. |
//! | A circle | All on it. |
//!
//! A first checkpoint that takes longer than that looks the same until it ends.
//!
//! ## What to do
//!
//! The evidence lists who is in which call, since when, on which line and waiting for whom. Start from the rank at fault. Run
//! Python as `python -m mpi4py script.py`, so that an exception ends the job.

use perfmpi_analysis::axis;
use perfmpi_analysis::final_state::{FinalState, LastSeen};
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{Ending, Name, ranges};
use perfmpi_units::seconds;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::blocked;
use crate::evidence::blocked::Group;
use crate::finding::{Finding, Severity};
use crate::phrases::{capitalised, moment};
use crate::rule::Rule;
use crate::run::{Run, is_among};

pub static CAUSE: Cause = Cause { is_ending: true, ..Cause::new("hang", EvidencePlot::new("wait", Measure::Mean)) };

pub const RULES: &[Rule] = &[Rule::Ending(find)];

/// A wait is a hang once it has lasted this long, twice the longest step or pause before it, and either so many steps or
/// the last time.
const MIN_HANG_S: f64 = 2.0;
const MIN_HANG_STEPS: f64 = 10.0;
const ENOUGH_FOR_STEPS_S: f64 = 10.0;

/// While other ranks go on, a collective must wait so many timeouts.
const TIMEOUTS_IF_OTHERS_GO_ON: f64 = 10.0;

fn find(run: &Run, state: &FinalState) -> Option<Finding> {
    let stuck = stuck_ranks(run, state).filter(|_| run.job.uses_mpi)?;
    let groups = blocked::groups(state, &stuck);
    let mut claim = culprits(run, state, &groups);
    let first_culprit = claim.ranks.iter().find(|&&rank| !state.ranks[rank].is_finalizing);
    claim.place = first_culprit.into_iter().chain(&stuck[..1]).find_map(|&rank| Some(state.place(rank)?.0));
    let may_be_writing = |&rank: &Rank| {
        let seen = &state.ranks[rank];
        seen.blocked.is_none() && !seen.is_finalizing && run.job.members[rank].process.ending == Ending::Running
    };
    if claim.ranks.iter().any(may_be_writing) {
        claim.advice += " A first, long checkpoint looks the same until it ends.";
    }
    claim.evidence = blocked::who_is_where(run, state, &claim.ranks, &groups);

    let since_ns = stuck.iter().map(|&rank| stopped_ns(&state.ranks[rank])).max().unwrap_or(0);
    let length = seconds(axis::seconds(end_ns(state) - since_ns));
    let headline = format!("The job has hung since {}, for {length}.", moment(since_ns));
    Some(blocked::lost_since(run, claim.finding(run, Severity::Critical, headline), since_ns))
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

fn timeout_s(run: &Run, state: &FinalState) -> f64 {
    let step_s = blocked::median_step_s(run);
    let by_steps = (MIN_HANG_STEPS * step_s).min(ENOUGH_FOR_STEPS_S).max(2.0 * step_s);
    let longest_pause_ns = state.ranks.iter().map(|seen| seen.longest_pause_ns).max().unwrap_or(0);
    MIN_HANG_S.max(by_steps).max(2.0 * axis::seconds(longest_pause_ns))
}

/// `None` unless the job has hung.
fn stuck_ranks(run: &Run, state: &FinalState) -> Option<Vec<Rank>> {
    let timeout_s = timeout_s(run, state);
    if !state.ranks.iter().any(|seen| waited_s(seen) >= timeout_s) {
        return None;
    }
    // The others get stuck within a step or two of the first.
    let min_wait_s = (timeout_s - 2.0 * blocked::median_step_s(run)).max(timeout_s / 2.0);
    let is_stuck = |seen: &LastSeen| waited_s(seen) >= min_wait_s;
    let stuck = run.ranks_where(|rank| is_stuck(&state.ranks[rank]));

    // An idle worker waits as long as it likes while the rest of the job goes on.
    let end_ns = end_ns(state);
    let goes_on = |seen: &LastSeen| axis::seconds(end_ns - seen.active_ns) < MIN_HANG_S / 2.0 && !is_stuck(seen);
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
fn culprits(run: &Run, state: &FinalState, groups: &[Group]) -> Claim {
    let waiting: Vec<Waiting> =
        groups.iter().map(|ranks| Waiting { ranks, awaited: state.awaited(ranks[0]) }).collect();
    let victims = format!("{} in {}", run.name(&groups[0]), function_of(state, groups[0][0]));
    absent_ranks(run, state, &waiting, &victims).or_else(|| unrecorded_ranks(run, &waiting, &victims)).unwrap_or_else(
        || {
            let cycle = without_bystanders(waiting);
            mismatched_collective(run, state, &cycle).unwrap_or_else(|| deadlock(run, state, &cycle))
        },
    )
}

fn absent_ranks(run: &Run, state: &FinalState, waiting: &[Waiting], victims: &str) -> Option<Claim> {
    let mut absent = run.ranks_where(|rank| !waiting.iter().any(|group| is_among(rank, group.ranks)));
    let is_awaited = |rank: &Rank| waiting.iter().any(|group| group.awaited.contains(rank));
    if absent.iter().any(is_awaited) || waiting.iter().all(|group| !group.awaited.is_empty()) {
        absent.retain(is_awaited);
    }
    if absent.is_empty() {
        return None;
    }
    if absent.iter().all(|&rank| state.ranks[rank].is_finalizing || run.job.members[rank].has_left()) {
        let summary = format!("{} gone on to MPI_Finalize, leaving {victims}.", run.subject(&absent, ["has", "have"]));
        let advice = "Look in that rank's output for an exception or an early return. With `python -m mpi4py script.py`, an \
                      exception ends the whole job.";
        return Some(Claim::new(&CAUSE, &absent, summary, advice));
    }
    let summary = format!("{} never arrived, leaving {victims}.", capitalised(&run.name(&absent)));
    let advice = "Find what holds that rank there: an endless loop, a lock, a loader or a file system.";
    Some(Claim::new(&CAUSE, &absent, summary, advice))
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

fn deadlock(run: &Run, state: &FinalState, cycle: &[Waiting]) -> Claim {
    let mut ranks = members(run, cycle);
    ranks.retain(|rank| cycle.iter().any(|group| group.may_wait_for(rank)));
    let mut functions: Vec<&str> = cycle.iter().map(|group| function_of(state, group.ranks[0]).0).collect();
    functions.sort_unstable();
    functions.dedup();
    let summary = format!("{} for each other, in {}.", run.subject(&ranks, ["waits", "wait"]), functions.join(" and "));
    let advice = "Check that every receive has a send with its tag, and that ranks agree on the order of calls. Use \
                  MPI_Sendrecv or nonblocking calls for exchanges.";
    Claim::new(&CAUSE, &ranks, summary, advice)
}

#[cfg(test)]
mod tests {
    use perfmpi_dataset::JobState;

    use crate::testing::TestRun;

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
    fn a_short_wait_is_no_hang() {
        let mut run = TestRun::unfinished(2, JobState::Running);
        run.receiving(0, 1, 39);
        assert!(run.causes().is_empty());
    }
}
