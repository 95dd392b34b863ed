//! Checking a value against one of a document's schemas.
//!
//! The validator knows JSON Schema 2020-12. So a schema, and all that it refers to, is first put
//! into that dialect: before 3.1, OpenAPI had one of its own.

use boon::{Compiler, Draft, SchemaIndex, Schemas, ValidationError};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};
use setpiece_checks::value::{Json, Rounding};
use setpiece_common::text::shortened;

use super::document::Document;

const LOCATION: &str = "urn:setpiece:schema";
/// The keywords that hold a schema, or a list of schemas.
const WITH_SCHEMAS: [&str; 15] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "additionalItems",
];
/// The keywords that hold a map of schemas.
const WITH_MAPS: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
/// The keywords that mean the same in every dialect. Any keyword in none of these lists only describes.
const UNCHANGED: [&str; 18] = [
    "type",
    "enum",
    "const",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "dependentRequired",
];

pub(super) struct Validator {
    schemas: Schemas,
    index: SchemaIndex,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum UnusableSchema {
    #[error("the reference {0} leads nowhere")]
    Reference(String),
    #[error("{0}")]
    Invalid(String),
}

struct Converter<'a> {
    document: &'a Document,
    /// Each reference that has been met. Its position is its name under `$defs`.
    references: IndexSet<&'a str>,
}

impl Validator {
    pub fn new(document: &Document, schema: &Json) -> Result<Self, UnusableSchema> {
        let mut converter = Converter {
            document,
            references: IndexSet::new(),
        };
        let root = converter.convert(schema);
        let mut definitions = Map::new();
        while let Some(&reference) = converter.references.get_index(definitions.len()) {
            let target = document.target(reference);
            let target = target.ok_or_else(|| UnusableSchema::Reference(reference.into()))?;
            definitions.insert(definitions.len().to_string(), converter.convert(target));
        }

        let invalid = |error| UnusableSchema::Invalid(shortened(&format!("{error:#}"), 500));
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        let whole = json!({ "allOf": [root], "$defs": definitions });
        compiler.add_resource(LOCATION, whole).map_err(invalid)?;
        let mut schemas = Schemas::new();
        let index = compiler.compile(LOCATION, &mut schemas).map_err(invalid)?;
        Ok(Self { schemas, index })
    }

    /// Where the value first breaks the schema, and how.
    pub fn find_fault(&self, value: &Json) -> Option<String> {
        let value = value.to_value(Rounding::Nearest);
        let error = self.schemas.validate(&value, self.index).err()?;
        let cause = deepest_cause(&error);
        let place = match cause.instance_location.to_string() {
            pointer if pointer.is_empty() => "its top".to_owned(),
            pointer => pointer,
        };
        // The library's words for this one repeat the value, which may be a secret.
        if let boon::ErrorKind::Pattern { want, .. } = &cause.kind {
            return Some(format!("at {place}: the text does not match /{want}/"));
        }
        Some(shortened(&format!("at {place}: {}", cause.kind), 500))
    }
}

/// Of several alternatives that all fail, the one that got furthest is probably the one that was meant.
fn deepest_cause<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> &'e ValidationError<'s, 'v> {
    let causes = error.causes.iter().rev().map(deepest_cause);
    causes
        .max_by_key(|cause| cause.instance_location.tokens.len())
        .unwrap_or(error)
}

impl<'a> Converter<'a> {
    fn convert(&mut self, schema: &'a Json) -> Value {
        match schema {
            Json::Object(_) => {}
            Json::Array(schemas) => return schemas.iter().map(|it| self.convert(it)).collect(),
            Json::Bool(allows_all) => return Value::Bool(*allows_all),
            _ => return Value::Bool(true),
        }
        let mut converted = Map::new();
        for (keyword, value) in schema.entries() {
            let value = if WITH_SCHEMAS.contains(&keyword.as_str()) {
                self.convert(value)
            } else if WITH_MAPS.contains(&keyword.as_str()) {
                value
                    .entries()
                    .map(|(name, it)| (name.clone(), self.convert(it)))
                    .collect()
            } else if UNCHANGED.contains(&keyword.as_str()) && !value.is_null() {
                value.to_value(Rounding::Nearest)
            } else {
                continue;
            };
            converted.insert(keyword.clone(), value);
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let (position, _) = self.references.insert_full(reference);
            converted.insert("$ref".into(), format!("#/$defs/{position}").into());
        }
        // Patterns that look ahead or behind are common in documents, and beyond our regular expressions.
        if let Some(pattern) = schema["pattern"]
            .as_str()
            .filter(|it| regex::Regex::new(it).is_ok())
        {
            converted.insert("pattern".into(), pattern.into());
        }
        if schema["required"].is_array() {
            converted.insert("required".into(), self.required_in_answers(schema));
        }
        // YAML reads `enum: [1, 2]` as numbers, even where the type is `string`.
        if schema["type"] == "string" && schema["enum"].is_array() {
            let as_text = |it: &Json| {
                if it.is_null() {
                    Value::Null
                } else {
                    it.plain().into()
                }
            };
            converted.insert(
                "enum".into(),
                schema["enum"].items().iter().map(as_text).collect(),
            );
        }
        modernize(schema, converted)
    }

    /// A field that is `writeOnly` is required in requests alone.
    fn required_in_answers(&self, schema: &Json) -> Value {
        let mut required = IndexSet::new();
        for name in schema["required"].items().iter().map(Json::plain) {
            let field = &schema["properties"][&name];
            if !field["writeOnly"].is_true() && !self.document.resolve(field)["writeOnly"].is_true()
            {
                required.insert(name);
            }
        }
        required.into_iter().collect()
    }
}

/// Replaces what only Swagger 2.0 and OpenAPI 3.0 have.
fn modernize(schema: &Json, mut converted: Map<String, Value>) -> Value {
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Json::Bool(is_exclusive) = schema[flag] {
            converted.remove(flag);
            if is_exclusive && let Some(limit) = converted.remove(bound) {
                converted.insert(flag.into(), limit);
            }
        }
    }
    if schema["type"] == "file" {
        converted.remove("type");
    }
    if schema["items"].is_array()
        && let Some(items) = converted.remove("items")
    {
        converted.insert("prefixItems".into(), items);
        if let Some(rest) = converted.remove("additionalItems") {
            converted.insert("items".into(), rest);
        }
    }
    // A discriminator picks one alternative, so the value may well fit others too.
    if schema.get("discriminator").is_some()
        && !converted.contains_key("anyOf")
        && let Some(alternatives) = converted.remove("oneOf")
    {
        converted.insert("anyOf".into(), alternatives);
    }
    if schema["nullable"].is_true() || schema["x-nullable"].is_true() {
        return json!({ "anyOf": [converted, { "type": "null" }] });
    }
    Value::Object(converted)
}
