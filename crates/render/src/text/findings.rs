//! The findings, which open the report.

use perfmpi_diagnosis::Severity;
use perfmpi_report::Report;

use super::PlainText;
use crate::document::Document;
use crate::sections::findings::{details, shows_evidence};

pub fn print(document: &mut PlainText, report: &Report) {
    if let Some(sentence) = &report.all_clear {
        document.paragraph("", sentence);
        document.line("");
    }
    for (index, finding) in report.findings.iter().enumerate() {
        let prefix = if finding.severity == Severity::Note { "Note: " } else { "" };
        document.paragraph(prefix, &finding.headline);
        for (label, text) in details(finding) {
            document.paragraph(&format!("{label:8}"), &text);
        }
        if shows_evidence(index, finding) {
            document.paragraphs("      - ", &finding.evidence);
        }
        document.line("");
    }
}
