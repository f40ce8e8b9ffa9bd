//! The few plain types that columns have.

use anyhow::{Context, Result};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::file::reader::RowGroupReader;
use parquet::file::writer::SerializedRowGroupWriter;
use rustc_hash::FxHashMap;

use crate::Name;

pub type Stored<V> = <<V as Value>::Physical as DataType>::T;

/// Names already seen in a column chunk, by the address of their dictionary entry.
pub type Seen = FxHashMap<(*const u8, usize), Name>;

pub trait Value: Sized {
    type Physical: DataType;
    const TYPE: &'static str;
    const NULLABLE: bool = false;

    fn store(&self) -> Option<Stored<Self>>;
    fn load(stored: Option<&Stored<Self>>, seen: &mut Seen) -> Option<Self>;
}

// Parquet's unsigned types are not read everywhere, and no count comes near the sign bit.
macro_rules! numbers {
    ($($rust:ty: $physical:ty, $name:literal;)*) => {$(
        impl Value for $rust {
            type Physical = $physical;
            const TYPE: &'static str = $name;

            fn store(&self) -> Option<Stored<Self>> {
                Some(*self as _)
            }

            fn load(stored: Option<&Stored<Self>>, _: &mut Seen) -> Option<Self> {
                stored.map(|&stored| stored as _)
            }
        }
    )*};
}

numbers! {
    bool: BoolType, "boolean";
    i32: Int32Type, "int32";
    u32: Int32Type, "int32";
    i64: Int64Type, "int64";
    u64: Int64Type, "int64";
    f64: DoubleType, "double";
}

impl Value for Name {
    type Physical = ByteArrayType;
    const TYPE: &'static str = "string";

    fn store(&self) -> Option<ByteArray> {
        Some(bytes::Bytes::from_static(self.0.as_bytes()).into())
    }

    fn load(stored: Option<&ByteArray>, seen: &mut Seen) -> Option<Self> {
        let bytes = stored?.data();
        Some(*seen.entry((bytes.as_ptr(), bytes.len())).or_insert_with(|| Name::new(&String::from_utf8_lossy(bytes))))
    }
}

impl<V: Value> Value for Option<V> {
    type Physical = V::Physical;
    const TYPE: &'static str = V::TYPE;
    const NULLABLE: bool = true;

    fn store(&self) -> Option<Stored<Self>> {
        self.as_ref()?.store()
    }

    fn load(stored: Option<&Stored<Self>>, seen: &mut Seen) -> Option<Self> {
        Some(V::load(stored, seen))
    }
}

pub type GroupWriter<'a> = SerializedRowGroupWriter<'a, std::fs::File>;

pub fn write<'a, V: Value + 'a>(group: &mut GroupWriter, values: impl ExactSizeIterator<Item = &'a V>) -> Result<()> {
    let (mut stored, mut present) = (Vec::with_capacity(values.len()), Vec::new());
    for value in values.map(V::store) {
        if V::NULLABLE {
            present.push(value.is_some().into());
        }
        stored.extend(value);
    }
    let mut column = group.next_column()?.context("more columns than the schema has")?;
    column.typed::<V::Physical>().write_batch(&stored, V::NULLABLE.then_some(&present), None)?;
    Ok(column.close()?)
}

/// A nullable column that the file lacks, because it is older than the column, reads as null.
pub fn read<'a, V: Value + 'a>(
    group: &dyn RowGroupReader,
    name: &str,
    values: impl ExactSizeIterator<Item = &'a mut V>,
) -> Result<()> {
    let (mut stored, mut present, mut seen) = (Vec::new(), Vec::new(), Seen::default());
    if let Some(index) = group.metadata().columns().iter().position(|column| column.column_descr().name() == name) {
        let column = V::Physical::get_column_reader(group.get_column_reader(index)?);
        let mut column = column.with_context(|| format!("column {name} is not of type {}", V::TYPE))?;
        column.read_records(values.len(), Some(&mut present), None, &mut stored)?;
    }
    let mut stored = stored.iter();
    for (row, value) in values.enumerate() {
        let next = if present.get(row) == Some(&0) { None } else { stored.next() };
        *value = V::load(next, &mut seen).with_context(|| format!("column {name} is missing"))?;
    }
    Ok(())
}
