//! An API in a line for each operation, for a language model to read. It has no examples, which may be credentials.

use std::collections::HashSet;

use serde_json::{Value, json};
use setpiece_checks::value::Json;
use setpiece_common::text::shortened;

use super::document::{Document, server_path};
use super::operation::Operation;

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
        let servers = self.servers();
        let mut lines = Vec::new();
        for operation in &self.operations() {
            let own = operation.own_servers();
            let server = own.first().or(servers.first()).map_or("", String::as_str);
            let path = format!("{}{}", server_path(server), operation.path);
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
        let details = self.details(operation);
        if let Some(summary) = operation.summary().or(operation.id()) {
            parts.push(summary.to_owned());
        }
        for parameter in &details.parameters {
            if matches!(parameter.place, "query" | "header") {
                let mark = if parameter.required { "*" } else { "" };
                let shape = self.shape(&parameter.schema, 1);
                parts.push(format!(
                    "{} {}{mark}: {shape}",
                    parameter.place, parameter.name
                ));
            }
        }
        if let Some(body) = &details.request_body {
            let shape = self.shape(&body.schema, DEPTH);
            parts.push(format!("{} body {shape}", body.content_type));
        }
        parts.join("; ")
    }

    /// A schema in a few words, such as `{id*: integer, tags: [string]}`.
    fn shape(&self, schema: &Json, depth: usize) -> String {
        let schema = self.resolve(schema);
        let joined = |parts: &mut dyn Iterator<Item = String>, glue| {
            parts.take(30).collect::<Vec<_>>().join(glue)
        };
        let choices = [("allOf", " & "), ("oneOf", "|"), ("anyOf", "|")]
            .into_iter()
            .find(|(key, _)| schema[*key].is_array());
        let field = |(name, field): (&String, &Json)| {
            let mark = if schema["required"]
                .items()
                .iter()
                .any(|required| *required == name.as_str())
            {
                "*"
            } else {
                ""
            };
            format!("{name}{mark}: {}", self.shape(field, depth - 1))
        };
        match choices {
            _ if schema["enum"].is_array() => {
                joined(&mut schema["enum"].items().iter().map(Json::plain), "|")
            }
            Some((key, glue)) if depth > 0 => joined(
                &mut schema[key]
                    .items()
                    .iter()
                    .map(|it| self.shape(it, depth - 1)),
                glue,
            ),
            _ if depth > 0 && schema["items"].is_object() => {
                format!("[{}]", self.shape(&schema["items"], depth - 1))
            }
            _ if depth > 0 && schema["properties"].is_object() => {
                format!(
                    "{{{}}}",
                    joined(&mut schema["properties"].entries().map(field), ", ")
                )
            }
            _ => schema
                .get("format")
                .or(schema.get("type"))
                .map_or("any".into(), Json::plain),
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
