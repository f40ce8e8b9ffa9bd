//! Jobs that were killed as a whole, are stopped, or whose files have gone silent.

use std::collections::BTreeSet;

use anyhow::Result;
use perfmpi_dataset::{Ending, JobState, Presence, tables};

use crate::axis::seconds as in_seconds;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::run::Run;
use crate::report::{Cause, Finding, Severity};
use crate::units::{seconds, signal_name};

/// Ranks write every second or two, and push that to a file server every four.
const LONG_SILENCE_S: f64 = 15.0;
/// Longer than a file server that is only busy holds writes back.
const ALARMING_SILENCE_S: f64 = 60.0;
/// A briefer stop may be a debugger or a sampler taking a look.
const LONG_STOP_S: f64 = 10.0;

/// For a job that has not finished. `is_explained` if a hang or a rank's death has been found.
pub fn find(run: &Run, is_explained: bool) -> Result<Option<Finding>> {
    Ok(match run.scope.state() {
        JobState::Running => stopped(run)?.or_else(|| silent(run).filter(|_| !is_explained)),
        JobState::Killed if !is_explained => Some(killed(run)),
        _ => None,
    })
}

fn silent_s(run: &Run, row: usize) -> f64 {
    run.scope.members[row].process.silent_ns.map_or(0.0, in_seconds)
}

fn least_silent_s(run: &Run, rows: &[usize]) -> f64 {
    rows.iter().map(|&row| silent_s(run, row)).fold(f64::INFINITY, f64::min)
}

fn last_data_s(run: &Run, rows: &[usize]) -> f64 {
    in_seconds(rows.iter().map(|&row| run.scope.members[row].process.end_ns).max().unwrap_or(0).max(0))
}

/// No rank is at fault for what befell them all.
fn blamed<'a>(run: &Run, rows: &'a [usize]) -> &'a [usize] {
    if rows.len() == run.scope.members.len() { &[] } else { rows }
}

fn last_cpu_use_s(run: &Run, row: usize) -> Result<f64> {
    let (process, mut last_ns) = (run.scope.members[row].process.process, 0);
    run.scope.dataset.scan(|sample: &tables::ProcessSample| {
        if sample.process == process && (sample.cpu_user_ns > Some(0) || sample.voluntary_switches > Some(0)) {
            last_ns = sample.end_ns.max(last_ns);
        }
    })?;
    Ok(in_seconds(last_ns))
}

fn stopped(run: &Run) -> Result<Option<Finding>> {
    let rows = run.rows_where(|row| run.scope.members[row].process.found == Some(Presence::Stopped));
    let Some(&first) = rows.first() else { return Ok(None) };
    let summary =
        format!("{} been stopped by a signal, such as SIGSTOP or Ctrl-Z.", run.subject(&rows, ["has", "have"]));
    let advice = "If the scheduler has suspended the job, it goes on when it is resumed. Otherwise send SIGCONT.";
    let claim = Claim::new(Cause::Stalled, blamed(run, &rows), summary, advice);
    // A command's watcher goes on writing, so only its CPU time shows when it stopped.
    let since_s = if run.scope.uses_mpi() { last_data_s(run, &rows) } else { last_cpu_use_s(run, first)? };
    let for_s = least_silent_s(run, &rows) + (last_data_s(run, &rows) - since_s).max(0.0);
    let severity = if for_s >= LONG_STOP_S { Severity::Critical } else { Severity::Warning };
    let headline = format!("The job has been stopped since {}, for {}.", seconds(since_s), seconds(for_s));
    Ok(Some(Finding { onset_s: Some(since_s), ..claim.finding(run, severity, headline) }))
}

fn silent(run: &Run) -> Option<Finding> {
    let rows = run.rows_where(|row| silent_s(run, row) >= LONG_SILENCE_S);
    let is_seen_alive = run.scope.members[*rows.first()?].process.found.is_some();
    let (why, advice) = match is_seen_alive {
        true => (
            "The disk may not answer, or the recording has failed.",
            "Look for a line from perfmpi in the job's output.",
        ),
        false => (CANNOT_TELL, ASK_THE_SCHEDULER),
    };
    let (since_s, for_s) = (last_data_s(run, &rows), least_silent_s(run, &rows));
    let summary = format!("{} written nothing since. {why}", run.subject(&rows, ["has", "have"]));
    let severity = if for_s >= ALARMING_SILENCE_S { Severity::Warning } else { Severity::Note };
    let headline = format!("The recording has been silent since {}, for {}.", seconds(since_s), seconds(for_s));
    Some(Finding {
        onset_s: Some(since_s),
        ..Claim::new(Cause::Stalled, blamed(run, &rows), summary, advice).finding(run, severity, headline)
    })
}

const CANNOT_TELL: &str = "From this host, a job that was killed, suspended or cut off from the disk looks the same.";
const ASK_THE_SCHEDULER: &str = "Ask the scheduler for the job's state, or run perfreport on one of the job's hosts.";

fn killed(run: &Run) -> Finding {
    let processes = || run.scope.members.iter().map(|member| &member.process);
    let end = seconds(last_data_s(run, &run.rows_where(|_| true)));
    let signals: BTreeSet<i32> = processes().filter_map(|process| process.signal).collect();
    let is_seen_dead = processes().any(|process| process.died_ns.is_some() || process.found.is_some());
    let is_cut_short = processes().any(|process| process.ending == Ending::Unknown);
    if signals.is_empty() && is_cut_short && !is_seen_dead {
        let summary = format!("The job's files have no ending. {CANNOT_TELL}");
        let claim = Claim::new(Cause::Stalled, &[], summary, ASK_THE_SCHEDULER);
        return claim.finding(run, Severity::Warning, format!("The recording went silent at {end}."));
    }
    let names: Vec<String> = signals.into_iter().map(signal_name).collect();
    let (headline, summary) = match &names[..] {
        [] if !is_cut_short => ("ended without MPI_Finalize", "Every rank exited without calling it.".into()),
        [] => ("was killed", "Its processes are gone, and no rank is known to have died first.".into()),
        names => ("was killed", format!("It was ended by {}.", names.join(" and "))),
    };
    let advice = "Read the end of the job's output. Under Slurm, sacct says whether it met its time or memory limit, or was cancelled.";
    let severity = if names.is_empty() && !is_cut_short { Severity::Note } else { Severity::Warning };
    let alone =
        run.rows_where(|row| run.scope.members.len() == 1 && run.scope.members[row].process.died_alone == Some(true));
    Claim::new(Cause::Killed, &alone, summary, advice).finding(run, severity, format!("The job {headline} at {end}."))
}
