//! An API in a line for each operation, for a language model to read. It has no examples, which may be credentials.

use std::collections::HashSet;

use serde_json::Value;
use setpiece_common::json::plain;

use super::{Document, Operation, entries, items};
use crate::http::shortened;

/// How far into nested objects a line goes.
const DEPTH: usize = 3;
const LINE_CHARACTERS: usize = 600;

#[derive(Debug, Default)]
pub struct Outline(Vec<String>);

impl Document {
    pub fn outline(&self) -> Outline {
        let digest = self.digest();
        let server = digest.servers.first().map_or("", String::as_str);
        let prefix = url::Url::parse(server).map_or(server.to_owned(), |url| url.path().to_owned());
        let line = |operation: &Operation| {
            let mut line = format!("{} {}{}", operation.method, prefix.trim_end_matches('/'), operation.path);
            line.extend(operation.summary.or(operation.operation_id).map(|summary| format!(" ({summary})")));
            for parameter in operation.parameters.iter().filter(|it| matches!(it.place, "query" | "header")) {
                let mark = if parameter.required { "*" } else { "" };
                line +=
                    &format!("; {} {}{mark}: {}", parameter.place, parameter.name, self.shape(&parameter.schema, 1));
            }
            line.extend(
                operation
                    .request_body
                    .iter()
                    .map(|body| format!("; {} body {}", body.content_type, self.shape(&body.schema, DEPTH))),
            );
            shortened(&line, LINE_CHARACTERS)
        };
        Outline(digest.operations.iter().map(line).collect())
    }

    fn shape(&self, schema: &Value, depth: usize) -> String {
        let schema = self.resolve(schema);
        let joined = |parts: &mut dyn Iterator<Item = String>, glue| parts.take(30).collect::<Vec<_>>().join(glue);
        let choices =
            [("allOf", " & "), ("oneOf", "|"), ("anyOf", "|")].into_iter().find(|(key, _)| schema[key].is_array());
        let field = |(name, field): (&String, &Value)| {
            let mark = if items(&schema["required"]).any(|required| required == name) { "*" } else { "" };
            format!("{name}{mark}: {}", self.shape(field, depth - 1))
        };
        match choices {
            _ if schema["enum"].is_array() => joined(&mut items(&schema["enum"]).map(plain), "|"),
            Some((key, glue)) if depth > 0 => {
                joined(&mut items(&schema[key]).map(|it| self.shape(it, depth - 1)), glue)
            }
            _ if depth > 0 && schema["items"].is_object() => format!("[{}]", self.shape(&schema["items"], depth - 1)),
            _ if depth > 0 && schema["properties"].is_object() => {
                format!("{{{}}}", joined(&mut entries(&schema["properties"]).map(field), ", "))
            }
            _ => schema.get("format").or(schema.get("type")).map_or("any".into(), plain),
        }
    }
}

impl Outline {
    /// As many lines as fit, in their own order. If not all do, those that share the most words with `topic`.
    pub fn about(&self, topic: &str, mut bytes: usize) -> Vec<&str> {
        // Five letters are enough to tell words apart, and take `order` and `orders` for the same.
        let stems = |text: &str| -> HashSet<String> {
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
            words.map(|word| word.to_lowercase().trim_end_matches('s').chars().take(5).collect()).collect()
        };
        let wanted = stems(topic);
        let mut ranked: Vec<_> = self.0.iter().map(String::as_str).enumerate().collect();
        ranked.sort_by_cached_key(|(_, line)| std::cmp::Reverse(stems(line).intersection(&wanted).count()));
        ranked.retain(|(_, line)| bytes.checked_sub(line.len()).map(|left| bytes = left).is_some());
        ranked.sort();
        ranked.into_iter().map(|(_, line)| line).collect()
    }
}
