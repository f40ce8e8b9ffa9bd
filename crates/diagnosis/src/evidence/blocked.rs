//! Who is in which call at the end of a job that has not finished.

use std::collections::BTreeMap;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::final_state::{Blocked, Direction, FinalState};
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{JobState, ThreadState};
use perfmpi_units::{NumberFormat, plural};

use crate::finding::Finding;
use crate::phrases::{capitalised, moment};
use crate::run::Run;

/// Ranks that are killed together stop writing within this time of each other.
pub const TOGETHER_NS: i64 = 2_500_000_000;

/// A short step now and then takes up to so many times its usual time.
const USUAL_STEPS: f64 = 10.0;
/// Steps of a second or more vary less than that, so this is long enough for them.
const ENOUGH_FOR_STEPS_S: f64 = 10.0;
/// A pause that has been seen before, such as a checkpoint, may take so many times as long the next time.
pub const PAUSE_MARGIN: f64 = 2.0;

const MAX_GROUPS: usize = 5;

/// Ranks that are in the same collective, or in the same function with the same peer and message.
pub type Group = Vec<Rank>;

/// The largest comes first.
pub fn groups(state: &FinalState, ranks: &[Rank]) -> Vec<Group> {
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for &rank in ranks {
        if let Some(call) = state.ranks[rank].blocked {
            let message = (call.tag, call.direction, call.bytes);
            groups.entry((call.function, call.collective, call.peer, message)).or_default().push(rank);
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), group[0]));
    groups
}

pub fn median_step_s(run: &Run) -> f64 {
    run.progress.steps.median_s.unwrap_or(0.0)
}

/// The longest that any rank has gone without finishing a call, and then gone on.
pub fn longest_pause_s(state: &FinalState) -> f64 {
    seconds(state.ranks.iter().map(|seen| seen.longest_pause_ns).max().unwrap_or(0))
}

/// How long a job must stand still for that to be none of its usual pauses.
pub fn unusual_pause_s(run: &Run, longest_pause_s: f64) -> f64 {
    let step_s = median_step_s(run);
    let by_steps = (USUAL_STEPS * step_s).min(ENOUGH_FOR_STEPS_S);
    by_steps.max(PAUSE_MARGIN * step_s.max(longest_pause_s))
}

pub fn last_data_s(run: &Run, ranks: &[Rank]) -> f64 {
    seconds(ranks.iter().map(|&rank| run.job.members[rank].process.end_ns).max().unwrap_or(0).max(0))
}

/// All the time from `since_ns` on is lost.
pub fn lost_since(run: &Run, finding: Finding, since_ns: i64) -> Finding {
    let lost = seconds(run.job.axis.span.1 - since_ns) / run.job.duration_s();
    Finding {
        onset_s: Some(seconds(since_ns.max(0))),
        lost_fraction: lost.is_finite().then(|| lost.clamp(0.0, 1.0)),
        ..finding
    }
}

/// `what` fits with and without "has", as "hung" does.
pub fn headline(run: &Run, what: &str, since_ns: i64, for_s: f64) -> String {
    let (since, length) = (moment(since_ns), perfmpi_units::seconds(for_s));
    match run.job.state {
        JobState::Killed => format!("The job {what} from {since} until its end, for {length}."),
        _ => format!("The job has {what} since {since}, for {length}."),
    }
}

/// Lines of evidence.
pub fn who_is_where(run: &Run, state: &FinalState, culprits: &[Rank], groups: &[Group]) -> Vec<String> {
    let outside_groups = culprits.iter().filter(|rank| !groups.iter().any(|group| group.contains(rank)));
    let mut sentences: Vec<String> =
        outside_groups.take(MAX_GROUPS).map(|&rank| describe_rank(run, state, rank)).collect();
    sentences.extend(groups.iter().take(MAX_GROUPS).filter_map(|group| describe_group(run, state, group)));
    if groups.len() > MAX_GROUPS {
        sentences.push(format!("There are {} of waiting ranks.", plural(groups.len() - MAX_GROUPS, "more group")));
    }
    sentences
}

fn at_line(state: &FinalState, rank: Rank) -> String {
    match state.place(rank) {
        Some((place, true)) => format!(" after the call at {place}"),
        Some((place, false)) => format!(" at {place}"),
        None => String::new(),
    }
}

fn describe_rank(run: &Run, state: &FinalState, rank: Rank) -> String {
    let seen = &state.ranks[rank];
    let name = capitalised(&run.name(&[rank]));
    if seen.is_finalizing {
        return format!("{name} has been in MPI_Finalize since {}.", moment(run.job.members[rank].life.1));
    }
    if let Some(at_ns) = seen.python_ended_ns() {
        return format!("{name} left its Python program at about {}.", moment(at_ns));
    }
    let doing = match state.thread_state(rank) {
        Some(ThreadState::Asleep) => "asleep ",
        Some(ThreadState::File) => "blocked on a file ",
        Some(ThreadState::PageFault) => "in a page fault ",
        Some(ThreadState::OnDevice) => "waiting for its GPU ",
        Some(ThreadState::Runnable) | None => "",
    };
    let inside =
        seen.blocked.map_or(format!("{doing}outside {}", run.job.library()), |call| format!("in {}", call.function));
    format!("{name} last wrote at {}, when it was {inside}{}.", moment(seen.end_ns), at_line(state, rank))
}

fn describe_group(run: &Run, state: &FinalState, group: &[Rank]) -> Option<String> {
    let call = state.ranks[group[0]].blocked?;
    let awaited = state.awaited(group[0]);
    let whom = if awaited.is_empty() { String::new() } else { format!(", waiting for {}", run.name(&awaited)) };
    let holders = state.lock_holders(group[0]);
    let why = if holders.is_empty() {
        for_message(&call)
    } else {
        format!(". {} a lock on a window", run.subject(&holders, ["holds", "hold"]))
    };
    let subject = run.subject(group, ["has", "have"]);
    let line = at_line(state, group[0]);
    Some(format!("{subject} been in {}{line} since {}{whom}{why}.", call.function, moment(call.since_ns)))
}

fn for_message(call: &Blocked) -> String {
    let tag = call.tag.map(|tag| format!(" with the tag {tag}")).unwrap_or_default();
    let size = size_of(call).map(|size| format!(" of {size}")).unwrap_or_default();
    match call.direction {
        Some(Direction::Send) => format!(", in a send{size}{tag}"),
        Some(Direction::Receive) => format!(", in a receive{tag}"),
        None => String::new(),
    }
}

/// Of a send.
pub fn size_of(call: &Blocked) -> Option<String> {
    call.bytes.map(exact_bytes).or(call.elements.map(|elements| format!("{} elements", exact(elements))))
}

/// Not rounded, since a few bytes more may have passed the eager limit.
pub fn exact(number: u64) -> String {
    NumberFormat::ExactCount.show(number as f64)
}

pub fn exact_bytes(bytes: u64) -> String {
    format!("{} {}", exact(bytes), if bytes == 1 { "byte" } else { "bytes" })
}
