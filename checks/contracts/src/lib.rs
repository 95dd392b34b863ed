//! Contracts: chained HTTP steps.

mod check;
mod condition;
mod file;
pub mod openapi;
mod run;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

pub use check::check;
pub use run::Cast;

use condition::Condition;
use file::Entries;
use setpiece_checks::http::Response;
use setpiece_checks::source::At;
use setpiece_checks::source::Problem;

/// The `credentialTag` that sends no login.
pub const NOBODY: &str = "none";

/// A contract that has passed `check`.
pub struct Contract {
    pub name: String,
    pub file: String,
    pub base_url: Option<Url>,
    pub app_tag: Option<String>,
    pub credential_tag: Option<String>,
    pub warnings: Vec<Problem>,
    /// The environment variables that it reads.
    environment: BTreeSet<String>,
    variables: Entries<At<Value>>,
    headers: Entries<At<Value>>,
    steps: Vec<Step>,
    finally: Vec<Step>,
}

struct Step {
    name: String,
    line: u64,
    method: Method,
    statuses: Vec<RangeInclusive<u16>>,
    assertions: Vec<Assertion>,
    extractions: Vec<(String, At<Part>)>,
    /// For how long, and how often.
    retry: Option<(Duration, Duration)>,
    timeout: Duration,
    written: file::Step,
}

struct Assertion {
    line: u64,
    part: Part,
    conditions: Vec<Condition>,
}

/// A part of a response.
enum Part {
    Header(String),
    Json(String, JsonPath),
    Body,
}

impl Contract {
    pub fn step_count(&self) -> usize {
        self.steps.len() + self.finally.len()
    }

    /// The actors that single steps ask for.
    pub fn step_tags(&self) -> BTreeSet<&str> {
        let sent = self
            .steps
            .iter()
            .chain(&self.finally)
            .filter(|step| step.written.skip.is_none());
        sent.filter_map(|step| step.written.credential_tag.as_deref())
            .filter(|tag| *tag != NOBODY)
            .collect()
    }
}

pub fn json_schema() -> Value {
    schemars::schema_for!(file::File).to_value()
}

impl Part {
    /// A JSONPath that can match several values gives a list, however many it does match.
    fn pick(&self, response: &Response, document: Option<&Value>) -> Option<Value> {
        match self {
            Self::Header(name) => response.header(name).map(Value::from),
            Self::Body => Some(response.text().into()),
            Self::Json(path, query) if is_singular(path) => query.query(document?).first().cloned(),
            Self::Json(_, query) => Some(query.query(document?).into_iter().cloned().collect()),
        }
    }

    /// No match at all is an empty list, but for `exists` it is nothing.
    fn is_empty_match(&self, picked: &Value) -> bool {
        self.is_plural() && picked.as_array().is_some_and(Vec::is_empty)
    }

    fn is_plural(&self) -> bool {
        matches!(self, Self::Json(path, _) if !is_singular(path))
    }

    fn is_sensitive(&self) -> bool {
        match self {
            Self::Header(name) | Self::Json(name, _) => name
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
                .find(|last| !last.is_empty())
                .is_some_and(setpiece_common::redact::is_sensitive),
            Self::Body => false,
        }
    }
}

/// Whether it has only names and indexes, which RFC 9535 calls a singular query.
fn is_singular(path: &str) -> bool {
    let (mut quote, mut previous) = (None, ' ');
    path.chars().all(|c| {
        let is_plural = quote.is_none()
            && (matches!(c, '*' | '?' | ':' | ',') || (c == '.' && previous == '.'));
        if previous != '\\' && (quote == Some(c) || (quote.is_none() && matches!(c, '"' | '\''))) {
            quote = quote.xor(Some(c));
        }
        previous = if previous == '\\' { ' ' } else { c };
        !is_plural
    })
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(f, "the header {name}"),
            Self::Json(path, _) => f.write_str(path),
            Self::Body => f.write_str("the body"),
        }
    }
}

#[cfg(test)]
mod tests;
