//! Says when the job slowed, which ranks are at fault, why, where in the code, and at what cost.

mod changes;
mod claim;
mod code;
mod contrast;
mod growth;
mod last_seen;
mod pending;
mod rules;
mod run;
mod standing;

use anyhow::Result;
use perfmpi_dataset::JobState;

pub use self::last_seen::Standstill;
use self::rules::leaks::{self, Leak};
use self::rules::{endings, gpus, silence};
pub use self::run::Run;
use crate::axis::seconds;
use crate::report::{Cause, Finding, Severity};
use crate::steps::slowdowns::Slowdown;
use crate::units;

const FEWEST_BINS: usize = 8;

/// A note on less of the run than this is left out.
const TRIFLING: f64 = 0.02;

/// Worst first. Of two that are as severe, one that began during the run comes before one that always held.
pub fn findings(run: &Run, slowdowns: &[Slowdown], standstill: Option<&Standstill>) -> Result<Vec<Finding>> {
    // One of many copies of the job says nothing of how the job would run.
    if let Some(mismatch) = endings::launcher_mismatch(run) {
        return Ok(vec![mismatch]);
    }
    let mut leaks = leaks::find(run)?;
    let mut calm = None;
    let mut findings: Vec<Finding> = Vec::new();
    for slowdown in slowdowns {
        let finding = changes::explain(run, slowdown, &mut leaks)?;
        if finding.severity == Severity::Note && finding.lost_fraction < Some(TRIFLING) {
            continue;
        } else if finding.severity > Severity::Note {
            calm = calm.or(Some(run.stretch(slowdown.before.clone())));
        }
        match findings.iter_mut().find(|earlier| is_same_fault(earlier, &finding)) {
            Some(earlier) => earlier.take_in(finding),
            None => findings.push(finding),
        }
    }
    let leak =
        |Leak { claim, severity, onset_s, headline, .. }| Finding { onset_s, ..claim.finding(run, severity, headline) };
    findings.extend(leaks.into_iter().map(leak));

    for finding in standing::find(run, calm.as_ref().unwrap_or(&run.steady))?.into_iter().chain(throttling(run)) {
        let is_known = |other: &Finding| is_same_fault(other, &finding) && other.cause != Cause::CpuContention;
        findings.extend((!findings.iter().any(is_known)).then_some(finding));
    }

    // Between its cells a kernel sleeps, and their summaries say what each one waits for.
    let is_about_waiting = |it: &Finding| matches!(it.cause, Cause::OffCpu | Cause::Io | Cause::Unexplained);
    findings.retain(|finding| !(run.scope.dataset.manifest.is_of_notebook() && is_about_waiting(finding)));

    let weight = |it: &Finding| (it.severity, it.onset_s.is_some(), (it.lost_fraction.unwrap_or(0.0) * 1e6) as u64);
    let ending = standstill.map(|standstill| endings::find(run, standstill)).transpose()?.flatten();
    let mut silence = standstill.map(|_| silence::find(run, ending.is_some())).transpose()?.flatten();
    // Ranks that are stopped are why the others hang.
    let stop = silence.take_if(|_| ending.is_some()).map(|stop| Finding { severity: Severity::Critical, ..stop });
    findings.extend(silence);
    findings.sort_by_key(|finding| std::cmp::Reverse(weight(finding)));
    Ok(stop.into_iter().chain(ending).chain(findings).collect())
}

pub fn all_clear(run: &Run, findings: &[Finding]) -> Option<&'static str> {
    let has_happened = |finding: &Finding| {
        finding.onset_s.is_some()
            || finding.severity == Severity::Critical
            || matches!(finding.cause, Cause::Killed | Cause::Stalled)
    };
    (!findings.iter().any(has_happened) && !run.scope.dataset.manifest.is_of_notebook()).then(|| match run.progress.is_known() {
        _ if run.scope.state() == JobState::Unknown => "How the command ended is not known: it may have been killed.",
        true if run.steady.bins.len() < FEWEST_BINS => "The steps cover too little time for a slowdown to show.",
        // The report has been narrowed to a time before that.
        true if run.scope.state() == JobState::Killed => "Steps did not slow in this part of the run. The job was killed later.",
        true => "No slowdown was found.",
        false if !run.scope.uses_mpi() => {
            "No steps were marked, so a slowdown would not show. perfmpi.step(), or an NVTX range named step, marks them."
        }
        false => "No repeating steps were found, so a slowdown would not show. perfmpi_step(), or perfmpi.step() in Python, marks them.",
    })
}

fn is_same_fault(a: &Finding, b: &Finding) -> bool {
    (a.cause, &a.ranks) == (b.cause, &b.ranks)
}

fn throttling(run: &Run) -> Option<Finding> {
    let (claim, onset) = gpus::standing_throttle(run)?;
    let onset_s = onset.map(|bin| seconds(run.history.axis.bin(bin).0));
    let headline =
        format!("A GPU has been throttled since {}.", onset_s.map_or_else(|| run.scope.beginning(), units::seconds));
    Some(Finding { onset_s, ..claim.finding(run, Severity::Warning, headline) })
}

impl Finding {
    /// Adds a later slowdown that has the same cause.
    fn take_in(&mut self, later: Self) {
        let lost = (self.lost_fraction.unwrap_or(0.0) + later.lost_fraction.unwrap_or(0.0)).min(1.0);
        let (onset_s, end_s) = (self.onset_s, self.end_s.zip(later.end_s).map(|(a, b)| a.max(b)));
        // A slight dip long before does not date the real thing.
        let is_slight = self.severity == Severity::Note && later.severity > Severity::Note;
        let other = if is_slight { std::mem::replace(self, later) } else { later };
        self.evidence.push(format!("Also: {}", other.headline));
        (self.lost_fraction, self.severity) = (Some(lost), self.severity.max(other.severity));
        if !is_slight {
            (self.onset_s, self.end_s) = (onset_s, end_s);
        }
    }
}
