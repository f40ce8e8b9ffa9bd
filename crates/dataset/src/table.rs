//! One declaration gives a table its row type, its schema, its codec and its documentation.

use anyhow::Result;
use parquet::file::reader::RowGroupReader;

use crate::Name;
use crate::column::Encoder;

pub struct ColumnInfo {
    pub name: &'static str,
    pub kind: &'static str,
    pub nullable: bool,
    pub doc: &'static str,
}

/// A value of any column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Null,
    Flag(bool),
    Whole(i64),
    Real(f64),
    Text(Name),
}

pub trait Row: Copy + Default + Send {
    const TABLE: &'static str;
    const DOC: &'static str;
    const COLUMNS: &'static [ColumnInfo];

    fn write(rows: &[Self], columns: &mut [Encoder]);
    fn read(group: &dyn RowGroupReader, visit: &mut dyn FnMut(&[Self])) -> Result<()>;
    /// Appends one for each column.
    fn cells(&self, cells: &mut Vec<Cell>);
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

            fn write(rows: &[Self], columns: &mut [$crate::column::Encoder]) {
                let [$($column),*] = columns else { unreachable!("there is an encoder for each column") };
                $($column.add(rows, |row| &row.$column);)*
            }

            fn read(group: &dyn parquet::file::reader::RowGroupReader, visit: &mut dyn FnMut(&[Self])) -> anyhow::Result<()> {
                const AT_ONCE: usize = 4 * $crate::column::ROWS_AT_ONCE;
                $(let mut $column = $crate::column::Decoder::open(group, stringify!($column))?;)*
                let count = usize::try_from(group.metadata().num_rows())?;
                let mut rows = Vec::new();
                for done in (0..count).step_by(AT_ONCE) {
                    rows.resize(AT_ONCE.min(count - done), Self::default());
                    $($column.fill(&mut rows, |row| &mut row.$column)?;)*
                    visit(&rows);
                }
                Ok(())
            }

            #[inline]
            fn cells(&self, cells: &mut Vec<$crate::Cell>) {
                cells.extend([$($crate::column::Value::cell(&self.$column)),*]);
            }
        }
    };
}

pub(crate) use table;
