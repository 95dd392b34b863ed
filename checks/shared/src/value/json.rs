//! The value, and ways to look into it.

use std::fmt;
use std::ops::Index;

use indexmap::IndexMap;
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::number::Number;

pub static NULL: Json = Json::Null;

/// An object's fields, in the order in which they were written. The order counts in no comparison.
pub type Object = IndexMap<String, Json>;

#[derive(Debug, Default, Clone, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(Object),
}

impl Json {
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        let mut object = Object::new();
        for (name, value) in fields {
            object.insert(name.to_owned(), value);
        }
        Self::Object(object)
    }

    /// A string without its quotes, and anything else as JSON.
    pub fn plain(&self) -> String {
        match self {
            Self::String(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            other => other.to_string(),
        }
    }

    /// The name that JSON Schema has for its type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::Array(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    pub fn is_scalar(&self) -> bool {
        !self.is_array() && !self.is_object()
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// A list's items. Any other value has none.
    pub fn items(&self) -> &[Json] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// An object's fields. Any other value has none.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.as_object().into_iter().flatten()
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        self.as_object()?.get(name)
    }

    /// The field of this name, or in a list the item of this number.
    pub fn child(&self, name: &str) -> Option<&Json> {
        match self {
            Self::Array(items) => items.get(name.parse::<usize>().ok()?),
            _ => self.get(name),
        }
    }

    /// Visits each string in it, keys included.
    pub fn each_string<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        if let Self::String(text) = self {
            visit(text);
        }
        for item in self.items() {
            item.each_string(visit);
        }
        for (key, value) in self.entries() {
            visit(key);
            value.each_string(visit);
        }
    }
}

/// A field that is not there is null.
impl Index<&str> for Json {
    type Output = Json;

    fn index(&self, name: &str) -> &Json {
        self.get(name).unwrap_or(&NULL)
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<usize> for Json {
    fn from(number: usize) -> Self {
        Self::Number(Number::from_json(number.to_string()))
    }
}

/// Only `serde_json` can write the numbers, which it is handed as text.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(number) => serde_json::from_str::<&RawValue>(number.as_str())
                .map_err(S::Error::custom)?
                .serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(fields) => serializer.collect_map(fields),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&setpiece_common::json::text(self))
    }
}
