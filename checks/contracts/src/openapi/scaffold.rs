//! A contract's skeleton: one step for each operation, in the document's order.

use reqwest::header::HeaderName;
use setpiece_checks::http::{parse_base_url, parse_method};
use setpiece_checks::scope::url_escaped;
use setpiece_checks::value::{Json, Object};
use setpiece_checks::yaml;
use setpiece_common::http::is_loopback;
use setpiece_common::text::tokens;

use super::details::{Body, Details, FORM, MULTIPART, Parameter, is_json};
use super::document::Document;
use super::operation::{Filter, Operation};
use super::style::{Escape, Style};

const PLACES: [&str; 5] = ["path", "query", "querystring", "header", "cookie"];

/// A step as it is put together.
#[derive(Default)]
struct Draft {
    /// Parameters that `query` would write in another way. They are escaped, and go into the path.
    written_query: Vec<String>,
    query: Object,
    headers: Object,
    cookies: Vec<String>,
    /// With its key, such as `form`.
    body: Option<(&'static str, Json)>,
    /// What the document does not give, or a step cannot send. A step with a gap is skipped.
    gaps: Vec<String>,
}

impl Document {
    pub fn scaffold(&self, filter: &Filter) -> String {
        let mut text = String::from(
            "# Each step stands alone. Order them, chain them with `extract`, and fill in the skipped ones.\n",
        );
        let mut contract = vec![("name", self.title().into())];
        let servers = self.servers();
        // A document often names a production server, and the steps include every DELETE.
        let is_local = |server: &&String| parse_base_url(server).is_ok_and(|url| is_loopback(&url));
        let local = servers.iter().find(is_local);
        if let Some(local) = local {
            contract.push(("baseUrl", local.as_str().into()));
        } else {
            text += "# Set `baseUrl` or give --base-url";
            if let Some(server) = servers.first() {
                let server = server.escape_default();
                text += &format!(", with any path that the document's {server} has");
            }
            text += ".\n";
        }
        let server = local.or(servers.first()).map_or("", String::as_str);
        let mut steps = Vec::new();
        for operation in self.operations().iter().filter(|it| filter.accepts(it)) {
            steps.push(self.step(operation, server));
        }
        contract.push(("steps", Json::Array(steps)));
        text + &yaml::write(&Json::object(contract))
    }

    /// `server` is the one that the contract's base URL stands for.
    fn step(&self, operation: &Operation, server: &str) -> Json {
        let details = self.details(operation);
        let mut draft = Draft::default();
        if details.is_incomplete {
            draft
                .gaps
                .push("a reference to a part of the request leads nowhere".into());
        }
        if parse_method(&operation.method).is_err() {
            draft.gaps.push(format!(
                "a contract cannot send the method {}",
                operation.method
            ));
        }
        let is_the_same = |own: &String| own.trim_end_matches('/') == server.trim_end_matches('/');
        if let Some(own) = details.servers.first()
            && !details.servers.iter().any(is_the_same)
        {
            draft.gaps.push(format!(
                "it has its own server, {own}, and so needs a contract of its own"
            ));
        }
        let mut path = draft.path(operation.path, &details);
        for parameter in &details.parameters {
            let Parameter { name, place, .. } = parameter;
            if !PLACES.contains(place) {
                draft.gaps.push(format!(
                    "OpenAPI has no `in: {place}`, which the parameter `{name}` has"
                ));
            } else if parameter.required && *place != "path" {
                draft.add_parameter(parameter);
            }
        }
        if let Some(body) = &details.request_body {
            let has_meaning = !matches!(operation.method.as_str(), "GET" | "HEAD");
            if self.is_needed(body, has_meaning) {
                draft.add_body(body);
            } else if has_meaning && let Ok(Some(field)) = body_field(body) {
                draft.set_body(body, field);
            }
        }
        if !draft.written_query.is_empty() {
            path.push(if path.contains('?') { '&' } else { '?' });
            path += &draft.written_query.join("&");
        }

        let name = match operation.summary().or(operation.id()) {
            Some(name) => name.trim().to_owned(),
            None => format!("{} {}", operation.method, operation.path),
        };
        let mut step = vec![
            ("name", name.into()),
            ("method", operation.method.as_str().into()),
            ("path", path.into()),
        ];
        step.extend(draft.take_fields());
        step.push(("expect", expected_statuses(&details)));
        if !draft.gaps.is_empty() {
            step.push(("skip", draft.gaps.join("; ").into()));
        }
        Json::object(step)
    }

    /// A body is optional by default. But one with required fields is most often so by oversight.
    fn is_needed(&self, body: &Body, has_meaning: bool) -> bool {
        let has_required_fields = match self.follow(&body.schema) {
            Some(schema) => !schema["required"].items().is_empty(),
            None => true,
        };
        body.required.unwrap_or(has_meaning && has_required_fields)
    }
}

impl Draft {
    /// A parameter with no usable example becomes a token, in a step that is skipped.
    fn path(&mut self, template: &str, details: &Details) -> String {
        let mut parts = template.split('{');
        let mut path = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}').unwrap_or((part, ""));
            let parameter = details
                .parameters
                .iter()
                .find(|it| it.place == "path" && it.name == name);
            let text =
                parameter.and_then(|it| it.style.text(name, it.example.as_ref()?, url_escaped));
            // Nothing, or dots alone, would make this another path. Braces mark a placeholder.
            match text.filter(|text| !text.trim_matches('.').is_empty() && !text.contains("%7B")) {
                Some(text) => path += &text,
                None => {
                    self.gaps
                        .push(format!("no example for the path parameter `{name}`"));
                    path += &format!("{{{{{name}}}}}");
                }
            }
            path += rest;
        }
        path
    }

    fn add_parameter(&mut self, parameter: &Parameter) {
        let Parameter {
            name, place, style, ..
        } = parameter;
        let Some(example) = &parameter.example else {
            self.gaps
                .push(format!("no example for the {place} parameter `{name}`"));
            return;
        };
        if self.try_to_add(parameter, example).is_none() {
            let style = style.name();
            self.gaps.push(format!(
                "the example for the {place} parameter `{name}` cannot be written as {style}"
            ));
        }
    }

    fn try_to_add(&mut self, parameter: &Parameter, example: &Json) -> Option<()> {
        let Parameter {
            name, place, style, ..
        } = *parameter;
        match place {
            "query" if style.is_usual_for(example) => {
                self.query.insert(name.into(), example.clone());
            }
            "query" => self
                .written_query
                .extend(written_pairs(style, name, example, url_escaped)?),
            // The value is the whole query, and the parameter's name is not sent.
            "querystring" if style.name().starts_with(FORM) && example.is_object() => {
                self.written_query
                    .extend(written_pairs(Style::FORM, name, example, url_escaped)?);
            }
            "querystring" => self
                .written_query
                .push(style.text(name, example, url_escaped)?),
            "header" if HeaderName::try_from(name).is_ok() => {
                self.headers.insert(
                    name.into(),
                    style.text(name, example, str::to_owned)?.into(),
                );
            }
            "cookie" if style.name() == "cookie" => {
                self.cookies
                    .extend(written_pairs(style, name, example, str::to_owned)?);
            }
            "cookie" => self
                .cookies
                .extend(written_pairs(style, name, example, url_escaped)?),
            _ => return None,
        }
        Some(())
    }

    fn add_body(&mut self, body: &Body) {
        match body_field(body) {
            Ok(Some(field)) => self.set_body(body, field),
            Ok(None) => self.gaps.push("no example for the body".into()),
            Err(NeedsHandwork) => self.gaps.push(format!(
                "the body is {}, which has to be written by hand",
                body.content_type
            )),
        }
    }

    fn set_body(&mut self, body: &Body, (key, value): (&'static str, Json)) {
        let content_type = if body.content_type.contains('*') {
            "application/json"
        } else {
            body.content_type
        };
        let is_implied =
            key != "body" || (content_type == "application/json" && value.as_str().is_none());
        if !is_implied {
            self.headers
                .insert("Content-Type".into(), content_type.into());
        }
        self.body = Some((key, value));
    }

    /// The step's keys between `path` and `expect`.
    fn take_fields(&mut self) -> Vec<(&'static str, Json)> {
        if !self.cookies.is_empty() {
            self.headers
                .insert("Cookie".into(), self.cookies.join("; ").into());
        }
        let mut fields = Vec::new();
        for (key, map) in [("query", &mut self.query), ("headers", &mut self.headers)] {
            if !map.is_empty() {
                fields.push((key, Json::Object(std::mem::take(map))));
            }
        }
        fields.extend(self.body.take());
        for (key, value) in &fields {
            let mut has_token = false;
            value.each_string(&mut |text| has_token |= tokens(text).next().is_some());
            if has_token {
                self.gaps.push(format!(
                    "the example under `{key}` has double braces, which read as a token"
                ));
            }
        }
        fields
    }
}

/// Each as `name=value`.
fn written_pairs(style: Style, name: &str, value: &Json, escape: Escape) -> Option<Vec<String>> {
    let pairs = style.pairs(name, value, escape)?;
    Some(
        pairs
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect(),
    )
}

/// The body has an example, but no rule turns it into what has to be sent.
struct NeedsHandwork;

/// The step's `body`, `form` or `multipart`, with its key. `None` if there is no example.
fn body_field(body: &Body) -> Result<Option<(&'static str, Json)>, NeedsHandwork> {
    let Some(example) = &body.example else {
        return Ok(None);
    };
    let content_type = body.content_type;
    let is_text = example.as_str().is_some();
    let is_json_text = example
        .as_str()
        .is_some_and(|text| text.trim_start().starts_with(['{', '[']));
    let field = if content_type.starts_with(FORM) && example.is_object() {
        ("form", form_fields(body, example).ok_or(NeedsHandwork)?)
    } else if content_type.starts_with(MULTIPART) && is_plain_multipart(body, example) {
        ("multipart", example.clone())
    } else if is_json(content_type) && is_text && !is_json_text {
        // A `body` that is text is sent as it is, so a JSON string needs its quotes written out.
        ("body", example.to_string().into())
    } else if is_json(content_type) || (is_text && !content_type.starts_with("multipart/")) {
        ("body", example.clone())
    } else {
        return Err(NeedsHandwork);
    };
    Ok(Some(field))
}

fn form_fields(body: &Body, example: &Json) -> Option<Json> {
    let mut fields = Object::new();
    for (name, value) in example.entries() {
        let style = body.styles.get(name.as_str());
        // With no style of its own an object goes as JSON, which is how `form` sends a map.
        if style.is_none_or(|style| style.is_usual_for(value)) {
            fields.insert(name.clone(), value.clone());
            continue;
        }
        for (name, text) in style?.pairs(name, value, str::to_owned)? {
            if fields.insert(name, text.into()).is_some() {
                return None;
            }
        }
    }
    Some(Json::Object(fields))
}

/// Whether each part is a field of text. The example of a file is a name or a placeholder, and not its content.
fn is_plain_multipart(body: &Body, example: &Json) -> bool {
    example.is_object()
        && !body.has_files
        && body.styles.is_empty()
        && example.entries().all(|(_, it)| it.is_scalar())
}

/// The documented statuses of success, or if there are none, those of redirection.
fn expected_statuses(details: &Details) -> Json {
    let is_of = |status: &str, class: char| status.len() == 3 && status.starts_with(class);
    let has_success = details.responses.keys().any(|status| is_of(status, '2'));
    let class = if has_success { '2' } else { '3' };
    let mut expected: Vec<Json> = Vec::new();
    for status in details.responses.keys() {
        if !is_of(status, class) {
            continue;
        }
        if let Ok(number) = status.parse::<usize>() {
            expected.push(number.into());
        } else if status[1..].eq_ignore_ascii_case("xx") {
            expected.push(status.to_lowercase().into());
        }
    }
    match &expected[..] {
        [] => "2xx".into(),
        [only] => only.clone(),
        _ => Json::Array(expected),
    }
}
