//! Counters, made of single events.

use anyhow::Result;
use perfmpi_dataset::{Draft, Row, Span, TableWriter};
use rustc_hash::FxHashMap;

use super::part::PART;

/// Rows that are held at once. A key that comes again afterwards gets a second row, which adds to its first.
const MAX_OPEN: usize = 100_000;

/// The run, cut evenly. What lies before or after it counts in the first or last interval.
#[derive(Clone, Copy)]
pub struct Intervals {
    span: Span,
    step_ns: i64,
    pub count: u32,
}

impl Intervals {
    /// Several to each bin of a report.
    pub fn for_counters(span: Span) -> Self {
        Self::new(span, 2000)
    }

    pub fn new(span: Span, max_count: u64) -> Self {
        let length_ns = (span.1 - span.0).max(1) as u64;
        let step_ns = length_ns.div_ceil(max_count).max(1000);
        Self { span, step_ns: step_ns as i64, count: length_ns.div_ceil(step_ns) as u32 }
    }

    pub fn holding(&self, at_ns: i64) -> u32 {
        ((at_ns - self.span.0) / self.step_ns).clamp(0, i64::from(self.count) - 1) as u32
    }

    pub fn span(&self, interval: u32) -> Span {
        let start_ns = self.span.0 + i64::from(interval) * self.step_ns;
        (start_ns, (start_ns + self.step_ns).min(self.span.1).max(start_ns))
    }

    /// Each interval that `span` touches, with the length of that part.
    pub fn split(self, span: Span) -> impl Iterator<Item = (u32, u64)> {
        let first = self.holding(span.0);
        let last = self.holding(span.1);
        (first..=last).map(move |interval| {
            let (start_ns, end_ns) = self.span(interval);
            let part =
                (if interval == first { span.0 } else { start_ns }, if interval == last { span.1 } else { end_ns });
            (interval, (part.1 - part.0) as u64)
        })
    }
}

/// The rows of one table, by interval and key.
pub struct Totals<K, R> {
    pub intervals: Intervals,
    open: FxHashMap<(u32, K), R>,
    pub table: TableWriter<R>,
}

impl<K: Copy + Ord + std::hash::Hash, R: Row> Totals<K, R> {
    pub fn new(draft: &Draft, span: Span) -> Self {
        Self { intervals: Intervals::for_counters(span), open: FxHashMap::default(), table: draft.writer(PART) }
    }

    pub fn row(&mut self, interval: u32, key: K, empty: impl FnOnce(Span) -> R) -> Result<&mut R> {
        if self.open.len() >= MAX_OPEN {
            self.write()?;
        }
        Ok(self.open.entry((interval, key)).or_insert_with(|| empty(self.intervals.span(interval))))
    }

    pub fn row_at(&mut self, at_ns: i64, key: K, empty: impl FnOnce(Span) -> R) -> Result<&mut R> {
        self.row(self.intervals.holding(at_ns), key, empty)
    }

    fn write(&mut self) -> Result<()> {
        let mut rows: Vec<_> = self.open.drain().collect();
        rows.sort_unstable_by_key(|&(key, _)| key);
        rows.into_iter().try_for_each(|(_, row)| self.table.push(row))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write()?;
        self.table.finish()
    }
}

/// Sizes in a trace can be anything, and their sums must stay numbers that a table can hold.
pub fn add(total: &mut u64, amount: u64) {
    const MAX_AMOUNT: u64 = 1 << 48;
    *total = total.saturating_add(amount.min(MAX_AMOUNT)).min(i64::MAX as u64);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_span_add_up_to_it_even_beyond_the_run() {
        let parts = |span| Intervals::new((0, 2500), 10).split(span).collect::<Vec<_>>();
        assert_eq!(parts((-300, 2700)), [(0, 1300), (1, 1000), (2, 700)]);
        assert_eq!([parts((-9, -4)), parts((1000, 1000))], [[(0, 5)], [(1, 0)]]);
    }
}
