//! Reading the files that people write. Each problem points at a line.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::Spanned;
use setpiece_common::json::regex;
use setpiece_common::text::suggest;

pub const FILE_BYTES: usize = 64 << 20;

/// One mistake in a file.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: u64,
    pub message: String,
}

/// All the mistakes that were found, shown one to a line.
#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Invalid(pub Vec<Problem>);

impl Invalid {
    /// All the values if none is invalid, or else the problems of all that are.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let mut values = Vec::new();
        let mut problems = Vec::new();
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(invalid) => problems.extend(invalid.0),
            }
        }
        Self::if_any(problems)?;
        Ok(values)
    }

    /// Fails with these problems, unless there is none.
    pub fn if_any(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self(problems))
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// The text of one file.
#[derive(Debug, Clone)]
pub struct Source {
    /// As it is shown in messages.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn decode(name: impl ToString, bytes: &[u8]) -> Result<Self, Invalid> {
        let (text, _, is_damaged) =
            encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(FILE_BYTES)]);
        let source = Self {
            name: name.to_string(),
            text: text.replace("\r\n", "\n"),
        };
        if bytes.len() > FILE_BYTES {
            return Err(source.invalid(
                1,
                format!("the file is over the limit of {} MiB", FILE_BYTES >> 20),
            ));
        }
        if is_damaged && let Some(at) = source.text.find('\u{fffd}') {
            return Err(source.invalid(
                source.line_at(at),
                "this is not UTF-8; save the file as UTF-8",
            ));
        }
        Ok(source)
    }

    /// The number of the line that a byte is on, from 1.
    pub fn line_at(&self, offset: usize) -> u64 {
        let before = self.text.bytes().take(offset);
        before.filter(|byte| *byte == b'\n').count() as u64 + 1
    }

    /// The first line with this text, or else line 1.
    pub fn line_of(&self, text: &str) -> u64 {
        self.line_at(self.text.find(text).unwrap_or(0))
    }

    pub fn problem(&self, line: u64, message: impl Into<String>) -> Problem {
        Problem {
            file: self.name.clone(),
            line,
            message: message.into(),
        }
    }

    pub fn invalid(&self, line: u64, message: impl Into<String>) -> Invalid {
        Invalid(vec![self.problem(line, message)])
    }

    /// YAML 1.2, in which `no` and `on` are text.
    pub fn yaml<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        // The budget still stops aliases that multiply, but lets the largest allowed file through.
        let budget = serde_saphyr::budget! { max_events: FILE_BYTES / 4, max_nodes: FILE_BYTES / 8, enforce_alias_anchor_ratio: false };
        let options =
            serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
        serde_saphyr::from_str_with_options(&self.text, options).map_err(|error| {
            let line = error
                .location()
                .map_or(1, |location| location.line().max(1));
            let text = self.text.lines().nth(line as usize - 1).unwrap_or_default();
            let hint = if text.contains(": {{") || text.contains("- {{") {
                "; put quotes around a value that starts with `{{`"
            } else {
                ""
            };
            let in_plain_words = [
                (", set DuplicateKeyPolicy in Options if acceptable", ""),
                (
                    "expected sequence start",
                    "expected a list, with `- ` before each item",
                ),
                (
                    "expected mapping start",
                    "expected a map, with lines such as `key: value`",
                ),
                ("invalid u32", "expected a whole number, with no quotes"),
                (
                    "unexpected end of input",
                    "the file is empty, or ends too soon",
                ),
            ];
            let mut message = explain(&error.to_string());
            for (from, to) in in_plain_words {
                message = message.replace(from, to);
            }
            self.invalid(line, message + hint)
        })
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        toml::from_str(&self.text).map_err(|error| {
            self.invalid(
                self.line_at(error.span().map_or(0, |span| span.start)),
                explain(error.message()),
            )
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        serde_json::from_str(&self.text)
            .map_err(|error| self.invalid(error.line() as u64, explain(&error.to_string())))
    }
}

/// A value with the line that it is on.
#[derive(Serialize)]
#[serde(transparent)]
pub struct At<T> {
    #[serde(skip)]
    pub line: u64,
    pub value: T,
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(|spanned| Self {
            line: spanned.referenced.line(),
            value: spanned.value,
        })
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A serde message without its place, and with the key that was probably meant.
pub fn explain(message: &str) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| regex(r",? at line \d+,? column \d+"));
    static UNKNOWN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?s)unknown (field|variant) `(.*?)`, expected (?:one of )?(.*)"));
    let message = PLACE.replace_all(message, "");
    let Some(unknown) = UNKNOWN.captures(&message) else {
        return message.into_owned();
    };
    let known = unknown[3]
        .split([',', ' '])
        .map(|name| name.trim().trim_matches('`'))
        .filter(|name| !name.is_empty() && *name != "or");
    let name = &unknown[2];
    let mut hint = suggest(name, known.clone());
    if hint.is_empty() {
        hint = format!("; there is: {}", known.collect::<Vec<_>>().join(", "));
    }
    let kind = if &unknown[1] == "field" {
        "key"
    } else {
        "value"
    };
    format!("unknown {kind} `{name}`{hint}")
}

pub fn to_yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).expect("JSON values and our own types can be written as YAML")
}
