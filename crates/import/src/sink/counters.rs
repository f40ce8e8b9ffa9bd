//! The counters of calls, pairs and sizes.

use anyhow::Result;
use perfmpi_dataset::tables::{Call, Counter, Pair, Size};
use perfmpi_dataset::{Draft, Name, Span};
use perfmpi_format::records::{class_floor, log_class};

use super::totals::{Totals, add};

pub struct CallCounters {
    pub functions: Totals<(u32, Name), Counter>,
    pub pairs: Totals<(u32, u32), Pair>,
    pub sizes: Totals<(u32, Name, u8), Size>,
    /// Whether the trace has counters of its own, which the importer writes to the tables.
    pub are_given: bool,
}

fn lower(shortest_ns: &mut Option<u64>, length_ns: u64) {
    *shortest_ns = Some(shortest_ns.map_or(length_ns, |before| before.min(length_ns)));
}

impl CallCounters {
    pub fn new(draft: &Draft, span: Span) -> Self {
        let functions = Totals::new(draft, span);
        let pairs = Totals::new(draft, span);
        let sizes = Totals::new(draft, span);
        Self { functions, pairs, sizes, are_given: false }
    }

    fn size(&mut self, call: &Call, bytes: u64) -> Result<&mut Size> {
        let &Call { process, function, .. } = call;
        let class = log_class(bytes);
        let min_bytes = class_floor(class);
        let empty = |(start_ns, end_ns)| Size { process, start_ns, end_ns, function, min_bytes, ..Size::default() };
        self.sizes.row_at(call.end_ns, (process, function, class), empty)
    }

    /// `bytes` is its size in the sense of [`Size`], and `None` for polls that found nothing.
    pub fn call(&mut self, call: &Call, bytes: Option<u64>) -> Result<()> {
        if self.are_given {
            return Ok(());
        }
        let &Call { process, function, .. } = call;
        let key = (call.process, call.function);
        let empty = |(start_ns, end_ns)| Counter { process, start_ns, end_ns, function, ..Counter::default() };
        for (interval, part_ns) in self.functions.intervals.split((call.end_ns - call.time_ns as i64, call.end_ns)) {
            add(&mut self.functions.row(interval, key, empty)?.time_ns, part_ns);
        }
        let counter = self.functions.row_at(call.end_ns, key, empty)?;
        add(&mut counter.calls, call.count);
        add(&mut counter.bytes_sent, call.bytes_sent);
        add(&mut counter.bytes_received, call.bytes_received.unwrap_or(0));
        let Some(bytes) = bytes else {
            add(&mut counter.empty_polls, call.count);
            return Ok(());
        };
        lower(&mut counter.shortest_ns, call.time_ns);
        let size = self.size(call, bytes)?;
        size.calls += 1;
        lower(&mut size.shortest_ns, call.time_ns);
        Ok(())
    }

    /// `call` is the one that began the message, if that is known.
    pub fn sent(&mut self, (src, dst): (u32, u32), at_ns: i64, bytes: u64, call: Option<&Call>) -> Result<()> {
        if let Some(pair) = self.pair(src, dst, at_ns)? {
            pair.messages_sent += 1;
            add(&mut pair.bytes_sent, bytes);
            if let Some(call) = call {
                self.size(call, bytes)?.messages += 1;
            }
        }
        Ok(())
    }

    pub fn received(&mut self, (src, dst): (u32, u32), at_ns: i64, bytes: u64, blocked_ns: u64) -> Result<()> {
        if let Some(pair) = self.pair(dst, src, at_ns)? {
            pair.messages_received += 1;
            add(&mut pair.bytes_received, bytes);
            add(&mut pair.blocked_ns, blocked_ns);
        }
        Ok(())
    }

    fn pair(&mut self, process: u32, peer: u32, at_ns: i64) -> Result<Option<&mut Pair>> {
        let empty = |(start_ns, end_ns)| Pair { process, peer, start_ns, end_ns, ..Pair::default() };
        (!self.are_given).then(|| self.pairs.row_at(at_ns, (process, peer), empty)).transpose()
    }

    pub fn finish(self) -> Result<()> {
        self.functions.finish()?;
        self.pairs.finish()?;
        self.sizes.finish()
    }
}
