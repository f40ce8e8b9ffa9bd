//! NVTX's ranges, as regions and steps.

use std::sync::atomic::Ordering::Relaxed;

use perfmpi_format::range_names::{StepRange, is_step, without_number, without_particulars};
use perfmpi_runtime::clock::ticks;

use super::annotations::{MAX_DEPTH, MAX_NAME_BYTES, NO_MARKER_YET};
use super::thread::Thread;

/// The id of a range that may end on any thread holds its name, and this many bits of its start.
const START_BITS: u32 = 53;

/// Its name, which is empty for the default one. Its address tells it from the others.
pub type Domain = &'static [u8];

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
        let id = self.range_id(domain, name).filter(|&id| (u64::from(id) + 1) >> (u64::BITS - START_BITS) == 0);
        id.map_or(0, |id| ((u64::from(id) + 1) << START_BITS) | (ticks() % (1 << START_BITS)))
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
