//! Reads one column of a row group, a few rows at a time.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArrayType, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{self, ColumnDescriptor};
use perfmpi_format::secrets;

use super::encode::dictionary_page;
use super::{Encoder, ROWS_AT_ONCE, Stored, Value};
use crate::Name;

pub struct Decoder<V: Value> {
    name: &'static str,
    reader: Option<ColumnReaderImpl<V::Physical>>,
    names: Vec<Name>,
    stored: Vec<Stored<V>>,
    present: Vec<i16>,
}

impl<V: Value> Decoder<V> {
    /// A nullable column that the file lacks, because it is older than the column, reads as null.
    pub fn open(group: &dyn RowGroupReader, name: &'static str) -> Result<Self> {
        let mut decoder = Self { name, reader: None, names: Vec::new(), stored: Vec::new(), present: Vec::new() };
        let columns = group.metadata().columns();
        if let Some(index) = columns.iter().position(|column| column.column_descr().name() == name) {
            let is_text = columns[index].column_type() == Type::BYTE_ARRAY;
            let reader = &mut decoder.reader;
            if is_text && V::TYPE == Name::TYPE {
                let (names, places) = names_and_places(group, index)?;
                decoder.names = names;
                *reader = V::Physical::get_column_reader(places);
                mask_secrets(name, &mut decoder.names);
            } else if V::TYPE != Name::TYPE {
                *reader = V::Physical::get_column_reader(group.get_column_reader(index)?);
            }
            ensure!(reader.is_some(), "column {name} is not of type {}", V::TYPE);
        }
        Ok(decoder)
    }

    #[inline]
    pub fn fill<R>(&mut self, rows: &mut [R], field: impl Fn(&mut R) -> &mut V) -> Result<()> {
        self.stored.clear();
        self.present.clear();
        if let Some(reader) = &mut self.reader {
            reader.read_records(rows.len(), Some(&mut self.present), None, &mut self.stored)?;
        }
        let names = &self.names[..];
        let mut stored = self.stored.iter();
        let load = |row: &mut R, stored| V::load(stored, names).map(|value| *field(row) = value);
        let filled = if stored.len() == rows.len() {
            rows.iter_mut().zip(stored).try_for_each(|(row, stored)| load(row, Some(stored)))
        } else {
            let next = |(at, row)| load(row, if self.present.get(at) == Some(&0) { None } else { stored.next() });
            rows.iter_mut().enumerate().try_for_each(next)
        };
        filled.with_context(|| format!("column {} is missing", self.name))
    }
}

/// Datasets of earlier versions have commands and cells unmasked.
fn mask_secrets(column: &str, texts: &mut [Name]) {
    let mask = match column {
        "command" => secrets::mask_command,
        "code" => secrets::mask_code,
        _ => return,
    };
    for text in texts.iter_mut() {
        *text = Name::new(&mask(text.0));
    }
}

/// The distinct names of a column chunk, and a reader of each row's place among them. Making a string for every row
/// would take longer than all the other columns do.
fn names_and_places(group: &dyn RowGroupReader, index: usize) -> Result<(Vec<Name>, ColumnReader)> {
    let column = group.metadata().column(index).column_descr();
    let mut pages = group.get_column_page_reader(index)?.collect::<Result<Vec<Page>, _>>()?;
    let is_indexed = |page: &Page| matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
    if !matches!(&pages[..], [first, rest @ ..] if first.is_dictionary_page() && rest.iter().all(is_indexed)) {
        pages = with_a_dictionary(group, index, column.max_def_level() > 0)?;
    }
    let mut entries = &pages[0].buffer()[..];
    let mut names = Vec::new();
    while let Some((length, rest)) = entries.split_first_chunk() {
        let text;
        (text, entries) =
            rest.split_at_checked(u32::from_le_bytes(*length) as usize).context("a dictionary is cut short")?;
        names.push(Name::new(&String::from_utf8_lossy(text)));
    }
    pages[0] = dictionary_page((0..names.len() as u32).flat_map(u32::to_le_bytes).collect(), names.len());
    let integer = Arc::new(types::Type::primitive_type_builder(column.name(), Type::INT32).build()?);
    let places = Arc::new(ColumnDescriptor::new(integer, column.max_def_level(), 0, column.path().clone()));
    Ok((names, ColumnReader::Int32ColumnReader(ColumnReaderImpl::new(places, Box::new(Pages(pages.into_iter()))))))
}

/// Other writers give up on a dictionary that grows large.
fn with_a_dictionary(group: &dyn RowGroupReader, index: usize, nullable: bool) -> Result<Vec<Page>> {
    let mut reader = ByteArrayType::get_column_reader(group.get_column_reader(index)?).context("no text")?;
    let mut texts = Vec::new();
    let mut present = Vec::new();
    let mut encoder = Encoder::new(Type::BYTE_ARRAY, nullable);
    let (rows, ..) =
        reader.read_records(group.metadata().num_rows().try_into()?, Some(&mut present), None, &mut texts)?;
    let mut texts = texts.iter().map(|text| Name::new(&String::from_utf8_lossy(text.data())));
    let names: Vec<_> = (0..rows).map(|row| if present.get(row) == Some(&0) { None } else { texts.next() }).collect();
    for names in names.chunks(ROWS_AT_ONCE) {
        encoder.add(names, |name| name);
    }
    Ok(encoder.finish().0)
}

struct Pages(std::vec::IntoIter<Page>);

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.0.next())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.0.as_slice().first().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.0.next();
        Ok(())
    }
}
