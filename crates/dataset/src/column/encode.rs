//! Turns the values of one column into Parquet pages as they come. The library's own encoders took five times as long.

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::file::statistics::Statistics;
use rustc_hash::FxHashMap;

use super::packing::{Deltas, pack, put_run_header, put_varint, width_for};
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
    rows: usize,
    nulls: usize,
    /// A bit for each row.
    present: Vec<u8>,
    unpacked: Vec<i64>,
    deltas: Deltas,
    names: Dictionary,
}

impl Encoder {
    pub fn new(kind: Type, nullable: bool) -> Self {
        let (rows, nulls, present, unpacked, deltas, names) = Default::default();
        Self { kind, nullable, rows, nulls, present, unpacked, deltas, names }
    }

    /// Takes [`ROWS_AT_ONCE`] rows, or the last few.
    #[inline]
    pub fn add<R, V: Value>(&mut self, rows: &[R], field: impl Fn(&R) -> &V) {
        let names = &mut self.names;
        if V::NULLABLE {
            let (mut values, mut count) = ([0; ROWS_AT_ONCE], 0);
            self.present.extend(rows.chunks(8).map(|rows| {
                rows.iter().enumerate().fold(0, |bits, (bit, row)| {
                    let value = field(row).store(names);
                    values[count % ROWS_AT_ONCE] = value.unwrap_or(0);
                    count += usize::from(value.is_some());
                    bits | u8::from(value.is_some()) << bit
                })
            }));
            self.unpacked.extend_from_slice(&values[..count]);
            self.nulls += rows.len() - count;
        } else {
            self.unpacked.extend(rows.iter().map(|row| field(row).store(names).unwrap_or(0)));
        }
        self.rows += rows.len();
        self.pack_integers(false);
    }

    fn pack_integers(&mut self, is_end: bool) {
        if matches!(self.kind, Type::INT32 | Type::INT64) {
            self.deltas.take_from(&mut self.unpacked, self.kind == Type::INT32, is_end);
        }
    }

    /// The chunk's pages, not yet compressed, and its statistics. The encoder starts afresh.
    pub fn finish(&mut self) -> (Vec<Page>, Option<Statistics>) {
        self.pack_integers(true);
        let (mut pages, mut buf) = (Vec::new(), self.levels());
        let ((least, most), nulls) = (self.deltas.range.unzip(), Some(self.nulls as u64));
        let narrow = |value: Option<i64>| value.map(|value| value as i32);
        let (encoding, statistics) = match self.kind {
            Type::INT32 | Type::INT64 => {
                self.deltas.finish(&mut buf);
                let statistics = match self.kind {
                    Type::INT32 => Statistics::int32(narrow(least), narrow(most), None, nulls, false),
                    _ => Statistics::int64(least, most, None, nulls, false),
                };
                (Encoding::DELTA_BINARY_PACKED, Some(statistics))
            }
            Type::BYTE_ARRAY => {
                let names = std::mem::take(&mut self.names);
                let width = width_for(names.names.len().max(2) as i64 - 1);
                buf.push(width as u8);
                put_run_header(&mut buf, self.unpacked.len());
                self.unpacked.resize(self.unpacked.len().next_multiple_of(8), 0);
                pack(&mut buf, &self.unpacked, width);
                pages.push(names.into_page());
                (Encoding::RLE_DICTIONARY, None)
            }
            kind => {
                pack(&mut buf, &self.unpacked, if kind == Type::BOOLEAN { 1 } else { 64 });
                (Encoding::PLAIN, None)
            }
        };
        let (buf, num_values, def_level_encoding, rep_level_encoding) =
            (buf.into(), self.rows as u32, Encoding::RLE, Encoding::RLE);
        pages.push(Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding,
            rep_level_encoding,
            statistics: None,
        });
        self.unpacked.clear();
        self.present.clear();
        (self.rows, self.nulls) = (0, 0);
        (pages, statistics)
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
