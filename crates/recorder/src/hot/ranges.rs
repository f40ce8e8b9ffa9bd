//! NVTX's ranges, as regions and steps.

use std::sync::atomic::Ordering::Relaxed;

use super::annotations::{MAX_DEPTH, MAX_NAME_BYTES, NO_MARKER_YET};
use super::thread::Thread;
use crate::clock::ticks;
use crate::settings::StepRange;

/// A range by one of these names is a step, whatever its case, and with or without a number after it.
const STEPS: [&str; 7] = ["step", "iteration", "iter", "trainstep", "trainingstep", "timestep", "profilerstep"];

/// These lose their numbers too, which would use up the names.
const NUMBERED: [&str; 2] = ["epoch", "batch"];

/// PyTorch appends these to an operator's name.
const PARTICULARS: [&[u8]; 3] = [b", seq = ", b", op_id = ", b", sizes = "];

/// The id of a range that may end on any thread holds its name, and this many bits of its start.
const START_BITS: u32 = 53;

/// Its name, which is empty for the default one. Its address tells it from the others.
pub type Domain = &'static [u8];

fn is_spelled(name: &[u8], word: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|it| !b" _-".contains(it)).map(u8::to_ascii_lowercase)
    }
    letters(name).eq(letters(word.as_bytes()))
}

fn is_step(name: &[u8], step: &StepRange) -> bool {
    match step {
        StepRange::Auto => STEPS.iter().any(|word| is_spelled(name, word)),
        StepRange::Off => false,
        StepRange::Named(word) => is_spelled(name, word),
    }
}

fn without_particulars(name: &[u8]) -> &[u8] {
    let is_particular = |&at: &usize| name[at] == b',' && PARTICULARS.iter().any(|it| name[at..].starts_with(it));
    &name[..(0..name.len().min(MAX_NAME_BYTES)).find(is_particular).unwrap_or(name.len().min(MAX_NAME_BYTES))]
}

fn without_number<'a>(name: &'a [u8], step: &StepRange) -> &'a [u8] {
    let stem =
        &name[..name.iter().rposition(|it| !it.is_ascii_digit() && !b" _-#:=/".contains(it)).map_or(0, |at| at + 1)];
    let counts = || is_step(stem, step) || STEPS.iter().chain(&NUMBERED).any(|word| is_spelled(stem, word));
    if name.last().is_some_and(u8::is_ascii_digit) && counts() { stem } else { name }
}

/// Without what differs each time that the same range comes.
pub fn shortest_name(name: &[u8]) -> &[u8] {
    let step = crate::recorder().map_or(&StepRange::Auto, |recorder| &recorder.settings.step);
    without_number(without_particulars(name), step)
}

impl Thread {
    fn range_id(&mut self, domain: Domain, name: &[u8]) -> Option<u16> {
        let (name, mut joined) = (shortest_name(name), [0; 2 * MAX_NAME_BYTES + 2]);
        let parts = [domain, if domain.is_empty() { b"" } else { b": " }, name];
        let length = joined.iter_mut().zip(parts.into_iter().flatten()).map(|(to, from)| *to = *from).count();
        let (id, is_new) = self.name_id_if_new(&joined[..length])?;
        let (steps, step) = (&self.recorder.steps, &self.recorder.settings.step);
        // The first is the outermost, and so not an optimiser's step inside it.
        if is_new && (is_step(name, step) || is_step(&joined[..length], step)) {
            let _ = steps.marker.compare_exchange(NO_MARKER_YET, id.into(), Relaxed, Relaxed);
        }
        Some(id)
    }

    fn end_step(&self, id: u16) {
        if self.recorder.steps.marker.load(Relaxed) == u32::from(id) {
            self.recorder.steps.mark();
        }
    }

    pub fn push_range(&mut self, domain: Domain, name: &[u8]) {
        let id = self.range_id(domain, name);
        self.open_region(id, stack_of(domain));
    }

    pub fn pop_range(&mut self, domain: Domain) {
        self.close_region(stack_of(domain)).inspect(|&id| self.end_step(id));
    }

    /// A range of no length.
    pub fn mark_range(&mut self, domain: Domain, name: &[u8]) {
        self.push_range(domain, name);
        self.pop_range(domain);
    }

    /// Returns what ends it, or 0.
    pub fn start_range(&mut self, domain: Domain, name: &[u8]) -> u64 {
        self.range_id(domain, name).map_or(0, |id| ((u64::from(id) + 1) << START_BITS) | (ticks() % (1 << START_BITS)))
    }

    /// Such ranges need not nest, so they lie below all that do.
    pub fn end_range(&mut self, range: u64) {
        let Some(id) = ((range >> START_BITS) as u16).checked_sub(1) else { return };
        let end = ticks();
        self.add_region(id, (end.saturating_sub(end.wrapping_sub(range) % (1 << START_BITS)), end), MAX_DEPTH);
        self.end_step(id);
    }
}

fn stack_of(domain: Domain) -> usize {
    if domain.is_empty() { 1 } else { domain.as_ptr() as usize }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_only_what_differs_each_time() {
        for (given, kept) in [
            ("aten::addmm, seq = 12, op_id = 345", "aten::addmm"),
            ("ProfilerStep#41", "ProfilerStep"),
            ("Train step 7/100", "Train step"),
            ("epoch_3", "epoch"),
            ("layer 3", "layer 3"),
            ("a, b", "a, b"),
            ("12", "12"),
        ] {
            assert_eq!(shortest_name(given.as_bytes()), kept.as_bytes(), "{given}");
        }
    }
}
