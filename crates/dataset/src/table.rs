//! One declaration gives a table its row type, its schema, its codec and its documentation.

use anyhow::Result;
use parquet::file::reader::RowGroupReader;

use crate::column::GroupWriter;

pub struct ColumnInfo {
    pub name: &'static str,
    pub kind: &'static str,
    pub nullable: bool,
    pub doc: &'static str,
}

pub trait Row: Copy + Default + Send {
    const TABLE: &'static str;
    const DOC: &'static str;
    const COLUMNS: &'static [ColumnInfo];

    fn write(rows: &[Self], group: &mut GroupWriter) -> Result<()>;
    fn read(group: &dyn RowGroupReader, rows: &mut [Self]) -> Result<()>;
}

macro_rules! table {
    ($(#[doc = $doc:literal])* $row:ident in $table:literal { $($(#[doc = $column_doc:literal])* $column:ident: $kind:ty,)* }) => {
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $row {
            $($(#[doc = $column_doc])* pub $column: $kind,)*
        }

        impl $crate::Row for $row {
            const TABLE: &'static str = $table;
            const DOC: &'static str = concat!($($doc),*);
            const COLUMNS: &'static [$crate::ColumnInfo] = &[$($crate::ColumnInfo {
                name: stringify!($column),
                kind: <$kind as $crate::column::Value>::TYPE,
                nullable: <$kind as $crate::column::Value>::NULLABLE,
                doc: concat!($($column_doc),*),
            }),*];

            fn write(rows: &[Self], group: &mut $crate::column::GroupWriter) -> anyhow::Result<()> {
                $($crate::column::write(group, rows.iter().map(|row| &row.$column))?;)*
                Ok(())
            }

            fn read(group: &dyn parquet::file::reader::RowGroupReader, rows: &mut [Self]) -> anyhow::Result<()> {
                $($crate::column::read(group, stringify!($column), rows.iter_mut().map(|row| &mut row.$column))?;)*
                Ok(())
            }
        }
    };
}

pub(crate) use table;
