//! Asks the rules, and ranks their findings.

mod conditions;
mod endings;
mod late_ranks;
mod leaks;
mod slowdowns;

use anyhow::Result;
use perfmpi_analysis::breakdown::activity::Activity;
use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::places::Places;
use perfmpi_analysis::run_model::RunModel;
use perfmpi_analysis::scope::Scope;
use perfmpi_analysis::steps::Slowdown;
use perfmpi_dataset::JobState;

use crate::claim::Leak;
use crate::finding::{Finding, Severity};
use crate::rule::Rule;
use crate::rules::{self, cpu_contention};
use crate::run::Run;
use crate::tables::DatasetTables;

/// A slowdown cannot show in fewer.
const MIN_STEADY_BINS: usize = 8;

/// A job can have hung or died since a merge that is this old.
const STALE_S: f64 = 15.0;

/// A note on less of the run than this is left out.
const MIN_LOST_FRACTION: f64 = 0.02;

pub struct Verdict {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// A sentence, if nothing went wrong during the run.
    pub all_clear: Option<&'static str>,
}

pub fn diagnose(
    scope: &Scope,
    model: &RunModel,
    activity: &Activity,
    places: &Places,
    final_state: Option<&FinalState>,
) -> Result<Verdict> {
    let tables = DatasetTables::new(scope.dataset);
    let run = Run::new(scope, model, places, &activity.times, &tables);
    let findings = findings(&run, &model.slowdowns, final_state);
    let all_clear = all_clear(&run, &findings);
    tables.finish()?;
    Ok(Verdict { findings, all_clear })
}

pub(crate) fn findings(run: &Run, slowdowns: &[Slowdown], final_state: Option<&FinalState>) -> Vec<Finding> {
    let wrong_setup = rules::all().find_map(|rule| match rule {
        Rule::Setup(find) => find(run),
        _ => None,
    });
    if let Some(finding) = wrong_setup {
        return vec![finding];
    }

    let mut leaks = leaks::find(run);
    let mut findings = Vec::new();
    let mut baseline = None;
    for slowdown in slowdowns {
        let finding = slowdowns::explain(run, slowdown, &mut leaks);
        if finding.severity > Severity::Note {
            baseline.get_or_insert(slowdown.baseline);
        } else if finding.lost_fraction < Some(MIN_LOST_FRACTION) {
            continue;
        }
        add_slowdown(&mut findings, finding);
    }
    findings.extend(leaks.into_iter().map(|leak| of_leak(run, leak)));

    let independent = rules::all().filter_map(|rule| match rule {
        Rule::Independent(find) => find(run),
        _ => None,
    });
    for finding in conditions::find(run, &baseline.unwrap_or(run.steady)).into_iter().chain(independent) {
        // Ranks that always lacked cores may lose more of them later, for another reason.
        let is_known = |other: &Finding| is_same_fault(other, &finding) && *other.cause != cpu_contention::CAUSE;
        if !findings.iter().any(is_known) {
            findings.push(finding);
        }
    }
    findings.retain(|finding| !(run.job.is_notebook && finding.cause.is_normal_in_notebooks));

    let ending = final_state.map(|state| endings::find(run, state)).unwrap_or_default();
    findings.extend(ending.among_the_others);
    findings.sort_by_key(|finding| std::cmp::Reverse(weight(finding)));
    ending.first.into_iter().chain(findings).collect()
}

/// Of two that are as severe, one that began during the run outweighs one that always held.
fn weight(finding: &Finding) -> (Severity, bool, u64) {
    (finding.severity, finding.onset_s.is_some(), (finding.lost_fraction.unwrap_or(0.0) * 1e6) as u64)
}

fn of_leak(run: &Run, leak: Leak) -> Finding {
    Finding { onset_s: leak.onset_s, ..leak.claim.finding(run, leak.severity, leak.headline) }
}

fn is_same_fault(a: &Finding, b: &Finding) -> bool {
    a.cause == b.cause && a.ranks == b.ranks
}

/// Slowdowns with the same cause and ranks are one finding.
fn add_slowdown(findings: &mut Vec<Finding>, later: Finding) {
    let Some(kept) = findings.iter_mut().find(|earlier| is_same_fault(earlier, &later)) else {
        return findings.push(later);
    };
    let lost = kept.lost_fraction.unwrap_or(0.0) + later.lost_fraction.unwrap_or(0.0);
    // A slight dip long before does not date the real thing.
    let other = if kept.severity == Severity::Note && later.severity > Severity::Note {
        std::mem::replace(kept, later)
    } else {
        kept.end_s = kept.end_s.zip(later.end_s).map(|(a, b)| a.max(b));
        later
    };
    kept.evidence.push(format!("Also: {}", other.headline));
    kept.lost_fraction = Some(lost.min(1.0));
    kept.severity = kept.severity.max(other.severity);
}

fn all_clear(run: &Run, findings: &[Finding]) -> Option<&'static str> {
    let has_happened = |finding: &Finding| {
        finding.onset_s.is_some() || finding.severity == Severity::Critical || finding.cause.is_ending
    };
    if findings.iter().any(has_happened) || run.job.is_notebook {
        return None;
    }
    Some(match run.job.state {
        JobState::Unknown => "How the command ended is not known: it may have been killed.",
        JobState::Running if run.job.data_age_s >= Some(STALE_S) => {
            "Nothing was found, but this data is old. Merge again to see what the job has done since."
        }
        _ if !run.progress.is_known() => without_steps(run),
        _ if run.steady.bins.len() < MIN_STEADY_BINS => "The steps cover too little time for a slowdown to show.",
        // The report has been narrowed to a time before that.
        JobState::Killed => "Steps did not slow in this part of the run. The job was killed later.",
        JobState::Running | JobState::Finished => "No slowdown was found.",
    })
}

fn without_steps(run: &Run) -> &'static str {
    if run.job.uses_mpi {
        "No repeating steps were found, so a slowdown would not show. perfmpi_step(), or perfmpi.step() in Python, marks them."
    } else {
        "No steps were marked, so a slowdown would not show. perfmpi.step(), or an NVTX range named step, marks them."
    }
}
