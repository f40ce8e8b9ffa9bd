//! What a rule concludes, before it is dated and priced.

use super::run::Run;
use crate::places::Place;
use crate::report::{Cause, Finding, Severity};

pub struct Claim {
    pub cause: Cause,
    /// Those at fault, in order.
    pub rows: Vec<usize>,
    pub place: Option<Place>,
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: String,
    /// For what a shared machine does to any job now and then.
    pub may_be_noise: bool,
    /// As in a `Finding`.
    pub layer: Option<&'static str>,
}

impl Claim {
    pub fn new(cause: Cause, rows: &[usize], summary: String, advice: &str) -> Self {
        Self {
            cause,
            rows: rows.to_vec(),
            place: None,
            summary,
            evidence: Vec::new(),
            advice: advice.into(),
            may_be_noise: false,
            layer: None,
        }
    }

    pub fn with(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn finding(self, run: &Run, severity: Severity, headline: String) -> Finding {
        Finding {
            cause: self.cause,
            severity,
            ranks: run.ranks(&self.rows),
            onset_s: None,
            end_s: None,
            lost_fraction: None,
            r#where: self.place.map(|place| place.to_string()),
            headline,
            summary: self.summary,
            evidence: self.evidence,
            advice: self.advice,
            layer: self.layer,
        }
    }
}
