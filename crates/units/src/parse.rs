//! Reads a time that a user has typed.

/// Nanoseconds from text such as `90`, `1.5s`, `250 ms`, `21h 04m` or `1:30:00`. A bare number is in seconds.
pub fn parse_time(typed: &str) -> Result<i64, String> {
    let text = typed.split_whitespace().collect::<String>().to_lowercase();
    let seconds = if text.contains(':') { clock_time(&text) } else { with_units(&text) };
    let seconds = seconds.filter(|seconds| (0.0..1e9).contains(seconds));
    seconds
        .map(|seconds| (seconds * 1e9).round() as i64)
        .ok_or_else(|| "expected a time such as 90s, 1.5m, 21h 04m or 1:30:00".into())
}

/// Two fields could be hours and minutes or minutes and seconds, so three are required.
fn clock_time(text: &str) -> Option<f64> {
    let fields: Vec<f64> =
        text.split(':').map(|field| field.parse().ok().filter(|field| *field >= 0.0)).collect::<Option<_>>()?;
    if let [hours, minutes, seconds] = fields[..] { Some(hours * 3600.0 + minutes * 60.0 + seconds) } else { None }
}

fn with_units(mut text: &str) -> Option<f64> {
    if let Ok(seconds) = text.parse() {
        return Some(seconds);
    }
    let mut seconds = None;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let scale = match unit {
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return None,
        };
        *seconds.get_or_insert(0.0) += number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * scale;
        text = rest;
    }
    seconds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        for typed in ["5400", "90m", "1.5 H", "1h 30m", "1:30:00", " 90 minutes\r", "5400000ms"] {
            assert_eq!(parse_time(typed), Ok(5_400_000_000_000), "{typed:?}");
        }
        for typed in ["", "1:30", "1,5s", "-1", "nan", "1h30", "3 weeks"] {
            assert!(parse_time(typed).is_err(), "{typed:?}");
        }
    }
}
