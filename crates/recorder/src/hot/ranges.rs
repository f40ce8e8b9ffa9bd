//! NVTX's ranges, as regions and steps.

use perfmpi_format::range_names::{MAX_NAME_BYTES, StepRange, is_step, without_number, without_particulars};
use perfmpi_runtime::clock::ticks;

use super::regions::MAX_DEPTH;
use super::thread::Thread;

/// The id of a range that may end on any thread holds its name, and this many bits of its start.
const START_BITS: u32 = 53;

/// Its name, which is empty for the default one. Its address tells it from the others.
pub type Domain = &'static [u8];

/// Without what differs each time that the same range comes.
pub fn shortest_name(name: &[u8]) -> &[u8] {
    let step = crate::shared::recorder().map_or(&StepRange::Auto, |recorder| &recorder.settings.step);
    without_number(without_particulars(name), step)
}

impl Thread {
    fn range_id(&mut self, domain: Domain, name: &[u8]) -> Option<u16> {
        let name = shortest_name(name);
        let mut buffer = [0; 2 * MAX_NAME_BYTES + 2];
        let qualified = qualify(domain, name, &mut buffer);
        let (id, is_new) = self.name_id_and_newness(qualified)?;
        let step = &self.recorder.settings.step;
        // The first is the outermost, and so not an optimiser's step inside it.
        if is_new && (is_step(name, step) || is_step(qualified, step)) {
            self.recorder.steps.propose_range(id);
        }
        Some(id)
    }

    pub fn push_range(&mut self, domain: Domain, name: &[u8]) {
        let id = self.range_id(domain, name);
        self.open_region(id, stack_of(domain));
    }

    pub fn pop_range(&mut self, domain: Domain) {
        if let Some(id) = self.close_region(stack_of(domain)) {
            self.recorder.steps.on_range_end(id);
        }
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
        let length = end.wrapping_sub(range) % (1 << START_BITS);
        self.add_region(id, end.saturating_sub(length), end, MAX_DEPTH);
        self.recorder.steps.on_range_end(id);
    }
}

/// `domain: name`, as far as it fits the buffer.
fn qualify<'a>(domain: Domain, name: &[u8], buffer: &'a mut [u8]) -> &'a [u8] {
    let separator: &[u8] = if domain.is_empty() { b"" } else { b": " };
    let mut length = 0;
    for part in [domain, separator, name] {
        let copied = part.len().min(buffer.len() - length);
        buffer[length..length + copied].copy_from_slice(&part[..copied]);
        length += copied;
    }
    &buffer[..length]
}

fn stack_of(domain: Domain) -> usize {
    if domain.is_empty() { 1 } else { domain.as_ptr() as usize }
}
