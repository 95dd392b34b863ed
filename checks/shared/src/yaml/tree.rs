//! A YAML document as it was typed, and the JSON that it stands for.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use crate::value::{Json, Number};

/// A value with the line that it is on.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct At<T> {
    #[serde(skip)]
    pub line: u64,
    pub value: T,
}

#[derive(Debug, Clone)]
pub enum Yaml {
    /// A scalar with no quotes, which may be meant as a number, a boolean or null. It may be empty.
    Plain(String),
    /// A scalar that can only be text.
    Quoted(String),
    List(Vec<At<Yaml>>),
    Map(Vec<(At<String>, At<Yaml>)>),
}

impl Yaml {
    /// A scalar as it was typed.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Plain(text) | Self::Quoted(text) => Some(text),
            Self::List(_) | Self::Map(_) => None,
        }
    }

    /// Whether nothing at all was typed, as after `key:`.
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Plain(text) if text.is_empty())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if is_null(text))
    }

    /// Whether YAML takes it for a number that JSON would spell otherwise: `01234`, `+49` or `0x1F`.
    /// Such a value is more often a postcode, a phone number or a hash.
    pub fn is_ambiguous_number(&self) -> bool {
        let Self::Plain(text) = self else {
            return false;
        };
        if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0o")) {
            return !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_hexdigit());
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && text.parse::<f64>().is_ok()
            && number(text).is_none()
    }

    /// A number keeps its digits. One that is ambiguous stays the text that was typed.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Plain(text) => match text.as_str() {
                "true" | "True" | "TRUE" => Json::Bool(true),
                "false" | "False" | "FALSE" => Json::Bool(false),
                text if is_null(text) => Json::Null,
                text => number(text).map_or_else(|| text.into(), Json::Number),
            },
            Self::Quoted(text) => text.as_str().into(),
            Self::List(items) => Json::Array(items.iter().map(|item| item.to_json()).collect()),
            Self::Map(entries) => Json::Object(
                entries
                    .iter()
                    .map(|(key, value)| (key.value.clone(), value.to_json()))
                    .collect(),
            ),
        }
    }
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// JSON's numbers, and `.5`, which can mean nothing but `0.5`.
fn number(text: &str) -> Option<Number> {
    if text.starts_with('.') || text.starts_with("-.") {
        return Number::parse(&text.replacen('.', "0.", 1));
    }
    Number::parse(text)
}

impl At<Yaml> {
    /// Visits this value and each one inside it.
    pub fn each_node<'a>(&'a self, visit: &mut impl FnMut(&'a At<Yaml>)) {
        visit(self);
        match &self.value {
            Yaml::List(items) => {
                for item in items {
                    item.each_node(visit);
                }
            }
            Yaml::Map(entries) => {
                for (_, value) in entries {
                    value.each_node(visit);
                }
            }
            Yaml::Plain(_) | Yaml::Quoted(_) => {}
        }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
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

impl JsonSchema for Yaml {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "AnyValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}
