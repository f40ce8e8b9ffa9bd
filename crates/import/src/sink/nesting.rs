//! Finds how deep each range lies, for traces that give only its start and end.

use anyhow::Result;
use perfmpi_dataset::tables::{LOOSE_DEPTH, MAX_NESTED_DEPTH, Region};
use rustc_hash::FxHashMap;

use super::annotations::AnnotationSink;

#[derive(Default)]
pub struct Nesting {
    /// The process and the thread of the last range.
    thread: Option<(u32, u32)>,
    /// The ends of the ranges that are open on it.
    open: Vec<i64>,
    /// The end of the outermost that is counted under each name.
    outermost: FxHashMap<u32, i64>,
}

impl Nesting {
    /// Writes `region` with its depth. Ranges come thread by thread, in order of their starts, and the longer first.
    /// One that is not `is_pushed` need not nest.
    pub fn add(&mut self, region: Region, is_pushed: bool, sink: &mut AnnotationSink) -> Result<()> {
        let Region { process, thread, start_ns, end_ns, name, .. } = region;
        if self.thread.replace((process, thread)) != Some((process, thread)) {
            self.open.clear();
            self.outermost.clear();
        }
        self.open.truncate(self.open.partition_point(|&outer_ns| outer_ns > start_ns));
        let nests = is_pushed && self.open.last().is_none_or(|&outer_ns| end_ns <= outer_ns);
        let depth = if nests { self.open.len() as u32 } else { LOOSE_DEPTH };
        if depth < MAX_NESTED_DEPTH {
            self.open.push(end_ns);
        }
        let outer_ns = self.outermost.entry(sink.stem(name)).or_insert(i64::MIN);
        let recurses = is_pushed && end_ns <= *outer_ns;
        if is_pushed && !recurses {
            *outer_ns = end_ns;
        }
        sink.region(Region { depth, ..region }, recurses)
    }
}
