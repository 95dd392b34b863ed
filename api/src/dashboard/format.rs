//! Numbers, times and documents as people read them. All of it is plain text, which templates escape.

use chrono::Utc;
use serde_json::Value;
use setpiece_queue::use_cases::view::Time;

/// Beyond this, a document slows the page down and is no longer read.
const DOCUMENT_BYTES: usize = 16 << 10;

pub fn count(number: &i64) -> String {
    let mut digits = number.max(&0).to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// Such as `1 leak` and `2 leaks`.
pub fn counted(number: i64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(&number))
}

pub fn millis(time: &f64) -> String {
    if *time < 1_000.0 {
        format!("{time:.0} ms")
    } else {
        format!("{:.1} s", time / 1_000.0)
    }
}

/// How far a time is from now, in its largest unit.
pub fn distance(time: &Time) -> String {
    match (Utc::now() - time.0).num_seconds().abs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn relative(time: &Time) -> String {
    match (time.0 - Utc::now()).num_seconds() {
        0 => "just now".into(),
        1.. => format!("in {}", distance(time)),
        _ => format!("{} ago", distance(time)),
    }
}

pub fn is_past(time: &Time) -> bool {
    time.0 <= Utc::now()
}

/// How long it was from one time to a later one.
pub fn between(start: &Time, end: &Time) -> String {
    millis(&((end.0 - start.0).num_milliseconds().max(0) as f64))
}

pub fn short(id: &impl ToString) -> String {
    id.to_string().chars().take(8).collect()
}

/// Error messages start in lower case, so that they can follow a prefix.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// A message cut at its backticks. Each piece says whether it stood between two.
pub fn pieces(message: &str) -> Vec<(&str, bool)> {
    if message.matches('`').count() % 2 == 1 {
        return vec![(message, false)];
    }
    message
        .split('`')
        .zip([false, true].into_iter().cycle())
        .collect()
}

/// A value of a recipe, cut to fit a table's cell.
pub fn value(value: &Value) -> String {
    setpiece_common::text::shortened(&setpiece_core::json::plain(value), 200)
}

pub fn document(value: &Value) -> String {
    let mut text = value
        .as_str()
        .map_or_else(|| format!("{value:#}"), str::to_owned);
    if text.len() > DOCUMENT_BYTES {
        text.truncate(text.floor_char_boundary(DOCUMENT_BYTES));
        text.push_str("\n… cut here; `setpiece calls` prints the rest");
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_grouped_in_thousands() {
        let shown = [0, 999, 1_000, 123_456, 1_234_567].map(|number| super::count(&number));
        assert_eq!(shown, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }
}
