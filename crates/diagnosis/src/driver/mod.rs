//! Asks the rules, and ranks their findings.

mod account;
mod all_clear;
mod conditions;
mod endings;
mod entries;
mod late_ranks;
mod leaks;
mod overlaps;
mod severity;
mod slowdowns;
mod stepless;
mod whole_job;

use anyhow::Result;
use perfmpi_analysis::breakdown::activity::Activity;
use perfmpi_analysis::changes::Changes;
use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::hotspots::Hotspots;
use perfmpi_analysis::ids::Bin;
use perfmpi_analysis::places::Places;
use perfmpi_analysis::run_model::RunModel;
use perfmpi_analysis::scope::Scope;
use perfmpi_analysis::window::Window;

use crate::advice::{self, Advice};
use crate::claim::Leak;
use crate::finding::{Finding, Severity};
use crate::rule::Rule;
use crate::rules;
use crate::run::{MIN_JUDGED_S, Run};
use crate::tables::DatasetTables;

pub struct Verdict {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// A sentence, if nothing went wrong during the run.
    pub all_clear: Option<String>,
    pub advice: Vec<Advice>,
}

pub fn diagnose(
    scope: &Scope,
    model: &RunModel,
    activity: &Activity,
    places: &Places,
    hotspots: &Hotspots,
    final_state: Option<&FinalState>,
) -> Result<Verdict> {
    let tables = DatasetTables::new(scope.dataset);
    let run = Run::new(scope, model, places, &activity.times, &tables);
    let findings = findings(&run, &model.changes, final_state);
    let all_clear = all_clear::sentence(&run, &model.changes, &findings);
    let advice = advice::find(&run, hotspots, &findings);
    tables.finish()?;
    Ok(Verdict { findings, all_clear, advice })
}

pub(crate) fn findings(run: &Run, changes: &Changes, final_state: Option<&FinalState>) -> Vec<Finding> {
    let wrong_setup = rules::all().find_map(|rule| match rule {
        Rule::Setup(find) => find(run),
        _ => None,
    });
    if let Some(finding) = wrong_setup {
        return vec![finding];
    }

    let mut leaks = leaks::find(run);
    let mut findings = Vec::new();
    let of_steps = overlaps::with_ends_by_cause(run, changes);
    for finding in of_steps.iter().flat_map(|slowdown| slowdowns::explain(run, slowdown, &mut leaks)) {
        add_loss(&mut findings, finding);
    }
    let mut baseline = calm_steps(run, changes);
    if !run.progress.is_known() {
        let slowdowns = stepless::losses_of_cores(run);
        let of_cores: Vec<Finding> = slowdowns.iter().flat_map(|slowdown| stepless::explain(run, slowdown)).collect();
        if let Some(first) = slowdowns.first().filter(|_| !of_cores.is_empty()) {
            baseline = run.window(first.baseline.bins);
        }
        findings.retain(|finding| of_cores.iter().all(|other| other.cause != finding.cause));
        of_cores.into_iter().for_each(|finding| add_loss(&mut findings, finding));
    }
    findings.extend(leaks.into_iter().filter(|leak| !leak.has_slowed_steps).map(|leak| of_leak(run, leak)));

    let independent = rules::all().filter_map(|rule| match rule {
        Rule::Independent(find) => find(run),
        _ => None,
    });
    let mut standing = Vec::new();
    let stalls = changes.stalls.iter().flat_map(|stalls| slowdowns::explain_stalls(run, stalls));
    stalls.chain(conditions::find(run, &baseline)).for_each(|finding| add_loss(&mut standing, finding));
    findings.extend(standing);
    for finding in independent {
        if !findings.iter().any(|other| is_same_fault(other, &finding)) {
            findings.push(finding);
        }
    }
    if may_be_only_start_up(run) {
        let is_of_start_up = |finding: &&mut Finding| finding.onset_s.is_none() && finding.cause.comes_with_start_up;
        findings.iter_mut().filter(is_of_start_up).for_each(|finding| finding.severity = Severity::Note);
    }
    findings.retain(|finding| !(run.job.is_notebook && finding.cause.is_normal_in_notebooks));

    let ending = final_state.map(|state| endings::find(run, state)).unwrap_or_default();
    findings.extend(ending.among_the_others);
    findings.sort_by_key(|finding| std::cmp::Reverse(weight(finding)));
    ending.first.into_iter().chain(findings).collect()
}

/// A command without MPI is recorded from its very start. Without steps, nothing shows where its imports and loading end.
fn may_be_only_start_up(run: &Run) -> bool {
    let job = run.job;
    let is_whole_command = !job.uses_mpi && !job.is_notebook && !job.is_attached && job.has_the_start();
    is_whole_command && !run.progress.is_known() && job.duration_s() < MIN_JUDGED_S
}

/// The steps before the first slowdown that matters, without the other slowdowns and the recurring stalls.
fn calm_steps(run: &Run, changes: &Changes) -> Window {
    let axis = &run.history.axis;
    if let Some(first) = changes.slowdowns.iter().find(|it| it.lost_s() >= severity::WARNING * run.job.duration_s()) {
        return first.baseline.clone();
    }
    let slow = changes.stalls.iter().map(|it| &it.during).chain(changes.slowdowns.iter().map(|it| &it.whole));
    let is_calm = |&bin: &Bin| !slow.clone().any(|window| window.holds(axis.bin(bin).0));
    // Steps too brief to be a phase leave `steady` the whole run, and a framework's start-up is nothing like its steps.
    let is_of_steps = |&bin: &Bin| !run.progress.is_of_framework() || run.progress.active.contains(bin);
    Window::of_bins(axis, &run.progress.by_bin, run.steady.each_bin().filter(is_of_steps).filter(is_calm))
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

/// Losses with the same cause and ranks are one finding.
fn add_loss(findings: &mut Vec<Finding>, later: Finding) {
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
    if other.lost_fraction > kept.lost_fraction {
        kept.headline += &format!(" Also: {}", other.headline);
    } else {
        kept.evidence.push(format!("Also: {}", other.headline));
    }
    kept.lost_fraction = Some(lost.min(1.0));
    kept.severity = kept.severity.max(other.severity);
}
