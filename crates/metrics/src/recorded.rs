//! The units in which metrics are recorded. A recording holds whole numbers, and small ones take less space.

use perfmpi_units::Unit;

use crate::chart::Kind;

pub trait RecordedUnit {
    /// Its type in the dataset.
    type Column;
    /// The units in which a level and a change are plotted. `None` where that makes no sense.
    const LEVEL: Option<Unit>;
    const RATE: Option<Unit>;

    fn to_column(recorded: u64) -> Self::Column;
    /// A time in seconds, and anything else as the column has it.
    fn to_plotted(column: Self::Column) -> f64;
}

/// In a constant, this stops the build of a chart that has no unit.
pub const fn plotted_unit<U: RecordedUnit>(kind: Kind) -> Unit {
    let unit = match kind {
        Kind::Change => U::RATE,
        Kind::Level => U::LEVEL,
    };
    unit.expect("a metric of this kind and unit cannot have a chart")
}

/// Units whose column is a whole number: the recorded one times a factor.
macro_rules! whole {
    ($($(#[$doc:meta])* $name:ident: times $factor:expr, plotted over $divisor:expr, $level:expr, $rate:expr;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl RecordedUnit for $name {
            type Column = u64;
            const LEVEL: Option<Unit> = $level;
            const RATE: Option<Unit> = $rate;

            fn to_column(recorded: u64) -> u64 {
                recorded.saturating_mul($factor)
            }

            fn to_plotted(column: u64) -> f64 {
                column as f64 / $divisor
            }
        }
    )*};
}

/// Units whose column is a real number: the recorded one over a divisor.
macro_rules! real {
    ($($name:ident: over $divisor:expr, $level:expr, $rate:expr;)*) => {$(
        pub enum $name {}

        impl RecordedUnit for $name {
            type Column = f64;
            const LEVEL: Option<Unit> = $level;
            const RATE: Option<Unit> = $rate;

            fn to_column(recorded: u64) -> f64 {
                recorded as f64 / $divisor
            }

            fn to_plotted(column: f64) -> f64 {
                column
            }
        }
    )*};
}

whole! {
    Count: times 1, plotted over 1.0, Some(Unit::Count), Some(Unit::PerSecond);
    BitMask: times 1, plotted over 1.0, None, None;
    Bytes: times 1, plotted over 1.0, Some(Unit::Bytes), Some(Unit::BytesPerSecond);
    Kibibytes: times 1 << 10, plotted over 1.0, Some(Unit::Bytes), Some(Unit::BytesPerSecond);
    Mebibytes: times 1 << 20, plotted over 1.0, Some(Unit::Bytes), Some(Unit::BytesPerSecond);
    KibibytesPerSecond: times 1 << 10, plotted over 1.0, Some(Unit::BytesPerSecond), None;
    /// The column has nanoseconds, like the next.
    Microseconds: times 1_000, plotted over 1e9, Some(Unit::Seconds), Some(Unit::Share);
    Milliseconds: times 1_000_000, plotted over 1e9, Some(Unit::Seconds), Some(Unit::Share);
    Celsius: times 1, plotted over 1.0, Some(Unit::Celsius), None;
    Megahertz: times 1, plotted over 1.0, Some(Unit::Megahertz), None;
}

real! {
    Percent: over 100.0, Some(Unit::Share), None;
    Permille: over 1000.0, Some(Unit::Share), None;
    Millicores: over 1000.0, Some(Unit::Cores), None;
    Milliwatts: over 1000.0, Some(Unit::Watts), None;
    Millijoules: over 1000.0, None, Some(Unit::Watts);
}

/// 0 or 1.
pub enum Flag {}

impl RecordedUnit for Flag {
    type Column = bool;
    const LEVEL: Option<Unit> = Some(Unit::Share);
    const RATE: Option<Unit> = None;

    fn to_column(recorded: u64) -> bool {
        recorded != 0
    }

    fn to_plotted(column: bool) -> f64 {
        column.into()
    }
}
