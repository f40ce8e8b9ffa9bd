//! The findings, which open the report.

use perfmpi_report::Report;

use super::PlainText;
use crate::document::Document;
use crate::sections::findings::{details, severity_label, shows_evidence};

pub fn print(document: &mut PlainText, report: &Report) {
    if let Some(sentence) = &report.all_clear {
        document.paragraph("", sentence);
        document.line("");
    }
    for (index, finding) in report.findings.iter().enumerate() {
        document.paragraph(&format!("{}: ", severity_label(finding.severity)), &finding.headline);
        for (label, text) in details(finding) {
            document.paragraph(&format!("{label:8}"), &text);
        }
        if shows_evidence(index, finding) {
            document.paragraphs("      - ", &finding.evidence);
        }
        document.line("");
    }
}
