//! Numbers and times as people read and type them.

mod number_format;
mod parse;

use serde::Serialize;

pub use self::number_format::{Digits, Notation, NumberFormat, Scale};
pub use self::parse::parse_time;

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Share,
    Ranks,
    Cores,
    Count,
    PerSecond,
    Seconds,
    Bytes,
    BytesPerSecond,
    Watts,
    Celsius,
    Megahertz,
}

impl Unit {
    pub const ALL: [Self; 11] = [
        Self::Share,
        Self::Ranks,
        Self::Cores,
        Self::Count,
        Self::PerSecond,
        Self::Seconds,
        Self::Bytes,
        Self::BytesPerSecond,
        Self::Watts,
        Self::Celsius,
        Self::Megahertz,
    ];

    pub fn format(self) -> NumberFormat {
        match self {
            Self::Share => NumberFormat::Percent,
            Self::Ranks => NumberFormat::Ranks,
            Self::Cores => NumberFormat::Cores,
            Self::Count => NumberFormat::Amount,
            Self::PerSecond => NumberFormat::PerSecond,
            Self::Seconds => NumberFormat::Seconds,
            Self::Bytes => NumberFormat::Bytes,
            Self::BytesPerSecond => NumberFormat::BytesPerSecond,
            Self::Watts => NumberFormat::Watts,
            Self::Celsius => NumberFormat::Celsius,
            Self::Megahertz => NumberFormat::Megahertz,
        }
    }

    pub fn show(self, value: f64) -> String {
        self.format().show(value)
    }
}

pub fn seconds(seconds: f64) -> String {
    NumberFormat::Seconds.show(seconds)
}

pub fn bytes(bytes: u64) -> String {
    NumberFormat::Bytes.show(bytes as f64)
}

/// For a power of two.
pub fn binary_bytes(bytes: u64) -> String {
    NumberFormat::BinaryBytes.show(bytes as f64)
}

/// Exact while it is short.
pub fn count(count: u64) -> String {
    NumberFormat::Count.show(count as f64)
}

/// For a mean or a rate of bytes.
pub fn size(mean: f64) -> String {
    NumberFormat::Bytes.show(mean)
}

/// For a mean or a rate of things.
pub fn amount(mean: f64) -> String {
    NumberFormat::Amount.show(mean)
}

pub fn percent(fraction: f64) -> String {
    NumberFormat::Percent.show(fraction)
}

pub fn energy(joules: f64) -> String {
    NumberFormat::Joules.show(joules)
}

/// By Linux's numbers.
pub fn signal_name(signal: i32) -> String {
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    let name = usize::try_from(signal).ok().and_then(|number| NAMES.get(number.checked_sub(1)?));
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_spills_over_a_unit() {
        assert_eq!(
            [0.99996, 0.0123, 59.99, 3599.7, 75_840.0].map(seconds),
            ["1.00 s", "12.3 ms", "60.0 s", "1h 00m", "21h 04m"]
        );
        assert_eq!([999, 999_999, 51_200_000].map(bytes), ["999 B", "1.00 MB", "51.2 MB"]);
        assert_eq!([0, 512, 1 << 21].map(binary_bytes), ["0 B", "512 B", "2 MiB"]);
    }

    #[test]
    fn each_format_has_its_digits_and_its_words() {
        assert_eq!([0.0, 0.004, 0.125, 1.0].map(percent), ["0 %", "0.4 %", "12 %", "100 %"]);
        assert_eq!([0.5, 1.001, 12.3].map(|cores| Unit::Cores.show(cores)), ["0.5 cores", "1 core", "12 cores"]);
        assert_eq!([999_999, 1_234_567].map(count), ["999999", "1.23 M"]);
        assert_eq!(NumberFormat::ExactCount.show(1_004_567.0), "1,004,567");
        assert_eq!([36.0, 7.2e6].map(energy), ["10.0 mWh", "2.00 kWh"]);
        assert_eq!(Unit::BytesPerSecond.show(1499.6), "1.50 kB/s");
    }
}
