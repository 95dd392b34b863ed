//! The part of a response that an assertion or an extraction looks at.

use std::fmt;

use reqwest::header::HeaderName;
use serde_json::Value;
use serde_json_path::JsonPath;
use setpiece_checks::http::Response;
use setpiece_common::redact::is_sensitive;
use setpiece_common::text::tokens;

pub(crate) enum Part {
    Header(String),
    /// The path as it was written, and parsed.
    Json(String, JsonPath),
    Body,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PartError {
    #[error("`{0}` is not a header's name")]
    HeaderName(String),
    #[error("a JSONPath may have 1,000 bytes and 32 brackets at most")]
    PathTooLong,
    #[error("a JSONPath takes no tokens; select the list, and use `contains`")]
    TokenInPath,
    #[error("`{path}` is not a JSONPath such as `$.id`")]
    Path {
        path: String,
        source: serde_json_path::ParseError,
    },
}

impl Part {
    pub fn header(name: &str) -> Result<Self, PartError> {
        match HeaderName::try_from(name) {
            Ok(name) => Ok(Self::Header(name.to_string())),
            Err(_) => Err(PartError::HeaderName(name.into())),
        }
    }

    pub fn json_path(text: &str) -> Result<Self, PartError> {
        let path = text.trim().to_owned();
        // The parser recurses, and a query that people write is far shorter.
        if path.len() > 1_000 || path.matches(['(', '[']).count() > 32 {
            return Err(PartError::PathTooLong);
        }
        if tokens(&path).next().is_some() {
            return Err(PartError::TokenInPath);
        }
        match JsonPath::parse(&path) {
            Ok(query) => Ok(Self::Json(path, query)),
            Err(source) => Err(PartError::Path { path, source }),
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Self::Json(..))
    }

    /// A JSONPath that can match several values gives a list, however many it does match.
    pub fn pick(&self, response: &Response, document: Option<&Value>) -> Option<Value> {
        match self {
            Self::Header(name) => response.header(name).map(Value::from),
            Self::Body => Some(response.text().into()),
            Self::Json(path, query) if is_singular(path) => query.query(document?).first().cloned(),
            Self::Json(_, query) => Some(query.query(document?).into_iter().cloned().collect()),
        }
    }

    /// No match at all is an empty list, but for `exists` it is nothing.
    pub fn is_empty_match(&self, picked: &Value) -> bool {
        self.is_plural() && picked.as_array().is_some_and(Vec::is_empty)
    }

    pub fn is_plural(&self) -> bool {
        matches!(self, Self::Json(path, _) if !is_singular(path))
    }

    /// Whether the header's name, or the last name in the path, is that of a credential.
    pub fn is_sensitive(&self) -> bool {
        let (Self::Header(name) | Self::Json(name, _)) = self else {
            return false;
        };
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
        let last_name = name.rsplit(is_separator).find(|word| !word.is_empty());
        last_name.is_some_and(is_sensitive)
    }
}

/// Whether a JSONPath has only names and indexes, which RFC 9535 calls a singular query.
pub(crate) fn is_singular(path: &str) -> bool {
    let mut open_quote = None;
    let mut characters = path.chars().peekable();
    while let Some(c) = characters.next() {
        match (open_quote, c) {
            (Some(_), '\\') => {
                characters.next();
            }
            (Some(quote), _) if c == quote => open_quote = None,
            (None, '"' | '\'') => open_quote = Some(c),
            (None, '*' | '?' | ':' | ',') => return false,
            (None, '.') if characters.peek() == Some(&'.') => return false,
            _ => {}
        }
    }
    true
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
