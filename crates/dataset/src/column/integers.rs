//! The values of a page of integers: packed deltas where those are narrow enough, and otherwise plain.

use parquet::basic::Encoding;

use super::packing::{Bounds, Deltas};

#[derive(Default)]
pub struct IntegerPage {
    /// Whether the column has 32 bits.
    narrow: bool,
    is_plain: bool,
    count: usize,
    last: Option<i64>,
    delta_bounds: Bounds,
    unpacked: Vec<i64>,
    deltas: Deltas,
}

impl IntegerPage {
    pub fn new(narrow: bool) -> Self {
        Self { narrow, ..Self::default() }
    }

    /// Returns false, and adds nothing, if the values need a page of their own. An empty page takes any.
    /// A jump in a column thus costs a few plain values, and not the packing of all the others.
    pub fn try_add(&mut self, values: &[i64]) -> bool {
        let Some(&first) = values.first() else { return true };
        let own = Bounds::of_deltas(values, self.narrow);
        let joined =
            Bounds::of_deltas(&[self.last.unwrap_or(first), first], self.narrow).join(own).join(self.delta_bounds);
        match self.last {
            None => (self.is_plain, self.delta_bounds) = (!own.can_be_packed(), own),
            Some(_) if self.is_plain && !own.can_be_packed() => {}
            Some(_) if !self.is_plain && joined.can_be_packed() => self.delta_bounds = joined,
            Some(_) => return false,
        }
        self.last = values.last().copied();
        self.count += values.len();
        self.unpacked.extend_from_slice(values);
        if !self.is_plain {
            self.deltas.take_from(&mut self.unpacked, self.narrow, false);
        }
        true
    }

    /// Appends the values to `out`, and starts afresh.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> Encoding {
        let mut page = std::mem::replace(self, Self::new(self.narrow));
        if page.is_plain || page.count == 0 {
            let size = if page.narrow { size_of::<i32>() } else { size_of::<i64>() };
            for value in &page.unpacked {
                out.extend_from_slice(&value.to_le_bytes()[..size]);
            }
            return Encoding::PLAIN;
        }
        page.deltas.take_from(&mut page.unpacked, page.narrow, true);
        page.deltas.finish(out);
        Encoding::DELTA_BINARY_PACKED
    }
}
