//! The tokens `{{now}}` and `{{today}}`, with an offset such as `-90m` or `+14d`.

use chrono::{DateTime, Datelike, Months, SecondsFormat, TimeDelta, Utc};

use crate::time::Timestamp;

/// An offset may be this many years at most, which keeps every year to four digits.
const MOST_YEARS: i64 = 1_000;

#[derive(Clone, Copy)]
pub struct Date {
    has_time: bool,
    months: i32,
    seconds: i64,
}

impl Date {
    /// Gives `None` for a token that is no date, and an error for a date with a wrong offset.
    pub fn parse(token: &str) -> Option<Result<Self, String>> {
        let token = token.replace(' ', "");
        let (word, offset) = token.split_at(token.find(['+', '-']).unwrap_or(token.len()));
        let has_time = match word {
            "now" => true,
            "today" => false,
            _ => return None,
        };
        Some(Self::with_offset(has_time, offset))
    }

    fn with_offset(has_time: bool, offset: &str) -> Result<Self, String> {
        let (number, unit) = match offset.find(char::is_alphabetic) {
            Some(at) => offset.split_at(at),
            None if offset.is_empty() => ("0", "d"),
            None => (offset, ""),
        };
        let (months_each, seconds_each) = match unit {
            "s" if has_time => (0, 1),
            "m" if has_time => (0, 60),
            "h" if has_time => (0, 3_600),
            "d" => (0, 86_400),
            "w" => (0, 7 * 86_400),
            "mo" => (1, 0),
            "y" => (12, 0),
            _ if has_time => return Err("needs a unit: s, m, h, d, w, mo or y".into()),
            _ => return Err("needs a unit: d, w, mo or y".into()),
        };
        let Ok(number) = number.parse::<i32>().map(i64::from) else {
            return Err("needs a whole number after its sign, as in `today+14d`".into());
        };
        let (months, seconds) = (number * months_each, number * seconds_each);
        if months.abs() > MOST_YEARS * 12 || seconds.abs() > MOST_YEARS * 365 * 86_400 {
            return Err(format!("is more than {MOST_YEARS} years away"));
        }
        Ok(Self {
            has_time,
            months: months as i32,
            seconds,
        })
    }

    /// The date or time, for an instance that was asked for at `now`.
    pub fn text(self, now: Timestamp) -> String {
        let mut time = DateTime::<Utc>::from(now) + TimeDelta::seconds(self.seconds);
        let months = Months::new(self.months.unsigned_abs());
        if self.months < 0 {
            time = time - months;
        } else {
            time = time + months;
        }
        if self.has_time {
            time.to_rfc3339_opts(SecondsFormat::Secs, true)
        } else {
            format!("{:04}-{:02}-{:02}", time.year(), time.month(), time.day())
        }
    }
}
