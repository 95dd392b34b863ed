//! A whole answer, in memory.

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use setpiece_common::json;
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;

/// The largest body that is read.
pub const BODY_BYTES: usize = 64 << 20;
/// How much of a body a report shows.
const EXCERPT_CHARACTERS: usize = 500;

#[derive(Debug, Clone)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.body).0
    }

    pub fn json(&self) -> Option<Value> {
        json::lenient(&self.text()).ok()
    }

    /// All of the header's values, as one.
    pub fn header(&self, name: &str) -> Option<String> {
        let values: Vec<_> = self
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        if values.is_empty() {
            return None;
        }
        Some(values.join(", "))
    }

    /// The status, and the start of the body with its credentials masked.
    pub fn excerpt(&self, redactor: &Redactor) -> String {
        let body = shortened(&masked(&self.body, redactor), EXCERPT_CHARACTERS);
        format!("{} {body}", self.status).trim_end().to_owned()
    }
}

/// A body without its credentials.
pub fn masked(body: &[u8], redactor: &Redactor) -> String {
    let text = String::from_utf8_lossy(body);
    match json::lenient(&text) {
        Ok(document) => redactor.clone().json(document).to_string(),
        Err(_) => redactor.text(&text),
    }
}
