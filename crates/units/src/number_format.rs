//! How each kind of number is written, as data. [`NumberFormat::show`] interprets it, and so does the page's `units.ts`.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum NumberFormat {
    /// For an id, or a count that stays small.
    Integer,
    /// Exact while it is short.
    Count,
    ExactCount,
    /// For a mean or a rate of things.
    Amount,
    PerSecond,
    Ranks,
    Cores,
    /// Of a fraction.
    Percent,
    Seconds,
    Bytes,
    BytesPerSecond,
    /// For a power of two.
    BinaryBytes,
    Joules,
    Watts,
    Celsius,
    Megahertz,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Notation {
    /// The value is first divided by this,
    pub divisor: f64,
    /// and perhaps rounded to a whole number from 0 up.
    pub is_whole: bool,
    /// The first that the value is below applies, or else the last.
    pub scales: &'static [Scale],
    /// It follows the scale's symbol.
    pub suffix: &'static str,
    /// In place of the suffix, after "1".
    pub singular_suffix: Option<&'static str>,
}

/// For the values of one magnitude, such as milliseconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Scale {
    pub below: f64,
    /// The value is divided by the base to this power.
    pub base: u32,
    pub power: i32,
    pub digits: Digits,
    pub symbol: &'static str,
}

/// A tie is rounded to the even digit, unless it says otherwise.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Digits {
    Whole,
    /// Whole, with commas between the thousands.
    Grouped,
    OneDecimal,
    /// Without trailing zeros. A tie is rounded away from zero.
    UpToTwoDecimals,
    /// For a value from 0 up.
    ThreeSignificant,
    MinutesAndSeconds,
    HoursAndMinutes,
}

use Digits::*;

const NO_LIMIT: f64 = f64::MAX;

const fn decimal(below: f64, power: i32, digits: Digits, symbol: &'static str) -> Scale {
    Scale { below, base: 1000, power, digits, symbol }
}

const fn binary(power: i32, symbol: &'static str) -> Scale {
    Scale { below: (1024u64 << (10 * power)) as f64, base: 1024, power, digits: Whole, symbol }
}

// A limit such as 999.5 lies where rounding would spill over into the next unit.
const WHOLE: &[Scale] = &[decimal(NO_LIMIT, 0, Whole, "")];
const GROUPED: &[Scale] = &[decimal(NO_LIMIT, 0, Grouped, "")];
const COUNT: &[Scale] = &[
    decimal(1e6, 0, Whole, ""),
    decimal(999.5e6, 2, ThreeSignificant, " M"),
    decimal(999.5e9, 3, ThreeSignificant, " G"),
    decimal(999.5e12, 4, ThreeSignificant, " T"),
    decimal(NO_LIMIT, 5, ThreeSignificant, " P"),
];
const AMOUNT: &[Scale] = &[
    decimal(9.95, 0, UpToTwoDecimals, ""),
    decimal(999.5e3, 0, Whole, ""),
    decimal(999.5e6, 2, ThreeSignificant, " million"),
    decimal(NO_LIMIT, 3, ThreeSignificant, " billion"),
];
const PERCENT: &[Scale] = &[
    Scale { below: f64::MIN_POSITIVE, base: 100, power: -1, digits: Whole, symbol: " %" },
    Scale { below: 0.0995, base: 100, power: -1, digits: OneDecimal, symbol: " %" },
    Scale { below: NO_LIMIT, base: 100, power: -1, digits: Whole, symbol: " %" },
];
const SECONDS: &[Scale] = &[
    decimal(0.0, -3, Whole, " ns"),
    decimal(f64::MIN_POSITIVE, 0, Whole, " s"),
    decimal(0.9995e-6, -3, Whole, " ns"),
    decimal(0.9995e-3, -2, ThreeSignificant, " µs"),
    decimal(0.9995, -1, ThreeSignificant, " ms"),
    decimal(599.5, 0, ThreeSignificant, " s"),
    decimal(3599.5, 0, MinutesAndSeconds, ""),
    decimal(NO_LIMIT, 0, HoursAndMinutes, ""),
];
const BYTES: &[Scale] = &[
    decimal(999.5, 0, Whole, " B"),
    decimal(999.5e3, 1, ThreeSignificant, " kB"),
    decimal(999.5e6, 2, ThreeSignificant, " MB"),
    decimal(999.5e9, 3, ThreeSignificant, " GB"),
    decimal(999.5e12, 4, ThreeSignificant, " TB"),
    decimal(NO_LIMIT, 5, ThreeSignificant, " PB"),
];
const BINARY_BYTES: &[Scale] =
    &[binary(0, " B"), binary(1, " KiB"), binary(2, " MiB"), binary(3, " GiB"), binary(4, " TiB"), binary(5, " PiB")];
const WATT_HOURS: &[Scale] = &[
    decimal(0.9995, -1, ThreeSignificant, " mWh"),
    decimal(999.5, 0, ThreeSignificant, " Wh"),
    decimal(999.5e3, 1, ThreeSignificant, " kWh"),
    decimal(NO_LIMIT, 2, ThreeSignificant, " MWh"),
];

impl NumberFormat {
    pub const ALL: [Self; 16] = [
        Self::Integer,
        Self::Count,
        Self::ExactCount,
        Self::Amount,
        Self::PerSecond,
        Self::Ranks,
        Self::Cores,
        Self::Percent,
        Self::Seconds,
        Self::Bytes,
        Self::BytesPerSecond,
        Self::BinaryBytes,
        Self::Joules,
        Self::Watts,
        Self::Celsius,
        Self::Megahertz,
    ];

    pub fn notation(self) -> Notation {
        let plain = |scales, suffix| Notation { divisor: 1.0, is_whole: false, scales, suffix, singular_suffix: None };
        let whole = |scales, suffix| Notation { is_whole: true, ..plain(scales, suffix) };
        match self {
            Self::Integer => plain(WHOLE, ""),
            Self::Count => whole(COUNT, ""),
            Self::ExactCount => whole(GROUPED, ""),
            Self::Amount => plain(AMOUNT, ""),
            Self::PerSecond => plain(AMOUNT, "/s"),
            Self::Ranks => plain(AMOUNT, " ranks"),
            Self::Cores => Notation { singular_suffix: Some(" core"), ..plain(AMOUNT, " cores") },
            Self::Percent => plain(PERCENT, ""),
            Self::Seconds => plain(SECONDS, ""),
            Self::Bytes => whole(BYTES, ""),
            Self::BytesPerSecond => whole(BYTES, "/s"),
            Self::BinaryBytes => whole(BINARY_BYTES, ""),
            Self::Joules => Notation { divisor: 3600.0, ..plain(WATT_HOURS, "") },
            Self::Watts => plain(WHOLE, " W"),
            Self::Celsius => plain(WHOLE, " °C"),
            Self::Megahertz => plain(WHOLE, " MHz"),
        }
    }

    pub fn show(self, value: f64) -> String {
        let Notation { divisor, is_whole, scales, suffix, singular_suffix } = self.notation();
        let mut value = value / divisor;
        if is_whole {
            value = value.round().max(0.0);
        }
        let scale = scales.iter().find(|scale| value < scale.below).unwrap_or(&scales[scales.len() - 1]);
        // Adding zero turns -0 into 0.
        let number = scale.digits.show(scale.apply(value) + 0.0);
        let suffix = singular_suffix.filter(|_| number == "1").unwrap_or(suffix);
        format!("{number}{}{suffix}", scale.symbol)
    }
}

impl Scale {
    /// A negative power multiplies, since a factor such as 0.001 is not exact.
    fn apply(&self, value: f64) -> f64 {
        let factor = u64::from(self.base).pow(self.power.unsigned_abs()) as f64;
        if self.power < 0 { value * factor } else { value / factor }
    }
}

impl Digits {
    fn show(self, value: f64) -> String {
        let whole = value.round() as u64;
        match self {
            Whole => format!("{value:.0}"),
            Grouped => grouped(whole),
            OneDecimal => format!("{value:.1}"),
            UpToTwoDecimals => ((value * 100.0).round() / 100.0 + 0.0).to_string(),
            ThreeSignificant => {
                let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
                format!("{value:.decimals$}")
            }
            MinutesAndSeconds => format!("{}m {:02}s", whole / 60, whole % 60),
            HoursAndMinutes => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
        }
    }
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
