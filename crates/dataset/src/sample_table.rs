//! Makes a table of samples from a list of `perfmpi-metrics`.

/// Takes the table's own columns in one pair of braces for each part of the list, which they come before.
macro_rules! sample_table {
    (
        $(#[doc = $doc:literal])* $row:ident in $table:literal from $recorded:ty,
        $({ $($own_columns:tt)* })+
        metrics $([$(
            $(#[doc = $note:literal])* $kind:ident $field:ident: $unit:ident => $column:ident {
                meaning: $meaning:literal, $(chart: $chart:expr,)?
            }
        )*])+
    ) => {
        $crate::table::table! {
            $(#[doc = $doc])*
            $row in $table {$(
                $($own_columns)*
                $(
                    #[doc = " "] #[doc = $meaning] $(#[doc = $note])*
                    $column: Option<<perfmpi_metrics::recorded::$unit as perfmpi_metrics::recorded::RecordedUnit>::Column>,
                )*
            )+}
        }

        const _: () = {
            #[allow(unused_imports, reason = "a list may have no charts")]
            use perfmpi_metrics::{Chart, Kind, recorded::{self, RecordedUnit}};
            use $crate::series::Series;

            impl $row {
                /// The series of the metrics that are declared with a chart.
                pub const DECLARED_SERIES: &[Series<Self>] = &[$($($(Series {
                    chart: $chart,
                    meaning: $meaning,
                    kind: sample_table!(@$kind),
                    unit: recorded::plotted_unit::<recorded::$unit>(sample_table!(@$kind)),
                    read: |sample| sample.$column.map(recorded::$unit::to_plotted),
                },)?)*)+];

                pub const fn series_by_key(key: &str) -> Series<Self> {
                    $crate::series::find(Self::DECLARED_SERIES, key)
                }

                /// The metrics in the dataset's units. The other columns are left for the caller to fill.
                pub fn of_recorded(recorded: &$recorded) -> Self {
                    Self { $($($column: recorded.$field.map(recorded::$unit::to_column),)*)+ ..Self::default() }
                }
            }
        };
    };
    (@change) => { Kind::Change };
    (@level) => { Kind::Level };
}

pub(crate) use sample_table;
