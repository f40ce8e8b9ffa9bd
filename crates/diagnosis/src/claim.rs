//! What a rule concludes, before it is dated and priced.

use std::collections::BTreeMap;

use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::places::Place;

use crate::cause::Cause;
use crate::finding::{Finding, Severity};
use crate::run::Run;

#[derive(Clone)]
pub struct Claim {
    pub cause: &'static Cause,
    /// Those at fault, in order.
    pub ranks: Vec<Rank>,
    /// Its headline if it has held from the start, which is usually its cause's.
    pub condition: &'static str,
    pub place: Option<Place>,
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: String,
    /// Whatever it costs. It is for what is no fault of the job's, such as the noise of a shared machine.
    pub is_note: bool,
    /// As in a `Finding`.
    pub layer: Option<&'static str>,
    /// The seconds in a step that its evidence accounts for, where that may be less than it was offered.
    pub explains_s: Option<f64>,
    /// As in a `Finding`.
    pub measures: BTreeMap<&'static str, f64>,
}

impl Claim {
    pub fn new(cause: &'static Cause, ranks: &[Rank], summary: String, advice: &str) -> Self {
        Self {
            cause,
            ranks: ranks.to_vec(),
            condition: cause.condition,
            place: None,
            summary,
            evidence: Vec::new(),
            advice: advice.into(),
            is_note: false,
            layer: None,
            explains_s: None,
            measures: BTreeMap::new(),
        }
    }

    pub fn with(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn measuring(mut self, measures: impl IntoIterator<Item = (&'static str, f64)>) -> Self {
        self.measures.extend(measures.into_iter().filter(|(_, value)| value.is_finite()));
        self
    }

    pub fn explaining(self, seconds: f64) -> Self {
        Self { explains_s: Some(seconds), ..self }
    }

    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    pub fn finding(self, run: &Run, severity: Severity, headline: String) -> Finding {
        Finding {
            cause: self.cause,
            severity,
            ranks: run.numbers(&self.ranks),
            onset_s: None,
            end_s: None,
            lost_fraction: None,
            r#where: self.place.map(|place| place.to_string()),
            headline,
            summary: self.summary,
            evidence: self.evidence,
            advice: self.advice,
            measures: self.measures,
            layer: self.layer,
        }
    }
}

/// A condition that has held from the start.
pub struct Condition {
    pub claim: Claim,
    /// The share of each step that a fix would save, if that is known.
    pub saving: Option<f64>,
}

/// A level that keeps rising. It is reported whether or not it slows anything yet.
pub struct Leak {
    pub claim: Claim,
    pub severity: Severity,
    pub onset_s: Option<f64>,
    /// The level at the end on the worst rank.
    pub reached: f64,
    pub per_second: f64,
    pub headline: String,
    /// Whether it is reported as the cause of a slowdown, and so not by itself.
    pub has_slowed_steps: bool,
}
