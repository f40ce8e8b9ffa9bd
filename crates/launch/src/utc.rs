//! The calendar date of a Unix time.

/// `gmtime` would read the environment, and fix the program's time zone.
#[derive(Debug, PartialEq, Eq)]
pub struct UtcTime {
    pub year: u64,
    pub month: u64,
    pub day: u64,
    pub hour: u64,
    pub minute: u64,
    pub second: u64,
}

impl UtcTime {
    pub fn from_unix(seconds: u64) -> Self {
        let mut year = 1970;
        let mut month = 1;
        let mut days_left = seconds / 86_400;
        while days_left >= days_in(year, month) {
            days_left -= days_in(year, month);
            (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
        }
        Self {
            year,
            month,
            day: days_left + 1,
            hour: seconds / 3600 % 24,
            minute: seconds / 60 % 60,
            second: seconds % 60,
        }
    }
}

fn days_in(year: u64, month: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u64::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_day_has_its_date() {
        let expected = UtcTime { year: 2028, month: 2, day: 29, hour: 23, minute: 59, second: 58 };
        assert_eq!(UtcTime::from_unix(1_835_481_598), expected);
    }
}
