//! Reads schedules as crontab does. The `cron` crate counts weekdays from 1 for Sunday, and so is
//! given their names.

use cron::Schedule;

pub const DEFAULT_SCHEDULE: &str = "*/5 * * * * *";

const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

/// Takes crontab's five fields, or six with the seconds first.
pub fn parse_schedule(expression: &str) -> Result<Schedule, String> {
    let invalid =
        |cause: &str| format!("not a cron expression such as `{DEFAULT_SCHEDULE}`: {cause}");
    let mut fields: Vec<String> = expression.split_whitespace().map(str::to_owned).collect();
    if fields.len() == 5 {
        fields.insert(0, "0".into());
    }
    if let [_, _, _, days, _, weekdays, ..] = fields.as_mut_slice() {
        let is_limited = |field: &str| !field.starts_with(['*', '?']);
        if is_limited(days) && is_limited(weekdays) {
            // Crontab runs on the days that match either field, and the crate on those that match both.
            return Err(invalid("give days of the month or weekdays, not both"));
        }
        *weekdays = named_weekdays(weekdays)
            .ok_or_else(|| invalid("a weekday is 0 to 7, or a name such as `MON`"))?;
    }
    fields
        .join(" ")
        .parse()
        .map_err(|error: cron::error::Error| invalid(&error.to_string()))
}

/// Turns a field such as `0,4-5` into `SUN,THU,FRI`.
fn named_weekdays(field: &str) -> Option<String> {
    let mut names = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, mut last) = match range.split_once('-') {
            _ if range == "*" || range == "?" => (0, 6),
            Some((first, last)) => (weekday(first)?, weekday(last)?),
            None if item.contains('/') => (weekday(range)?, 7),
            None => (weekday(range)?, weekday(range)?),
        };
        if last == 0 && first > 0 {
            last = 7;
        }
        let step = step
            .parse()
            .ok()
            .filter(|step| *step > 0 && first <= last)?;
        for day in (first..=last).step_by(step) {
            names.push(WEEKDAYS[day % 7]);
        }
    }
    Some(names.join(","))
}

/// Both 0 and 7 are Sunday.
fn weekday(text: &str) -> Option<usize> {
    if let Ok(number) = text.parse() {
        return (number <= 7).then_some(number);
    }
    let start = text.get(..3)?;
    WEEKDAYS
        .iter()
        .position(|name| name.eq_ignore_ascii_case(start))
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, Utc};

    use super::*;

    #[test]
    fn fields_mean_what_they_do_in_a_crontab() {
        let saturday: DateTime<Utc> = "2027-01-02T12:00:00Z".parse().unwrap();
        for (expression, expected) in [
            ("0 3 * * 0", "Sun 03:00, Sun 03:00, Sun 03:00"),
            ("0 3 * * 7", "Sun 03:00, Sun 03:00, Sun 03:00"),
            ("0 3 * * 1-5", "Mon 03:00, Tue 03:00, Wed 03:00"),
            ("0 3 * * 5-7", "Sun 03:00, Fri 03:00, Sat 03:00"),
            ("0 3 * * */2", "Sun 03:00, Tue 03:00, Thu 03:00"),
            ("0 0 3 * * fri-sun", "Sun 03:00, Fri 03:00, Sat 03:00"),
            ("*/2 * * * *", "Sat 12:02, Sat 12:04, Sat 12:06"),
            ("@daily", "Sun 00:00, Mon 00:00, Tue 00:00"),
        ] {
            let schedule = parse_schedule(expression).unwrap();
            let times = schedule.after(&saturday).take(3);
            let times: Vec<_> = times.map(|time| time.format("%a %R").to_string()).collect();
            assert_eq!(times.join(", "), expected, "{expression}");
        }
        for expression in [
            "every minute",
            "0 3 * * 8",
            "0 3 1 * 1",
            "0 3 * * 5-2",
            "0 3 * * */0",
        ] {
            assert!(parse_schedule(expression).is_err(), "{expression}");
        }
    }
}
