//! Regions, step marks and named values.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use perfmpi_format::records::{Record, ValueSummary};
use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::threads::lock;
use rustc_hash::FxHashMap;

use super::counters::Tally;
use super::ring::{EventKind, RawEvent};
use super::thread::Thread;
use crate::shared::sync_points::{Landmarks, Mark};

pub use perfmpi_format::range_names::MAX_NAME_BYTES;
pub const MAX_DEPTH: usize = 64;

const OWN_STACK: usize = 0;

/// The names of regions and values, shared by all threads.
#[derive(Default)]
pub struct Names(Mutex<(NameIds, Vec<Record>)>);

type NameIds = FxHashMap<Box<[u8]>, u16>;

impl Names {
    fn id(&self, name: &[u8], most: usize) -> Option<u16> {
        let (ids, unwritten) = &mut *lock(&self.0);
        if !ids.contains_key(name) && ids.len() < most {
            unwritten.push(Record::Name { id: ids.len() as u32, text: String::from_utf8_lossy(name).into_owned() });
            ids.insert(name.into(), ids.len() as u16);
        }
        ids.get(name).copied()
    }

    pub fn take_definitions(&self) -> Vec<Record> {
        std::mem::take(&mut lock(&self.0).1)
    }
}

/// A step runs from one mark, or from the return of `MPI_Init`, to the next mark.
pub struct Steps {
    latest: Mutex<Mark>,
    kept: Landmarks,
    /// The name whose NVTX ranges end a step, or one of the two values below.
    pub(super) marker: AtomicU32,
}

pub(super) const NO_MARKER_YET: u32 = u32::MAX;
const MARKED_BY_CALLS: u32 = u32::MAX - 1;

impl Default for Steps {
    fn default() -> Self {
        let latest = Mutex::new(Mark { communicator: 0, function: 0, sequence: 0, start: 0, end: 0 });
        Self { latest, kept: Landmarks::new(1024), marker: NO_MARKER_YET.into() }
    }
}

impl Steps {
    pub fn begin_at(&self, tick: u64) {
        lock(&self.latest).end = tick;
    }

    pub(super) fn mark(&self) {
        let mut latest = lock(&self.latest);
        *latest = Mark { sequence: latest.sequence + 1, start: latest.end, end: ticks(), ..*latest };
        self.kept.offer(*latest);
    }

    /// Steps after number `written`. The latest is always among them, which makes the count exact.
    pub fn take(&self, quota: usize, written: u64) -> Vec<Mark> {
        let mut steps = self.kept.take(quota);
        steps.push(*lock(&self.latest));
        steps.dedup();
        steps.retain(|step| step.sequence > written);
        steps
    }
}

/// What one thread has annotated since the collector last looked.
#[derive(Default)]
pub struct Annotated {
    /// Count and ticks, by name.
    pub regions: FxHashMap<u16, (u64, u64)>,
    pub values: FxHashMap<u16, ValueSummary>,
}

/// A thread's own part.
#[derive(Default)]
pub struct Annotator {
    ids: NameIds,
    /// Name and start of each open region, and the stack that it is on. Each of NVTX's domains has its own.
    open: Vec<(Option<u16>, u64, usize)>,
    too_deep: u64,
}

impl Annotator {
    pub fn abandon_regions(&mut self) {
        self.open.clear();
        self.too_deep = 0;
    }
}

impl Thread {
    fn name_id(&mut self, name: &[u8]) -> Option<u16> {
        Some(self.name_id_if_new(name)?.0)
    }

    /// With whether this thread meets the name for the first time.
    pub(super) fn name_id_if_new(&mut self, name: &[u8]) -> Option<(u16, bool)> {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        if let Some(&id) = self.own().annotator.ids.get(name) {
            return Some((id, false));
        }
        let id = self.recorder.names.id(name, self.recorder.settings.most_names);
        match id {
            Some(id) => drop(self.own().annotator.ids.insert(name.into(), id)),
            None => self.tally(Tally::DroppedAnnotations, 1),
        }
        Some((id?, true))
    }

    pub fn begin_region(&mut self, name: &[u8]) {
        let id = self.name_id(name);
        self.open_region(id, OWN_STACK);
    }

    /// Ends the innermost open region, if there is one.
    pub fn end_region(&mut self) {
        self.close_region(OWN_STACK);
    }

    /// Ends the innermost one of that name. Generators and coroutines leave theirs out of order.
    pub fn end_named_region(&mut self, name: &[u8]) {
        let id = self.own().annotator.ids.get(&name[..name.len().min(MAX_NAME_BYTES)]).copied();
        self.close_innermost(|open| (open.0, open.2) == (id, OWN_STACK));
    }

    pub(super) fn open_region(&mut self, id: Option<u16>, stack: usize) {
        if self.own().annotator.open.len() == MAX_DEPTH {
            self.own().annotator.too_deep += 1;
            return self.tally(Tally::DroppedAnnotations, 1);
        }
        self.own().annotator.open.push((id, ticks(), stack));
    }

    /// Returns its name.
    pub(super) fn close_region(&mut self, stack: usize) -> Option<u16> {
        self.close_innermost(|open| open.2 == stack)
    }

    fn close_innermost(&mut self, is_meant: impl Fn(&(Option<u16>, u64, usize)) -> bool) -> Option<u16> {
        let (end, annotator) = (ticks(), &mut self.own().annotator);
        if annotator.too_deep > 0 {
            annotator.too_deep -= 1;
            return None;
        }
        let depth = annotator.open.iter().rposition(is_meant)?;
        let (id, start, _) = annotator.open.remove(depth);
        id.inspect(|&id| self.add_region(id, (start, end), depth))
    }

    pub(super) fn add_region(&mut self, id: u16, (start, end): (u64, u64), depth: usize) {
        // In a recursion, the outermost region has all the time.
        let is_inner = depth < MAX_DEPTH && self.own().annotator.open.iter().any(|open| open.0 == Some(id));
        let mut annotated = lock(&self.state.annotated);
        let (count, time) = annotated.regions.entry(id).or_default();
        (*count, *time) = (*count + 1, *time + if is_inner { 0 } else { end.saturating_sub(start) });
        drop(annotated);
        self.emit_alone(RawEvent::new(EventKind::Region, id, start, end, depth as u64));
    }

    pub fn mark_step(&mut self) {
        self.recorder.steps.marker.store(MARKED_BY_CALLS, Relaxed);
        self.recorder.steps.mark();
    }

    pub fn note_value(&mut self, name: &[u8], value: f64) {
        let Some(id) = self.name_id(name) else { return };
        let empty = ValueSummary { name: id.into(), count: 0, sum: 0.0, min: value, max: value, last: value };
        let mut annotated = lock(&self.state.annotated);
        let summary = annotated.values.entry(id).or_insert(empty);
        let (count, sum) = (summary.count + 1, summary.sum + value);
        *summary = ValueSummary { count, sum, min: summary.min.min(value), max: summary.max.max(value), ..empty };
        drop(annotated);
        let now = ticks();
        self.emit_alone(RawEvent::new(EventKind::Value, id, now, now, value.to_bits()));
    }
}
