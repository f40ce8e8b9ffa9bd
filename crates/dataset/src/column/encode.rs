//! Turns the values of one column into Parquet pages as they come. The library's own encoders took five times as long.

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::file::statistics::Statistics;
use rustc_hash::FxHashMap;

use super::integers::IntegerPage;
use super::packing::{Bounds, pack, put_run_header, put_varint, width_for};
use super::{ROWS_AT_ONCE, Value};
use crate::{ByAddress, Name};

/// The names of one column chunk.
#[derive(Default)]
pub struct Dictionary {
    names: Vec<Name>,
    by_text: FxHashMap<Name, u32>,
    by_address: FxHashMap<ByAddress, u32>,
}

impl Dictionary {
    #[inline(always)]
    pub fn place(&mut self, name: Name) -> u32 {
        self.by_address.get(&ByAddress(name)).copied().unwrap_or_else(|| self.add(name))
    }

    #[cold]
    fn add(&mut self, name: Name) -> u32 {
        let place = *self.by_text.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() as u32 - 1
        });
        self.by_address.insert(ByAddress(name), place);
        place
    }

    fn into_page(self) -> Page {
        let entry = |name: &Name| (name.0.len() as u32).to_le_bytes().into_iter().chain(name.0.bytes());
        dictionary_page(self.names.iter().flat_map(entry).collect(), self.names.len())
    }
}

pub fn dictionary_page(entries: Vec<u8>, count: usize) -> Page {
    Page::DictionaryPage { buf: entries.into(), num_values: count as u32, encoding: Encoding::PLAIN, is_sorted: false }
}

/// One column of the row group that is being written.
pub struct Encoder {
    kind: Type,
    nullable: bool,
    /// Those that are complete. Only a column of integers has more than one.
    pages: Vec<Page>,
    /// Of the whole column, like the next.
    value_bounds: Bounds,
    all_nulls: usize,
    /// Of the open page, like all that follow.
    rows: usize,
    nulls: usize,
    /// A bit for each row.
    present: Vec<u8>,
    integers: IntegerPage,
    /// The values of any other type.
    unpacked: Vec<i64>,
    names: Dictionary,
}

impl Encoder {
    pub fn new(kind: Type, nullable: bool) -> Self {
        let integers = IntegerPage::new(kind == Type::INT32);
        Self {
            kind,
            nullable,
            pages: Default::default(),
            value_bounds: Default::default(),
            all_nulls: Default::default(),
            rows: 0,
            nulls: 0,
            present: Default::default(),
            integers,
            unpacked: Default::default(),
            names: Default::default(),
        }
    }

    /// Takes [`ROWS_AT_ONCE`] rows, or the last few.
    #[inline]
    pub fn add<R, V: Value>(&mut self, rows: &[R], field: impl Fn(&R) -> &V) {
        let mut values = [0; ROWS_AT_ONCE];
        let mut count = 0;
        let mut present = [0; ROWS_AT_ONCE / 8];
        if V::NULLABLE {
            for (bits, rows) in present.iter_mut().zip(rows.chunks(8)) {
                for (bit, row) in rows.iter().enumerate() {
                    let value = field(row).store(&mut self.names);
                    values[count % ROWS_AT_ONCE] = value.unwrap_or(0);
                    count += usize::from(value.is_some());
                    *bits |= u8::from(value.is_some()) << bit;
                }
            }
        } else {
            for (value, row) in values.iter_mut().zip(rows) {
                *value = field(row).store(&mut self.names).unwrap_or(0);
            }
            count = rows.len();
        }
        self.add_values(&values[..count]);
        if V::NULLABLE {
            self.present.extend_from_slice(&present[..rows.len().div_ceil(8)]);
        }
        self.nulls += rows.len() - count;
        self.rows += rows.len();
    }

    fn add_values(&mut self, values: &[i64]) {
        if !matches!(self.kind, Type::INT32 | Type::INT64) {
            return self.unpacked.extend_from_slice(values);
        }
        self.value_bounds = self.value_bounds.join(Bounds::of(values.iter().copied()));
        while !self.integers.try_add(values) {
            self.end_page();
        }
    }

    /// The chunk's pages, not yet compressed, and its statistics. The encoder starts afresh.
    pub fn finish(&mut self) -> (Vec<Page>, Option<Statistics>) {
        self.end_page();
        let (least, most) = std::mem::take(&mut self.value_bounds).ends().unzip();
        let nulls = Some(std::mem::take(&mut self.all_nulls) as u64);
        let narrow = |value: Option<i64>| value.map(|value| value as i32);
        let statistics = match self.kind {
            Type::INT32 => Some(Statistics::int32(narrow(least), narrow(most), None, nulls, false)),
            Type::INT64 => Some(Statistics::int64(least, most, None, nulls, false)),
            _ => None,
        };
        (std::mem::take(&mut self.pages), statistics)
    }

    fn end_page(&mut self) {
        let mut buf = self.levels();
        let encoding = match self.kind {
            Type::INT32 | Type::INT64 => self.integers.finish(&mut buf),
            Type::BYTE_ARRAY => {
                let names = std::mem::take(&mut self.names);
                let width = width_for(names.names.len().max(2) as i64 - 1);
                buf.push(width as u8);
                put_run_header(&mut buf, self.unpacked.len());
                self.unpacked.resize(self.unpacked.len().next_multiple_of(8), 0);
                pack(&mut buf, &self.unpacked, width);
                self.pages.push(names.into_page());
                Encoding::RLE_DICTIONARY
            }
            kind => {
                pack(&mut buf, &self.unpacked, if kind == Type::BOOLEAN { 1 } else { 64 });
                Encoding::PLAIN
            }
        };
        self.pages.push(Page::DataPage {
            buf: buf.into(),
            num_values: self.rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        });
        self.unpacked.clear();
        self.present.clear();
        self.all_nulls += self.nulls;
        self.rows = 0;
        self.nulls = 0;
    }

    /// Which rows have a value, after the length of that.
    fn levels(&self) -> Vec<u8> {
        let mut runs = Vec::new();
        if !self.nullable {
            return runs;
        } else if self.nulls == 0 || self.nulls == self.rows {
            put_varint(&mut runs, (self.rows as u64) << 1);
            runs.push((self.nulls == 0).into());
        } else {
            put_run_header(&mut runs, self.rows);
            runs.extend_from_slice(&self.present);
        }
        [&(runs.len() as u32).to_le_bytes(), &runs[..]].concat()
    }
}
