//! The findings, which open the report.

use perfmpi_diagnosis::Severity;
use perfmpi_report::Report;
use perfmpi_units::percent;

use super::layout::Page;

/// Later findings, and notes after the first finding, are given without their evidence.
const MOST_IN_FULL: usize = 3;

pub fn findings(page: &mut Page, report: &Report) {
    if let Some(sentence) = report.all_clear {
        page.paragraph("", sentence);
        page.line("");
    }
    for (at, finding) in report.findings.iter().enumerate() {
        let is_note = finding.severity == Severity::Note;
        page.paragraph(if is_note { "Note: " } else { "" }, &finding.headline);
        page.paragraph("Cause   ", &finding.summary);
        finding.r#where.iter().for_each(|place| page.paragraph("Where   ", place));
        finding
            .lost_fraction
            .iter()
            .for_each(|&lost| page.paragraph("Cost    ", &format!("{} of the run.", percent(lost))));
        page.paragraph("Try     ", &finding.advice);
        if at == 0 || (at < MOST_IN_FULL && !is_note) {
            finding.evidence.iter().for_each(|sentence| page.paragraph("      - ", sentence));
        }
        page.line("");
    }
}
