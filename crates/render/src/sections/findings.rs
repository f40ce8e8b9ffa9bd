//! What is said of a finding.

use perfmpi_diagnosis::{Finding, Severity};
use perfmpi_units::percent;

const MAX_WITH_EVIDENCE: usize = 3;

pub fn severity_label(severity: Severity) -> &'static str {
    match severity {
        Severity::Note => "Note",
        Severity::Warning => "Warning",
        Severity::Critical => "Critical",
    }
}

/// Print leaves out the evidence of later findings, and of notes after the first finding.
pub fn shows_evidence(index: usize, finding: &Finding) -> bool {
    index == 0 || (index < MAX_WITH_EVIDENCE && finding.severity > Severity::Note)
}

/// The lines under the headline, each with its label.
pub fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let mut lines = vec![("Cause", finding.summary.clone())];
    lines.extend(finding.r#where.clone().map(|place| ("Where", place)));
    lines.extend(finding.lost_fraction.map(|lost| ("Cost", format!("{} of the run.", percent(lost)))));
    lines.push(("Try", finding.advice.clone()));
    lines
}
