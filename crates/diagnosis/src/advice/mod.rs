//! What a job that has not slowed could do better, where its profile makes that plain. It is no finding, and fails no job.

mod manager;
mod pickles;
mod thread_pools;
mod tiny_collectives;

use perfmpi_analysis::hotspots::Hotspots;
use perfmpi_analysis::places::Place;
use serde::Serialize;

use crate::finding::Finding;
use crate::rules::serialisation;
use crate::run::{MIN_CONDITION_S, Run};

/// What takes less of the time is not worth advice.
const MIN_SHARE: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    pub topic: Topic,
    pub r#where: Option<String>,
    /// What was seen, and what to try.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    PickledMessages,
    TinyCollectives,
    TooManyThreads,
    BusyManager,
}

impl Advice {
    fn new(topic: Topic, place: Option<Place>, text: String) -> Self {
        Self { topic, r#where: place.map(|place| place.to_string()), text }
    }
}

pub fn find(run: &Run, hotspots: &Hotspots, findings: &[Finding]) -> Vec<Advice> {
    let window = &hotspots.window;
    if window.seconds < MIN_CONDITION_S {
        return Vec::new();
    }
    let is_pickling_named = findings.iter().any(|finding| *finding.cause == serialisation::CAUSE);
    let advice = [
        manager::find(run, window),
        thread_pools::find(run, window),
        pickles::find(run, &hotspots.busy_by_line).filter(|_| !is_pickling_named),
        tiny_collectives::find(run, window),
    ];
    advice.into_iter().flatten().collect()
}
