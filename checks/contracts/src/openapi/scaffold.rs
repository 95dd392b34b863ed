//! A contract's skeleton: one step for each operation, in the document's order.

use serde_json::{Map, Value, json};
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
        match self.servers.iter().find(|server| {
            parse_base_url(server).is_ok_and(|url| setpiece_common::http::is_loopback(&url))
        }) {
            Some(local) => contract["baseUrl"] = local.as_str().into(),
            None => {
                let named = self.servers.first().map(|server| {
                    format!(
                        ", with any path that the document's {} has",
                        server.escape_default()
                    )
                });
                text += &format!(
                    "# Set `baseUrl` or give --base-url{}.\n",
                    named.unwrap_or_default()
                );
            }
        }
        contract["steps"] = self.operations.iter().map(step).collect();
        text + &to_yaml(&contract)
    }
}

fn step(operation: &Operation) -> Value {
    let mut gaps = Vec::new();
    let name = operation.summary.or(operation.operation_id).map_or_else(
        || format!("{} {}", operation.method, operation.path),
        |name| name.trim().to_owned(),
    );
    let mut step =
        json!({ "name": name, "method": operation.method, "path": path(operation, &mut gaps) });

    let (mut query, mut headers, mut cookies) = (Map::new(), Map::new(), Vec::new());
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
    headers.extend((!cookies.is_empty()).then(|| ("Cookie".into(), cookies.join("; ").into())));
    let body = operation.request_body.as_ref().and_then(|body| {
        body_field(body, &mut headers)
            .map_err(|gap| gaps.push(gap))
            .ok()
    });
    let maps = [("query", query), ("headers", headers)]
        .into_iter()
        .filter(|(_, map)| !map.is_empty())
        .map(|(key, map)| (key, map.into()));
    for (key, value) in maps.chain(body) {
        let mut has_token = false;
        each_string(&value, &mut |text| {
            has_token |= tokens(text).next().is_some()
        });
        gaps.extend(has_token.then(|| {
            format!("the example under `{key}` has double braces, which read as a token")
        }));
        step[key] = value;
    }

    let documented = |class| {
        operation
            .responses
            .keys()
            .filter(move |status| status.len() == 3 && status.starts_with(class))
    };
    let expected = if documented('2').next().is_some() {
        documented('2')
    } else {
        documented('3')
    };
    let expected: Vec<Value> = expected
        .filter_map(|status| {
            status.parse::<u16>().ok().map(Value::from).or(status[1..]
                .eq_ignore_ascii_case("xx")
                .then(|| status.to_lowercase().into()))
        })
        .collect();
    step["expect"] = match &expected[..] {
        [] => "2xx".into(),
        [only] => only.clone(),
        _ => expected.into(),
    };
    if !gaps.is_empty() {
        step["skip"] = gaps.join("; ").into();
    }
    step
}

/// A parameter with no example becomes a token, in a step that is skipped.
fn path(operation: &Operation, gaps: &mut Vec<String>) -> String {
    let mut parts = operation.path.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |path, part| {
        let (name, rest) = part.split_once('}').unwrap_or((part, ""));
        let example = operation
            .parameters
            .iter()
            .find(|it| it.place == "path" && it.name == name)
            .and_then(|it| it.example.as_ref());
        let example = example
            .map(joined)
            .filter(|example| !example.trim_matches('.').is_empty() && !example.contains('{'));
        gaps.extend(
            example
                .is_none()
                .then(|| format!("no example for the path parameter `{name}`")),
        );
        path + &example.map_or_else(
            || format!("{{{{{name}}}}}"),
            |example| url_escaped(&example),
        ) + rest
    })
}

fn body_field(
    body: &Body,
    headers: &mut Map<String, Value>,
) -> Result<(&'static str, Value), String> {
    let content_type = body.content_type.as_str();
    let example = body.example.clone().ok_or("no example for the body")?;
    if content_type.starts_with(FORM) && example.is_object() {
        return Ok(("form", example));
    }
    if !is_json(content_type) && (!example.is_string() || content_type.starts_with("multipart/")) {
        return Err(format!(
            "the body is {content_type}, which has to be written by hand"
        ));
    }
    // As a `body`, text is sent as it is.
    let is_json_text = example
        .as_str()
        .is_some_and(|text| text.trim_start().starts_with(['{', '[']));
    let needs_quotes = is_json(content_type) && example.is_string() && !is_json_text;
    if needs_quotes || !matches!(content_type, "application/json" | "*/*") {
        headers.insert(
            "Content-Type".into(),
            if content_type.contains('*') {
                "application/json"
            } else {
                content_type
            }
            .into(),
        );
    }
    Ok((
        "body",
        if needs_quotes {
            example.to_string().into()
        } else {
            example
        },
    ))
}

fn joined(example: &Value) -> String {
    example.as_array().map_or_else(
        || plain(example),
        |items| items.iter().map(plain).collect::<Vec<_>>().join(","),
    )
}
