//! The job makes no more steps, is stopped, or has stopped writing its recording.
//!
//! A long final evaluation looks the same. From another host, a killed or suspended job looks silent too.
//!
//! ## What to do
//!
//! If the steps have stopped, look at the line that the ranks are on, and at the job's last output.
//!
//! Otherwise ask the scheduler for the job's state, or run `perfreport` on one of the job's hosts. A stopped job goes on after SIGCONT.
//! If the ranks are alive and silent, look for a line from perfmpi in the job's output.
//!
//! ## How it is detected
//!
//! | Case | Severity |
//! |---|---|
//! | No step has ended for 5 s, for ten steps or 10 s, and for twice the longest step or pause so far | A warning; critical after an hour and a hundred of the longest steps |
//! | A rank on this host is stopped by a signal, as after SIGSTOP, Ctrl-Z or `scontrol suspend` | A warning; critical after 10 s |
//! | A rank has written nothing for 15 s | A note; a warning after 60 s |
//!
//! The first case holds even if calls still complete, as in a heartbeat thread or a loop of retries, and also for a command without MPI. A final
//! evaluation looks the same. If the ranks are reading or writing files, the cause is `io`. If they wait in MPI for one another, it is `hang`.
//!
//! From another host, a job that was killed, suspended or cut off from the disk looks like a silent one. The finding says so.

use std::collections::BTreeSet;

use perfmpi_analysis::axis;
use perfmpi_analysis::final_state::{FinalState, LastSeen};
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{Ending, JobState, Presence, tables};
use perfmpi_units::seconds;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::{blocked, work};
use crate::finding::{Finding, Severity};
use crate::rule::Rule;
use crate::run::Run;

pub static CAUSE: Cause = Cause { is_ending: true, ..Cause::new("stalled", EvidencePlot::new("wait", Measure::Mean)) };

pub const RULES: &[Rule] = &[Rule::State(find)];

/// Ranks write every second or two, and push that to a file server every four.
const MIN_SILENCE_S: f64 = 15.0;
/// Longer than a file server that is only busy holds writes back.
const WARNING_SILENCE_S: f64 = 60.0;
/// A briefer stop may be a debugger or a sampler taking a look.
const CRITICAL_STOP_S: f64 = 10.0;

/// The files of the ranks, and a command's marks, can be a few seconds behind each other.
const MIN_WITHOUT_STEPS_S: f64 = 5.0;
/// No evaluation or checkpoint is worth so many of the run's longest steps.
const CRITICAL_STEPS: f64 = 100.0;

const LOOK_FOR_A_LOOP: &str = "It may be in a last phase, such as an evaluation. If it has none, look there for a loop that \
                               waits or tries again for ever.";
const CANNOT_TELL: &str = "From this host, a job that was killed, suspended or cut off from the disk looks the same.";
const ASK_THE_SCHEDULER: &str = "Ask the scheduler for the job's state, or run perfreport on one of the job's hosts.";

fn find(run: &Run, has_ending: bool) -> Option<Finding> {
    match run.job.state {
        JobState::Running => stopped(run).or_else(|| silent(run).filter(|_| !has_ending)),
        JobState::Killed if !has_ending => gone_without_trace(run),
        _ => None,
    }
}

/// The steps have stopped, and no hang or death says why.
pub fn without_steps(run: &Run, state: &FinalState) -> Option<Finding> {
    let remaining = run.ranks_where(|rank| !run.job.members[rank].has_left() && !state.ranks[rank].is_finalizing);
    let end_ns = remaining.iter().map(|&rank| state.ranks[rank].end_ns).min()?;
    let stops_ns = [last_step_ns(run), behind_heartbeat_ns(run, state, end_ns)];
    let since_ns = stops_ns.into_iter().flatten().min().filter(|_| !run.job.is_notebook)?;
    let for_s = axis::seconds(end_ns - since_ns);
    let longest_s = longest_step_s(run).max(blocked::longest_pause_s(state));
    if for_s < blocked::unusual_pause_s(run, longest_s).max(MIN_WITHOUT_STEPS_S) {
        return None;
    }
    let is_hopeless = for_s >= work::PATIENCE_S.max(CRITICAL_STEPS * longest_s);
    let severity = if is_hopeless { Severity::Critical } else { Severity::Warning };
    let headline = blocked::headline(run, "made no step", since_ns, for_s);
    let claim = instead_of_steps(run, state, &remaining, (since_ns, end_ns));
    Some(blocked::lost_since(run, claim.finding(run, severity, headline), since_ns))
}

fn last_step_ns(run: &Run) -> Option<i64> {
    let progress = run.progress;
    // The last step ended in the bin after the active ones.
    let by_bins = || run.history.axis.bin(progress.active.end).1;
    progress.is_known().then(|| progress.ends.last().map_or_else(by_bins, |&(at_ns, _)| at_ns))
}

/// Steps that are not marked may be a heartbeat's. The real ones stopped when its rank's main thread entered a collective.
fn behind_heartbeat_ns(run: &Run, state: &FinalState, end_ns: i64) -> Option<i64> {
    let beating = state.ranks.iter().filter(|seen| still_calls(seen, end_ns));
    let since_ns = beating.filter_map(|seen| seen.in_collective_since_ns).min();
    since_ns.filter(|_| run.progress.marker().is_some() || !run.progress.is_known())
}

fn still_calls(seen: &LastSeen, end_ns: i64) -> bool {
    seen.active_ns + blocked::TOGETHER_NS > end_ns
}

fn longest_step_s(run: &Run) -> f64 {
    let gaps_s = run.progress.ends.windows(2).map(|pair| axis::seconds(pair[1].0 - pair[0].0));
    gaps_s.fold(blocked::median_step_s(run), f64::max)
}

/// What these ranks have done since the last step.
fn instead_of_steps(run: &Run, state: &FinalState, ranks: &[Rank], (since_ns, end_ns): axis::Span) -> Claim {
    let is_waiting =
        |rank: Rank| state.ranks[rank].blocked.is_some_and(|call| call.since_ns < since_ns.midpoint(end_ns));
    let groups = blocked::groups(state, &run.ranks_where(is_waiting));
    let awaited: BTreeSet<Rank> = groups.iter().flat_map(|group| state.awaited(group[0])).collect();
    let absent: Vec<Rank> = awaited.into_iter().filter(|&rank| !is_waiting(rank)).collect();
    let calling = run.ranks_where(|rank| run.job.communicates() && still_calls(&state.ranks[rank], end_ns));
    let busiest = work::busiest(&work::of_ranks(run, state, since_ns, end_ns), ranks);
    let work_evidence = busiest.as_ref().and_then(|(ranks, work)| work.evidence(run, ranks[0]));
    let claim = match busiest {
        Some((ranks, work)) if work.is_on_files() => {
            work::on_files_claim(&ranks, format!("{}.", work.clause(run, &ranks)))
        }
        _ if !calling.is_empty() => {
            let subject = run.subject(&calling, ["still makes", "still make"]);
            let summary = format!("{subject} calls of {}, but no steps.", run.job.library());
            Claim::new(&CAUSE, &absent, summary, LOOK_FOR_A_LOOP)
        }
        Some((ranks, work)) => {
            claim(run, &ranks, format!("{}, but no step ends.", work.clause(run, &ranks)), LOOK_FOR_A_LOOP)
        }
        None => Claim::new(&CAUSE, &absent, "No rank is seen to compute, read or write.".into(), LOOK_FOR_A_LOOP),
    };
    let shown = claim.ranks.first().copied().or(ranks.iter().copied().find(|&rank| !is_waiting(rank)));
    claim
        .at(state.place(shown.unwrap_or(ranks[0])).map(|(place, _)| place))
        .with(run.progress.steps.median_s.map(|median_s| format!("The median step took {}.", seconds(median_s))))
        .with(work_evidence)
        .with(blocked::who_is_where(run, state, shown.filter(|_| run.job.communicates()).as_slice(), &groups))
}

fn silent_s(run: &Run, rank: Rank) -> f64 {
    run.job.members[rank].process.silent_ns.map_or(0.0, axis::seconds)
}

fn least_silent_s(run: &Run, ranks: &[Rank]) -> f64 {
    ranks.iter().map(|&rank| silent_s(run, rank)).fold(f64::INFINITY, f64::min)
}

/// No rank is at fault for what befell them all.
fn claim(run: &Run, ranks: &[Rank], summary: String, advice: &str) -> Claim {
    Claim::new(&CAUSE, if run.are_all(ranks) { &[] } else { ranks }, summary, advice)
}

fn last_cpu_use_s(run: &Run, rank: Rank) -> f64 {
    let mut last_ns = 0;
    run.scan(|sample: &tables::ProcessSample| {
        let has_run = sample.cpu_user_ns > Some(0) || sample.voluntary_switches > Some(0);
        if has_run && run.job.rank(sample.process) == Some(rank) {
            last_ns = sample.end_ns.max(last_ns);
        }
    });
    axis::seconds(last_ns)
}

fn stopped(run: &Run) -> Option<Finding> {
    let ranks = run.ranks_where(|rank| run.job.members[rank].process.found == Some(Presence::Stopped));
    let first = *ranks.first()?;
    let summary =
        format!("{} been stopped by a signal, such as SIGSTOP or Ctrl-Z.", run.subject(&ranks, ["has", "have"]));
    let advice = "If the scheduler has suspended the job, it goes on when it is resumed. Otherwise send SIGCONT.";
    let last_data_s = blocked::last_data_s(run, &ranks);
    // A command's watcher goes on writing, so only its CPU time shows when it stopped.
    let since_s = if run.job.uses_mpi { last_data_s } else { last_cpu_use_s(run, first) };
    let for_s = least_silent_s(run, &ranks) + (last_data_s - since_s).max(0.0);
    let severity = if for_s >= CRITICAL_STOP_S { Severity::Critical } else { Severity::Warning };
    let headline = format!("The job has been stopped since {}, for {}.", seconds(since_s), seconds(for_s));
    Some(Finding { onset_s: Some(since_s), ..claim(run, &ranks, summary, advice).finding(run, severity, headline) })
}

fn silent(run: &Run) -> Option<Finding> {
    let ranks = run.ranks_where(|rank| silent_s(run, rank) >= MIN_SILENCE_S);
    let is_seen_alive = run.job.members[*ranks.first()?].process.found.is_some();
    let (why, advice) = if is_seen_alive {
        ("The disk may not answer, or the recording has failed.", "Look for a line from perfmpi in the job's output.")
    } else {
        (CANNOT_TELL, ASK_THE_SCHEDULER)
    };
    let summary = format!("{} written nothing since. {why}", run.subject(&ranks, ["has", "have"]));
    let since_s = blocked::last_data_s(run, &ranks);
    let for_s = least_silent_s(run, &ranks);
    let severity = if for_s >= WARNING_SILENCE_S { Severity::Warning } else { Severity::Note };
    let headline = format!("The recording has been silent since {}, for {}.", seconds(since_s), seconds(for_s));
    Some(Finding { onset_s: Some(since_s), ..claim(run, &ranks, summary, advice).finding(run, severity, headline) })
}

/// The files have no ending, and nothing shows that the processes are dead.
fn gone_without_trace(run: &Run) -> Option<Finding> {
    let mut processes = run.job.members.iter().map(|member| &member.process);
    let is_seen_dead = processes.clone().any(|it| it.signal.is_some() || it.died_ns.is_some() || it.found.is_some());
    let is_cut_short = processes.any(|process| process.ending == Ending::Unknown);
    (is_cut_short && !is_seen_dead).then(|| {
        let headline =
            format!("The recording went silent at {}.", seconds(blocked::last_data_s(run, &run.all_ranks())));
        let claim =
            Claim::new(&CAUSE, &[], format!("The job's files have no ending. {CANNOT_TELL}"), ASK_THE_SCHEDULER);
        claim.finding(run, Severity::Warning, headline)
    })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{SECOND, TestRun};

    #[test]
    fn a_stopped_rank_comes_before_the_hang_that_it_causes() {
        let mut run = TestRun::unfinished(2, JobState::Running);
        run.receiving(0, 1, 30).process(1).found = Some(Presence::Stopped);
        assert_eq!(run.causes(), ["stalled on [1]", "hang on [1]"]);
    }

    /// The run ends at 40 s, and its steps at these seconds.
    fn causes_with_steps(ends_s: impl Iterator<Item = i64>) -> Vec<String> {
        let mut run = TestRun::unfinished(2, JobState::Running);
        run.progress.ends = ends_s.map(|at_s| (at_s * SECOND, 10.0)).collect();
        run.causes()
    }

    #[test]
    fn steps_have_stopped_once_their_pause_is_longer_than_any_before() {
        assert_eq!(causes_with_steps(0..30), ["stalled on []"]);
        assert!(causes_with_steps(0..38).is_empty());
        assert!(causes_with_steps((0..10).chain(20..30)).is_empty());
    }

    #[test]
    fn silence_is_judged_by_its_length() {
        let severity = |silent_s| {
            let mut run = TestRun::unfinished(1, JobState::Running);
            run.process(0).silent_ns = Some(silent_s * SECOND);
            run.findings().first().map(|finding| finding.severity)
        };
        assert_eq!([5, 20, 70].map(severity), [None, Some(Severity::Note), Some(Severity::Warning)]);
    }
}
