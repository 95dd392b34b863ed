//! Checking a value against one of a document's schemas.
//!
//! The validator knows JSON Schema 2020-12. So a schema, and all that it refers to, is first put
//! into that dialect: before 3.1, OpenAPI had one of its own.

use std::collections::{BTreeSet, HashMap};

use boon::{Compiler, Draft, SchemaIndex, Schemas};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};
use setpiece_checks::value::{Json, Rounding};
use setpiece_common::text::shortened;

use super::discriminator::choices;
use super::document::Document;
use super::fault::describe_fault;
use super::pattern;

const LOCATION: &str = "urn:setpiece:schema";
/// How many references may lead from one to the next, for one value. The validator recurses on each.
const LONGEST_CHAIN: usize = 32;
/// Enough for such a chain at each level of the deepest JSON. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;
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
    /// The patterns that are beyond our regular expressions, and were left out.
    pub unchecked_patterns: BTreeSet<String>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum UnusableSchema {
    #[error("the reference {0} leads nowhere")]
    Reference(String),
    #[error("more than {LONGEST_CHAIN} references lead from one to the next")]
    LongChain,
    #[error("`{0}` is not supported")]
    Unsupported(&'static str),
    #[error("{0}")]
    Invalid(String),
}

struct Converter<'a> {
    document: &'a Document,
    /// Each reference that has been met. Its position is its name under `$defs`.
    references: IndexSet<&'a str>,
    unchecked_patterns: BTreeSet<String>,
    unsupported_keyword: Option<&'static str>,
}

impl Validator {
    pub fn new(document: &Document, schema: &Json) -> Result<Self, UnusableSchema> {
        let mut converter = Converter {
            document,
            references: IndexSet::new(),
            unchecked_patterns: BTreeSet::new(),
            unsupported_keyword: None,
        };
        let root = converter.convert(schema);
        let mut definitions = Map::new();
        while let Some(&reference) = converter.references.get_index(definitions.len()) {
            let target = document.target(reference);
            let target = target.ok_or_else(|| UnusableSchema::Reference(reference.into()))?;
            definitions.insert(definitions.len().to_string(), converter.convert(target));
        }
        if let Some(keyword) = converter.unsupported_keyword {
            return Err(UnusableSchema::Unsupported(keyword));
        }
        let mut lengths = HashMap::new();
        for definition in definitions.values() {
            if chain_length(definition, &definitions, &mut lengths, 0) >= LONGEST_CHAIN {
                return Err(UnusableSchema::LongChain);
            }
        }

        let invalid = |error| UnusableSchema::Invalid(shortened(&format!("{error:#}"), 500));
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        let whole = json!({ "allOf": [root], "$defs": definitions });
        compiler.add_resource(LOCATION, whole).map_err(invalid)?;
        let mut schemas = Schemas::new();
        let index = compiler.compile(LOCATION, &mut schemas).map_err(invalid)?;
        Ok(Self {
            schemas,
            index,
            unchecked_patterns: converter.unchecked_patterns,
        })
    }

    /// Where the value first breaks the schema, and how.
    pub fn find_fault(&self, value: &Json) -> Option<String> {
        let value = value.to_value(Rounding::Nearest);
        let validate = || describe_fault(&self.schemas.validate(&value, self.index).err()?);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            match thread.spawn_scoped(scope, validate).map(|it| it.join()) {
                Ok(Ok(fault)) => fault,
                _ => Some("the validator could not run".into()),
            }
        })
    }
}

/// How many references in a row a converted schema follows for one and the same value.
/// `lengths` has that number for each definition that has been met, and `level` counts those above.
fn chain_length<'a>(
    schema: &'a Value,
    definitions: &'a Map<String, Value>,
    lengths: &mut HashMap<&'a str, usize>,
    level: usize,
) -> usize {
    let mut longest = 0;
    if let Some(name) = schema["$ref"]
        .as_str()
        .and_then(|it| it.strip_prefix("#/$defs/"))
    {
        if !lengths.contains_key(name) && level <= LONGEST_CHAIN {
            // A circle ends here, and the validator reports it itself.
            lengths.insert(name, 0);
            let length = chain_length(&definitions[name], definitions, lengths, level + 1);
            lengths.insert(name, length);
        }
        longest = 1 + lengths.get(name).copied().unwrap_or_default();
    }
    let mut inner = Vec::new();
    for keyword in ["not", "if", "then", "else"] {
        inner.extend(schema.get(keyword));
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        inner.extend(schema[keyword].as_array().into_iter().flatten());
    }
    inner.extend(
        schema["dependentSchemas"]
            .as_object()
            .into_iter()
            .flat_map(Map::values),
    );
    for schema in inner {
        longest = longest.max(chain_length(schema, definitions, lengths, level));
    }
    longest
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
        for keyword in ["$dynamicRef", "$recursiveRef"] {
            if schema.get(keyword).is_some() {
                self.unsupported_keyword = Some(keyword);
            }
        }
        if let Some(written) = schema["pattern"].as_str() {
            if let Some(translated) = pattern::translate(written) {
                converted.insert("pattern".into(), translated.into());
            } else {
                self.unchecked_patterns.insert(written.into());
            }
        }
        self.apply_discriminator(schema, &mut converted);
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

    /// The value must fit the alternative that its field names, and may well fit others too.
    fn apply_discriminator(&mut self, schema: &'a Json, converted: &mut Map<String, Value>) {
        let discriminator = &schema["discriminator"];
        let alternatives = schema.get("oneOf").unwrap_or(&schema["anyOf"]).items();
        let Some(field) = discriminator["propertyName"].as_str() else {
            return;
        };
        if alternatives.is_empty() {
            return;
        }
        let mut rules = Vec::new();
        let mut values = Vec::new();
        for choice in choices(self.document, discriminator, alternatives) {
            let value = choice.value.to_value(Rounding::Nearest);
            if let Some(alternative) = choice.alternative {
                let is_chosen = json!({ "type": "object", "required": [field], "properties": { field: { "const": value } } });
                rules.push(json!({ "if": is_chosen, "then": self.convert(alternative) }));
            }
            if !values.contains(&value) {
                values.push(value);
            }
        }
        // An object that is written in place has no name, so any value might be meant for it.
        let all_have_names = alternatives
            .iter()
            .all(|it| it.get("$ref").is_some() || it["type"] == "null");
        if all_have_names && discriminator.get("defaultMapping").is_none() {
            rules.push(json!({ "required": [field], "properties": { field: { "enum": values } } }));
        }
        if let Some(one_of) = converted.remove("oneOf") {
            rules.push(json!({ "anyOf": one_of }));
        }
        if let Some(Value::Array(own)) = converted.remove("allOf") {
            rules.extend(own);
        }
        if !rules.is_empty() {
            converted.insert("allOf".into(), rules.into());
        }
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
    if schema["nullable"].is_true() || schema["x-nullable"].is_true() {
        return json!({ "anyOf": [converted, { "type": "null" }] });
    }
    Value::Object(converted)
}

#[cfg(test)]
mod tests {
    use setpiece_checks::source::Source;
    use setpiece_checks::value;

    use super::*;

    /// `S` is the schema that the body has to fit.
    fn fault(schemas: &str, body: &str) -> String {
        let text = format!("openapi: 3.1.0\n{schemas}");
        let document =
            Document::parse(&Source::decode("a.yaml", text.as_bytes()).unwrap()).unwrap();
        match Validator::new(&document, &document.root["S"]) {
            Ok(validator) => validator
                .find_fault(&value::parse(body).unwrap())
                .unwrap_or_default(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_body_fits_just_what_the_schema_says() {
        let pets = "Cat: { required: [lives] }\nDog: {}\nS:\n  oneOf: [$ref: '#/Cat', $ref: '#/Dog']\n  discriminator: { propertyName: kind, mapping: { dog: Dog } }";
        let cents = "S: { nullable: true, type: number, multipleOf: 0.01 }";
        for (schemas, body, wanted) in [
            (pets, r#"{"kind": "Cat", "lives": 9}"#, ""),
            (pets, r#"{"kind": "dog", "lives": 1}"#, ""),
            (
                pets,
                r#"{"kind": "Cat"}"#,
                "at its top: missing properties 'lives'",
            ),
            (
                pets,
                r#"{"kind": "Fish"}"#,
                "at /kind: value must be one of 'dog', 'Cat'",
            ),
            (cents, "19.99", ""),
            (cents, "0.07", ""),
            (cents, "19.995", "at its top: must be a multiple of 0.01"),
            (
                "S: { multipleOf: 0.01, maximum: 5 }",
                "19.99",
                "at its top: must be <= 5",
            ),
            (
                "S: { pattern: '^{a}$' }",
                r#""a""#,
                "at its top: the text does not match its `pattern`",
            ),
            (
                "S: { $dynamicRef: '#a' }",
                "5",
                "`$dynamicRef` is not supported",
            ),
        ] {
            assert_eq!(fault(schemas, body), wanted, "{body}");
        }
    }

    #[test]
    fn no_chain_of_references_overflows_the_stack() {
        let chain = |length: usize| {
            let mut schemas = format!(
                "S: {{ $ref: '#/1' }}\n{length}: {{ type: array, items: {{ $ref: '#/1' }} }}\n"
            );
            for link in 1..length {
                schemas += &format!("{link}: {{ allOf: [$ref: '#/{}'] }}\n", link + 1);
            }
            schemas
        };
        let deepest = "[".repeat(value::DEEPEST) + &"]".repeat(value::DEEPEST);
        assert_eq!(fault(&chain(LONGEST_CHAIN), &deepest), "");
        for length in [LONGEST_CHAIN + 1, 3_000] {
            assert_eq!(
                fault(&chain(length), "[]"),
                UnusableSchema::LongChain.to_string()
            );
        }
    }
}
