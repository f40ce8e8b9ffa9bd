//! The processor's own speed, from a fixed piece of work that each sampled call times.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::states::{State, States};

use crate::contrast::Contrast;
use crate::run::{COMPARABLE, is_among};

/// One probe may be interrupted, so fewer than this say nothing.
const MIN_PROBES: f64 = 3.0;

/// A probe takes half as long again while the core's other hyperthread is busy, so a few seconds of them scatter by this much.
const MIN_SLOWNESS: f64 = 1.1;

/// It is asked about each rank of a large job, so only some of the others are looked at.
const MAX_WITNESSES: usize = 8;

/// How many times as long as is typical the probe takes.
pub fn slowness(contrast: &Contrast) -> f64 {
    let log_now = contrast.now(Usage::LogOfProbes) / contrast.now(Usage::Probes);
    let log_typical = contrast.typical(Usage::LogOfProbes) / contrast.typical(Usage::Probes);
    (log_now - log_typical).exp()
}

/// Other work suffers more or less than the probe does, so a probe that has slowed about as much accounts for it all.
pub fn explains(contrast: &Contrast, gain_s: f64) -> bool {
    let probes = contrast.now(Usage::Probes) * contrast.now.steps * contrast.ranks.len() as f64;
    let is_slower = probes >= MIN_PROBES && slowness(contrast) >= MIN_SLOWNESS;
    is_slower && expected_gain_s(contrast) >= COMPARABLE * gain_s && !is_harmless_elsewhere(contrast)
}

fn work_s(states: States) -> f64 {
    states.with_crowding_as_work()[State::Working]
}

fn expected_gain_s(contrast: &Contrast) -> f64 {
    work_s(contrast.states_now()) * (1.0 - 1.0 / slowness(contrast))
}

/// Whether the processors of other ranks have slowed alike, and their work has not. The program then does not depend on it.
fn is_harmless_elsewhere(contrast: &Contrast) -> bool {
    let others = contrast.run.ranks().filter(|&rank| !is_among(rank, &contrast.ranks)).take(MAX_WITNESSES);
    let others = contrast.of(others.collect());
    let gain_s = work_s(others.states_now()) - work_s(others.typical_states());
    let is_alike = slowness(&others).ln() >= COMPARABLE * slowness(contrast).ln();
    contrast.past().is_some() && is_alike && gain_s < COMPARABLE * expected_gain_s(&others)
}
