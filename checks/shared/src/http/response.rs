//! A whole answer, in memory.

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use setpiece_common::redact::Redactor;
use setpiece_common::text::shortened;

use super::decode::{charset, parse_media_type};
use crate::value::{Json, Rounding, parse_answer, parse_lenient};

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
    /// The body, read in the charset that it declares.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        let encoding = charset(self.media_type().as_ref(), &self.body);
        encoding.decode(&self.body).0
    }

    /// Whether `text` has read every byte of the body.
    pub fn is_readable(&self) -> bool {
        let encoding = charset(self.media_type().as_ref(), &self.body);
        let (_, _, is_damaged) = encoding.decode(&self.body);
        !is_damaged
    }

    pub fn json(&self) -> Option<Json> {
        parse_answer(&self.text())
    }

    pub fn media_type(&self) -> Option<mime::Mime> {
        let value = self.headers.get(reqwest::header::CONTENT_TYPE)?;
        parse_media_type(&String::from_utf8_lossy(value.as_bytes()))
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

    /// Tells `redactor` the credentials in the body, and in the links of the body and the headers.
    pub fn register_secrets(&self, redactor: &mut Redactor) {
        let text = self.text();
        redactor.learn(text.as_bytes());
        redactor.learn_parameters(&text);
        for value in self.headers.values() {
            redactor.learn_parameters(&String::from_utf8_lossy(value.as_bytes()));
        }
    }

    /// The status, and the start of the body with its credentials masked.
    pub fn excerpt(&self, redactor: &Redactor) -> String {
        let body = shortened(
            &masked(self.text().as_bytes(), redactor),
            EXCERPT_CHARACTERS,
        );
        format!("{} {body}", self.status).trim_end().to_owned()
    }
}

/// A body without its credentials.
pub fn masked(body: &[u8], redactor: &Redactor) -> String {
    let text = String::from_utf8_lossy(body);
    let Some(document) = parse_lenient(&text) else {
        return redactor.text(&text);
    };
    let masked = redactor
        .clone()
        .json(document.to_value(Rounding::KeepDigits));
    with_own_numbers(Json::from(&masked), &document).to_string()
}

/// Puts back each number that masking has left alone, as the body spelt it.
fn with_own_numbers(masked: Json, original: &Json) -> Json {
    match (masked, original) {
        (Json::Array(items), _) => {
            let pairs = items.into_iter().zip(original.items());
            Json::Array(
                pairs
                    .map(|(item, own)| with_own_numbers(item, own))
                    .collect(),
            )
        }
        (Json::Object(mut fields), _) => {
            for (name, field) in &mut fields {
                *field = with_own_numbers(std::mem::take(field), &original[name]);
            }
            Json::Object(fields)
        }
        (Json::Number(_), Json::Number(_)) => original.clone(),
        (Json::String(digits), Json::Number(number)) if digits == number.as_str() => {
            original.clone()
        }
        (masked, _) => masked,
    }
}
