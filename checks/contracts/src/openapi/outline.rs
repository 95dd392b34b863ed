//! An API in a line for each operation, for a language model to read. It has no examples, which may be credentials.

use std::collections::HashSet;

use serde_json::{Value, json};
use setpiece_common::json::plain;
use setpiece_common::text::shortened;

use super::digest::Operation;
use super::document::{Document, entries, items};

/// How far into nested objects a line goes.
const DEPTH: usize = 3;
const ABOUT_CHARACTERS: usize = 600;

#[derive(Debug, Default)]
pub struct Outline(Vec<Line>);

#[derive(Debug)]
struct Line {
    operation: Value,
    bytes: usize,
    stems: HashSet<String>,
}

impl Document {
    pub fn outline(&self) -> Outline {
        let digest = self.digest();
        let server = digest.servers.first().map_or("", String::as_str);
        let prefix = url::Url::parse(server).map_or(server.to_owned(), |url| url.path().to_owned());
        let mut lines = Vec::new();
        for operation in &digest.operations {
            let path = format!("{}{}", prefix.trim_end_matches('/'), operation.path);
            let about = shortened(&self.summarize(operation), ABOUT_CHARACTERS);
            lines.push(Line::from(
                json!({ "action": operation.method, "path": path, "about": about }),
            ));
        }
        Outline(lines)
    }

    /// What an operation is for, and what it takes. A `*` marks what is required.
    fn summarize(&self, operation: &Operation) -> String {
        let mut parts = Vec::new();
        if let Some(summary) = operation.summary.or(operation.operation_id) {
            parts.push(summary.to_owned());
        }
        for parameter in &operation.parameters {
            if matches!(parameter.place, "query" | "header") {
                let mark = if parameter.required { "*" } else { "" };
                let shape = self.shape(&parameter.schema, 1);
                parts.push(format!(
                    "{} {}{mark}: {shape}",
                    parameter.place, parameter.name
                ));
            }
        }
        if let Some(body) = &operation.request_body {
            let shape = self.shape(&body.schema, DEPTH);
            parts.push(format!("{} body {shape}", body.content_type));
        }
        parts.join("; ")
    }

    /// A schema in a few words, such as `{id*: integer, tags: [string]}`.
    fn shape(&self, schema: &Value, depth: usize) -> String {
        let schema = self.resolve(schema);
        let joined = |parts: &mut dyn Iterator<Item = String>, glue| {
            parts.take(30).collect::<Vec<_>>().join(glue)
        };
        let choices = [("allOf", " & "), ("oneOf", "|"), ("anyOf", "|")]
            .into_iter()
            .find(|(key, _)| schema[key].is_array());
        let field = |(name, field): (&String, &Value)| {
            let mark = if items(&schema["required"]).any(|required| required == name) {
                "*"
            } else {
                ""
            };
            format!("{name}{mark}: {}", self.shape(field, depth - 1))
        };
        match choices {
            _ if schema["enum"].is_array() => joined(&mut items(&schema["enum"]).map(plain), "|"),
            Some((key, glue)) if depth > 0 => joined(
                &mut items(&schema[key]).map(|it| self.shape(it, depth - 1)),
                glue,
            ),
            _ if depth > 0 && schema["items"].is_object() => {
                format!("[{}]", self.shape(&schema["items"], depth - 1))
            }
            _ if depth > 0 && schema["properties"].is_object() => {
                format!(
                    "{{{}}}",
                    joined(&mut entries(&schema["properties"]).map(field), ", ")
                )
            }
            _ => schema
                .get("format")
                .or(schema.get("type"))
                .map_or("any".into(), plain),
        }
    }
}

impl Outline {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As many lines as fit, in their own order. If not all do, those that share the most words with `topic`.
    pub fn about(&self, topic: &str, mut bytes: usize) -> Vec<&Value> {
        let wanted = stems(topic);
        let mut ranked: Vec<_> = self.0.iter().enumerate().collect();
        ranked.sort_by_cached_key(|(_, line)| {
            std::cmp::Reverse(wanted.intersection(&line.stems).count())
        });
        let mut kept = Vec::new();
        for (place, line) in ranked {
            if line.bytes <= bytes {
                bytes -= line.bytes;
                kept.push((place, &line.operation));
            }
        }
        kept.sort_by_key(|(place, _)| *place);
        kept.into_iter().map(|(_, operation)| operation).collect()
    }
}

impl From<Value> for Line {
    fn from(operation: Value) -> Self {
        let text = operation.to_string();
        Self {
            operation,
            bytes: text.len(),
            stems: stems(&text),
        }
    }
}

/// Five letters are enough to tell words apart, and take `order` and `orders` for the same.
fn stems(text: &str) -> HashSet<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 2);
    words
        .map(|word| {
            word.to_lowercase()
                .trim_end_matches('s')
                .chars()
                .take(5)
                .collect()
        })
        .collect()
}
