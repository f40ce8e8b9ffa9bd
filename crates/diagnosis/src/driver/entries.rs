//! Offers the seconds of one state to its rules.

use perfmpi_analysis::states::State;

use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::rule::{Gain, Rule};
use crate::rules;

/// A cause is named if it accounts for this share of what is to be explained. Sampled states are no more exact than that.
pub const MATERIAL: f64 = 0.2;

/// A line of an account.
pub struct Entry {
    pub claim: Claim,
    /// In each step, on the mean one of its ranks.
    pub seconds: f64,
    /// What that comes to if those ranks are never late at the same time.
    pub in_turns_s: f64,
}

impl Entry {
    pub fn new(claim: Claim, seconds: f64) -> Self {
        Self { claim, seconds, in_turns_s: seconds }
    }
}

/// No entry has less than `least_s`, counting all its ranks.
pub fn ask(contrast: &Contrast, state: State, seconds: f64, least_s: f64) -> Vec<Entry> {
    // All ranks spend the same seconds in a transfer.
    let turns = if state == State::Transferring { 1.0 } else { contrast.ranks.len() as f64 };
    let matters = |seconds: f64| seconds * turns >= least_s;
    let mut left_s = seconds;
    let mut entries = Vec::new();
    for rule in rules::all() {
        let Rule::Gain(states, find) = rule else { continue };
        if !states.contains(&state) || !matters(left_s) {
            continue;
        }
        let Some(claim) = find(&Gain { contrast, state, seconds: left_s }) else { continue };
        let explained_s = claim.explains_s.map_or(left_s, |explains_s| explains_s.min(left_s));
        if matters(explained_s) && explained_s >= MATERIAL * seconds {
            let taken_s = if left_s - explained_s < MATERIAL * seconds { left_s } else { explained_s };
            entries.push(Entry { claim, seconds: taken_s, in_turns_s: taken_s * turns });
            left_s -= taken_s;
        }
    }
    entries
}
