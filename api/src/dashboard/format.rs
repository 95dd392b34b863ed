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
