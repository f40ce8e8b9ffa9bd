//! Who is in which call at the end of a job that has not finished.

use std::collections::BTreeMap;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::ThreadState;
use perfmpi_units::plural;

use crate::finding::Finding;
use crate::phrases::{capitalised, moment};
use crate::run::Run;

/// Ranks that are killed together stop writing within this time of each other.
pub const TOGETHER_NS: i64 = 2_500_000_000;

const MAX_GROUPS: usize = 5;

/// Ranks that are in the same collective, or in the same function with the same peer and tag.
pub type Group = Vec<Rank>;

/// The largest comes first.
pub fn groups(state: &FinalState, ranks: &[Rank]) -> Vec<Group> {
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for &rank in ranks {
        if let Some(call) = state.ranks[rank].blocked {
            groups.entry((call.function, call.collective, call.peer, call.tag)).or_default().push(rank);
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), group[0]));
    groups
}

pub fn median_step_s(run: &Run) -> f64 {
    run.progress.steps.median_s.unwrap_or(0.0)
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
    let doing = match state.thread_state(rank) {
        Some(ThreadState::Asleep) => "asleep ",
        Some(ThreadState::File) => "blocked on a file ",
        Some(ThreadState::PageFault) => "in a page fault ",
        Some(ThreadState::Runnable) | None => "",
    };
    let inside = seen.blocked.map_or(format!("{doing}outside MPI"), |call| format!("in {}", call.function));
    format!("{name} last wrote at {}, when it was {inside}{}.", moment(seen.end_ns), at_line(state, rank))
}

fn describe_group(run: &Run, state: &FinalState, group: &[Rank]) -> Option<String> {
    let call = state.ranks[group[0]].blocked?;
    let awaited = state.awaited(group[0]);
    let whom = if awaited.is_empty() { String::new() } else { format!(", waiting for {}", run.name(&awaited)) };
    let tag = call.tag.map(|tag| format!(", over a message with the tag {tag}")).unwrap_or_default();
    let subject = run.subject(group, ["has", "have"]);
    let line = at_line(state, group[0]);
    Some(format!("{subject} been in {}{line} since {}{whom}{tag}.", call.function, moment(call.since_ns)))
}
