//! JSON as endpoints really write it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The value as JSON text.
pub fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys and cannot fail to print")
}

/// A string without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The value as JSON text that can be put into another document unchanged.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value)
        .expect("our types have string keys and cannot fail to print")
}

/// Python prints `NaN` and `Infinity` bare, which is not JSON. They become `null`, as in JavaScript.
pub fn without_non_finite(text: &str) -> Cow<'_, str> {
    static STRING_OR_NON_FINITE: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?s)("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#));
    STRING_OR_NON_FINITE.replace_all(text, |found: &Captures| {
        // Strings are matched only so that the words inside them are left alone.
        match found.get(1) {
            Some(string) => string.as_str().to_owned(),
            None => "null".to_owned(),
        }
    })
}

/// Reads JSON that may hold lone surrogates, which Rust's strings cannot. They become U+FFFD.
pub fn lenient(text: &str) -> serde_json::Result<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.")
    });
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let replace_lone_surrogate = |found: &Captures| match found.get(1) {
        Some(_) => "\u{fffd}".to_owned(),
        None => found[0].to_owned(),
    };
    let text = without_non_finite(text);
    serde_json::from_str(&ESCAPE.replace_all(&text, replace_lone_surrogate))
}

/// Compiles a pattern that is written in the source, and so is known to be valid.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn odd_json_is_read_and_look_alikes_in_strings_are_left_alone() {
        let read =
            lenient(r#"[-Infinity, NaN, "NaN \" Infinity", "\ud800", "\ud83d\ude00", "\\ud800"]"#)
                .unwrap();
        assert_eq!(
            read,
            json!([null, null, "NaN \" Infinity", "\u{fffd}", "😀", "\\ud800"])
        );
    }
}
