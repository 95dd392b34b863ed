//! A contract's skeleton: one step for each operation, in the document's order.

use serde_json::{Map, Value, json};
use setpiece_common::http::is_loopback;
use setpiece_common::json::plain;
use setpiece_common::text::tokens;

use super::digest::{Body, Digest, FORM, Operation, is_json};
use setpiece_checks::http::parse_base_url;
use setpiece_checks::scope::{each_string, url_escaped};
use setpiece_checks::source::to_yaml;

impl Digest<'_> {
    pub fn scaffold(&self) -> String {
        let mut text = String::from(
            "# Each step stands alone. Order them, chain them with `extract`, and fill in the skipped ones.\n",
        );
        let mut contract = json!({ "name": self.title });
        // A document often names a production server, and the steps include every DELETE.
        let is_local = |server: &&String| parse_base_url(server).is_ok_and(|url| is_loopback(&url));
        if let Some(local) = self.servers.iter().find(is_local) {
            contract["baseUrl"] = local.as_str().into();
        } else {
            text += "# Set `baseUrl` or give --base-url";
            if let Some(server) = self.servers.first() {
                let server = server.escape_default();
                text += &format!(", with any path that the document's {server} has");
            }
            text += ".\n";
        }
        contract["steps"] = self.operations.iter().map(step).collect();
        text + &to_yaml(&contract)
    }
}

/// Each thing that the document does not give is a gap, and a step with gaps is skipped.
fn step(operation: &Operation) -> Value {
    let mut gaps = Vec::new();
    let name = match operation.summary.or(operation.operation_id) {
        Some(name) => name.trim().to_owned(),
        None => format!("{} {}", operation.method, operation.path),
    };
    let mut step =
        json!({ "name": name, "method": operation.method, "path": path(operation, &mut gaps) });

    let mut query = Map::new();
    let mut headers = Map::new();
    let mut cookies = Vec::new();
    for parameter in operation
        .parameters
        .iter()
        .filter(|parameter| parameter.required && parameter.place != "path")
    {
        let name = parameter.name.to_owned();
        match (parameter.place, &parameter.example) {
            ("query", Some(Value::Object(fields))) => query.extend(fields.clone()),
            ("query", Some(example)) => _ = query.insert(name, example.clone()),
            ("header", Some(example)) if reqwest::header::HeaderName::try_from(&name).is_ok() => {
                _ = headers.insert(name, joined(example).into())
            }
            ("cookie", Some(example)) => cookies.push(format!("{name}={}", joined(example))),
            (place, _) => gaps.push(format!("no example for the {place} parameter `{name}`")),
        }
    }
    if !cookies.is_empty() {
        headers.insert("Cookie".into(), cookies.join("; ").into());
    }
    let body = operation
        .request_body
        .as_ref()
        .and_then(|body| body_field(body, &mut headers, &mut gaps));

    let mut fields = Vec::new();
    if !query.is_empty() {
        fields.push(("query", Value::Object(query)));
    }
    if !headers.is_empty() {
        fields.push(("headers", Value::Object(headers)));
    }
    fields.extend(body);
    for (key, value) in fields {
        if has_token(&value) {
            gaps.push(format!(
                "the example under `{key}` has double braces, which read as a token"
            ));
        }
        step[key] = value;
    }

    step["expect"] = expected_statuses(operation);
    if !gaps.is_empty() {
        step["skip"] = gaps.join("; ").into();
    }
    step
}

fn has_token(value: &Value) -> bool {
    let mut found = false;
    each_string(value, &mut |text| found |= tokens(text).next().is_some());
    found
}

/// The documented statuses of success, or if there are none, those of redirection.
fn expected_statuses(operation: &Operation) -> Value {
    let is_of = |status: &str, class: char| status.len() == 3 && status.starts_with(class);
    let has_success = operation.responses.keys().any(|status| is_of(status, '2'));
    let class = if has_success { '2' } else { '3' };
    let mut expected: Vec<Value> = Vec::new();
    for status in operation.responses.keys() {
        if !is_of(status, class) {
            continue;
        }
        if let Ok(number) = status.parse::<u16>() {
            expected.push(number.into());
        } else if status[1..].eq_ignore_ascii_case("xx") {
            expected.push(status.to_lowercase().into());
        }
    }
    match &expected[..] {
        [] => "2xx".into(),
        [only] => only.clone(),
        _ => expected.into(),
    }
}

/// A parameter with no example becomes a token, in a step that is skipped.
fn path(operation: &Operation, gaps: &mut Vec<String>) -> String {
    let mut parts = operation.path.split('{');
    let mut path = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').unwrap_or((part, ""));
        if let Some(example) = path_example(operation, name) {
            path += &url_escaped(&example);
        } else {
            gaps.push(format!("no example for the path parameter `{name}`"));
            path += &format!("{{{{{name}}}}}");
        }
        path += rest;
    }
    path
}

fn path_example(operation: &Operation, name: &str) -> Option<String> {
    let parameter = operation
        .parameters
        .iter()
        .find(|it| it.place == "path" && it.name == name)?;
    let example = joined(parameter.example.as_ref()?);
    // Nothing, or dots alone, would make this another path.
    if example.trim_matches('.').is_empty() || example.contains('{') {
        return None;
    }
    Some(example)
}

/// The step's `body` or `form`, with its key. It adds the `Content-Type` that the body needs.
fn body_field(
    body: &Body,
    headers: &mut Map<String, Value>,
    gaps: &mut Vec<String>,
) -> Option<(&'static str, Value)> {
    let content_type = body.content_type.as_str();
    let Some(mut example) = body.example.clone() else {
        gaps.push("no example for the body".into());
        return None;
    };
    if content_type.starts_with(FORM) && example.is_object() {
        return Some(("form", example));
    }
    if !is_json(content_type) && (!example.is_string() || content_type.starts_with("multipart/")) {
        gaps.push(format!(
            "the body is {content_type}, which has to be written by hand"
        ));
        return None;
    }
    // A `body` that is text is sent as it is, so a JSON string needs its quotes written out.
    let is_json_text = example
        .as_str()
        .is_some_and(|text| text.trim_start().starts_with(['{', '[']));
    let needs_quotes = is_json(content_type) && example.is_string() && !is_json_text;
    if needs_quotes {
        example = example.to_string().into();
    }
    if needs_quotes || !matches!(content_type, "application/json" | "*/*") {
        let concrete = if content_type.contains('*') {
            "application/json"
        } else {
            content_type
        };
        headers.insert("Content-Type".into(), concrete.into());
    }
    Some(("body", example))
}

/// An example as text, with commas between the items of a list.
fn joined(example: &Value) -> String {
    match example {
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        other => plain(other),
    }
}
