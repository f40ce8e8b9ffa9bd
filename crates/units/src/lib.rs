//! Numbers and times as people read and type them.

mod parse;

use serde::Serialize;

pub use self::parse::parse_time;

#[derive(Clone, Copy, Debug, Serialize)]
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

/// Three significant digits, for a value from 0 up.
fn significant(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

pub fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        0.0 => "0 s".into(),
        ..0.9995e-6 => format!("{:.0} ns", seconds * 1e9),
        ..0.9995e-3 => format!("{} µs", significant(seconds * 1e6)),
        ..0.9995 => format!("{} ms", significant(seconds * 1e3)),
        ..599.5 => format!("{} s", significant(seconds)),
        ..3599.5 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

fn scaled(value: u64, base: f64, units: [&str; 6]) -> String {
    let power = (0..5).find(|&power| value as f64 / base.powi(power) < 999.5).unwrap_or(5);
    let number = if power == 0 { value.to_string() } else { significant(value as f64 / base.powi(power)) };
    format!("{number}{}", units[power as usize])
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes, 1000.0, [" B", " kB", " MB", " GB", " TB", " PB"])
}

/// For a power of two.
pub fn binary_bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(5);
    format!("{} {}", bytes >> (10 * power), ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power as usize])
}

/// Exact while it is short.
pub fn count(count: u64) -> String {
    if count < 1_000_000 { count.to_string() } else { scaled(count, 1000.0, ["", " k", " M", " G", " T", " P"]) }
}

/// For a mean or a rate of bytes.
pub fn size(mean: f64) -> String {
    bytes(mean.round() as u64)
}

/// For a mean or a rate of things.
pub fn amount(mean: f64) -> String {
    match mean {
        ..9.95 => format!("{}", (mean * 100.0).round() / 100.0 + 0.0),
        ..999_500.0 => format!("{mean:.0}"),
        ..999_500_000.0 => format!("{} million", significant(mean / 1e6)),
        _ => format!("{} billion", significant(mean / 1e9)),
    }
}

pub fn percent(share: f64) -> String {
    let decimals = usize::from(share > 0.0 && share < 0.0995);
    format!("{:.decimals$} %", share * 100.0)
}

pub fn energy(joules: f64) -> String {
    match joules / 3600.0 {
        hours @ ..0.9995 => format!("{} mWh", significant(hours * 1e3)),
        hours @ ..999.5 => format!("{} Wh", significant(hours)),
        hours @ ..999_500.0 => format!("{} kWh", significant(hours / 1e3)),
        hours => format!("{} MWh", significant(hours / 1e6)),
    }
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Share => percent(value),
            Self::Ranks => format!("{} ranks", amount(value)),
            Self::Cores if amount(value) == "1" => "1 core".into(),
            Self::Cores => format!("{} cores", amount(value)),
            Self::Count => amount(value),
            Self::PerSecond => format!("{}/s", amount(value)),
            Self::Seconds => seconds(value),
            Self::Bytes => size(value),
            Self::BytesPerSecond => format!("{}/s", size(value)),
            Self::Watts => format!("{value:.0} W"),
            Self::Celsius => format!("{value:.0} °C"),
            Self::Megahertz => format!("{value:.0} MHz"),
        }
    }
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
}
