//! Values as words.

use std::fmt::Display;

/// The value as text, or nothing if there is none.
pub fn or_blank(value: Option<impl Display>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => String::new(),
    }
}

/// Such as `1 leak` or `2 leaks`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
