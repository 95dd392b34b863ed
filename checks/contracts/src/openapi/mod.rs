//! OpenAPI documents: Swagger 2.0, and OpenAPI 3.0 and 3.1.
//!
//! Code does only what rules can: list operations, and fill requests from the document's own
//! examples. Which call gives the id that another needs is for a person or their agent to work out.

mod digest;
mod example;
mod outline;
mod scaffold;

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;
use setpiece_common::json::plain;

pub use digest::{Digest, Operation};
pub use outline::Outline;

use setpiece_checks::http::Request;
use setpiece_checks::source::{Invalid, Source};

/// A reference may lead to another, but not for ever.
const HOPS: usize = 32;
static NULL: Value = Value::Null;

pub struct Document {
    root: Value,
    /// By reference, so that a schema that is used many times is worked out once.
    examples: RefCell<HashMap<String, Option<example::Example>>>,
}

impl Document {
    pub fn parse(source: &Source) -> Result<Self, Invalid> {
        let root: Value = if source.text.trim_start().starts_with('{') {
            source.json()?
        } else {
            source.yaml()?
        };
        let document = Self {
            root,
            examples: RefCell::default(),
        };
        match document.version() {
            version if version.starts_with('2') || version.starts_with('3') => Ok(document),
            _ => Err(source.invalid(
                1,
                "this is not an OpenAPI document: it needs `openapi: 3.x` or `swagger: \"2.0\"` at its top",
            )),
        }
    }

    /// Follows redirects, since no credentials are sent.
    pub async fn download(mut url: url::Url) -> Result<bytes::Bytes, String> {
        for _ in 0..5 {
            let response = Request::get(url.clone()).send().await?;
            match response
                .header("location")
                .and_then(|location| url.join(&location).ok())
            {
                Some(next) if response.status.is_redirection() => url = next,
                _ if response.status.is_success() => return Ok(response.body),
                _ => return Err(format!("the server answered {}", response.status)),
            }
        }
        Err("the server keeps redirecting".into())
    }

    fn version(&self) -> String {
        plain(self.root.get("openapi").unwrap_or(&self.root["swagger"]))
    }

    /// Only references inside the document are followed: it must not make us read files or call hosts.
    fn target(&self, reference: &str) -> Option<&Value> {
        self.root.pointer(
            &percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy(),
        )
    }

    fn resolve<'a>(&'a self, mut value: &'a Value) -> &'a Value {
        for _ in 0..HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference).unwrap_or(&NULL),
                None => return value,
            }
        }
        &NULL
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests;
