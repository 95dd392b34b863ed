//! A parsed document, and following the references in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use setpiece_checks::source::{Invalid, Source};
use setpiece_common::json::plain;

/// A reference may lead to another, but not for ever.
const HOPS: usize = 32;
pub(super) static NULL: Value = Value::Null;

pub struct Document {
    pub(super) root: Value,
    /// By reference, so that a schema that is used many times is worked out once.
    pub(super) examples: RefCell<HashMap<String, Option<Example>>>,
}

/// An example of a schema.
#[derive(Clone)]
pub(super) struct Example {
    pub value: Rc<Value>,
    /// How many values it is made of.
    pub size: usize,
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
        if !document.version().starts_with(['2', '3']) {
            return Err(source.invalid(1, "this is not an OpenAPI document: it needs `openapi: 3.x` or `swagger: \"2.0\"` at its top"));
        }
        Ok(document)
    }

    pub(super) fn version(&self) -> String {
        plain(self.root.get("openapi").unwrap_or(&self.root["swagger"]))
    }

    /// Only references inside the document are followed: it must not make us read files or call hosts.
    pub(super) fn target(&self, reference: &str) -> Option<&Value> {
        let fragment = reference.strip_prefix('#')?;
        let pointer = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        self.root.pointer(&pointer)
    }

    pub(super) fn resolve<'a>(&'a self, mut value: &'a Value) -> &'a Value {
        for _ in 0..HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference).unwrap_or(&NULL),
                None => return value,
            }
        }
        &NULL
    }
}

/// An object's entries. Any other value has none.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A list's items. Any other value has none.
pub(super) fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
