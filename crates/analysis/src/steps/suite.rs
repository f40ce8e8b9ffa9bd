//! Recognises a program that does one thing after another, as a suite of benchmarks does. What repeats in one part is no step.

use std::collections::BTreeSet;

use perfmpi_dataset::Name;

use crate::history::History;
use crate::ids::Bins;

/// The run is judged in so many parts, each of which has room for a few steps.
const PARTS: usize = 24;
const MIN_STEPS_IN_PART: f64 = 3.0;

/// The marker has no part in a stretch where its share of the calls is this much of its usual one.
const ABSENT: f64 = 0.05;
/// Steps run through more of a job than this leaves.
const MIN_SHARE_WITHOUT: f64 = 0.33;

/// Training and evaluation alternate between two kinds of part. A suite has at least so many.
const MIN_KINDS: usize = 4;

/// `marker` would count so many `steps`, in the `active` bins.
pub fn is_one(history: &History, marker: Name, steps: f64, active: Bins) -> bool {
    let calls = |function: &Name, bins: Bins| history.functions[function].calls[bins.indices()].iter().sum::<f64>();
    let all_calls = |bins: Bins| history.functions.keys().map(|function| calls(function, bins)).sum::<f64>();
    let share = |bins: Bins| calls(&marker, bins) / all_calls(bins);
    let most_called = |bins: Bins| history.functions.keys().max_by(|a, b| calls(a, bins).total_cmp(&calls(b, bins)));

    let count = PARTS.min((steps / MIN_STEPS_IN_PART) as usize).min(active.len());
    let edge = |part: usize| active.start + part * active.len() / count;
    let parts = (0..count).map(|part| Bins::new(edge(part), edge(part + 1)));
    let parts: Vec<Bins> = parts.filter(|&part| all_calls(part) > 0.0).collect();
    let without_marker = parts.iter().filter(|&&part| share(part) < ABSENT * share(active)).count();
    let kinds: BTreeSet<&Name> = parts.iter().filter_map(|&part| most_called(part)).collect();
    without_marker as f64 >= MIN_SHARE_WITHOUT * parts.len() as f64 && kinds.len() >= MIN_KINDS
}
