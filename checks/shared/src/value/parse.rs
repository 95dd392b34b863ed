//! Reading JSON text.

use std::sync::LazyLock;

use json_event_parser::{JsonEvent, JsonSyntaxError, SliceJsonParser};
use regex::{Captures, Regex};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use setpiece_common::json::{regex, without_non_finite};

use super::json::{Json, Object};
use super::number::Number;

/// How deep lists and maps may nest. The code that walks a value recurses.
pub const DEEPEST: usize = 128;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("{}", .0.message())]
    Syntax(JsonSyntaxError),
    #[error("the text ends too soon")]
    Unfinished,
    #[error("lists and maps are nested more than {DEEPEST} deep")]
    TooDeep,
}

impl JsonError {
    pub fn line(&self) -> u64 {
        match self {
            Self::Syntax(error) => error.location().start.line + 1,
            Self::Unfinished | Self::TooDeep => 1,
        }
    }
}

pub fn parse(text: &str) -> Result<Json, JsonError> {
    let mut parser = SliceJsonParser::new(text.as_bytes());
    let first = next(&mut parser)?;
    let value = read(first, &mut parser, 0)?;
    match parser.next() {
        Some(Err(error)) => Err(JsonError::Syntax(error)),
        _ => Ok(value),
    }
}

/// Also reads a lone surrogate, as U+FFFD. JSON allows one, but Rust's strings cannot hold it.
pub fn parse_answer(text: &str) -> Option<Json> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.")
    });
    if let Ok(value) = parse(text) {
        return Some(value);
    }
    let repaired = ESCAPE.replace_all(text, |found: &Captures| match found.get(1) {
        Some(_) => "\u{fffd}".to_owned(),
        None => found[0].to_owned(),
    });
    parse(&repaired).ok()
}

/// Also reads `NaN` and `Infinity`, as null. That will do to show a value, but not to check one.
pub fn parse_lenient(text: &str) -> Option<Json> {
    parse(text)
        .ok()
        .or_else(|| parse_answer(&without_non_finite(text)))
}

fn next<'a>(parser: &mut SliceJsonParser<'a>) -> Result<JsonEvent<'a>, JsonError> {
    match parser.next() {
        Some(event) => event.map_err(JsonError::Syntax),
        None => Err(JsonError::Unfinished),
    }
}

/// Reads the value that starts with `first`.
fn read(first: JsonEvent, parser: &mut SliceJsonParser, depth: usize) -> Result<Json, JsonError> {
    if depth > DEEPEST {
        return Err(JsonError::TooDeep);
    }
    match first {
        JsonEvent::Null => Ok(Json::Null),
        JsonEvent::Boolean(value) => Ok(Json::Bool(value)),
        JsonEvent::Number(text) => Ok(Json::Number(Number::from_json(text.into_owned()))),
        JsonEvent::String(text) => Ok(Json::String(text.into_owned())),
        JsonEvent::StartArray => {
            let mut items = Vec::new();
            loop {
                match next(parser)? {
                    JsonEvent::EndArray => return Ok(Json::Array(items)),
                    event => items.push(read(event, parser, depth + 1)?),
                }
            }
        }
        JsonEvent::StartObject => {
            let mut fields = Object::new();
            while let JsonEvent::ObjectKey(name) = next(parser)? {
                let event = next(parser)?;
                fields.insert(name.into_owned(), read(event, parser, depth + 1)?);
            }
            Ok(Json::Object(fields))
        }
        JsonEvent::EndArray | JsonEvent::EndObject | JsonEvent::ObjectKey(_) => {
            Err(JsonError::Unfinished)
        }
    }
}

/// Only `serde_json` can read one, since it hands over the value's text.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        parse(raw.get()).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_document_is_read() {
        let deep = "[".repeat(200) + &"]".repeat(200);
        for text in [
            "", "1 2", "{} x", "[1", "[1,]", r#"{"a"}"#, "01", "<p>", &deep,
        ] {
            assert_eq!(parse_lenient(text), None, "{text}");
        }
        let odd = parse_lenient("[NaN, 123456789012345678901, 1e999]").unwrap();
        assert_eq!(odd.to_string(), "[null,123456789012345678901,1e999]");
    }

    #[test]
    fn an_answer_keeps_its_digits_beside_a_lone_surrogate_and_has_no_nan() {
        let cut = parse_answer(r#"["\ud83d", "\ud83d\ude00", 123456789012345678901, 19.90]"#);
        assert_eq!(
            cut.unwrap().to_string(),
            "[\"\u{fffd}\",\"😀\",123456789012345678901,19.90]"
        );
        assert_eq!(parse_answer("[NaN]"), None);
    }
}
