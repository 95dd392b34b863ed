//! What an operation takes and gives, in one form for all versions.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use setpiece_checks::value::{Json, NULL, Object};

use super::document::Document;
use super::operation::Operation;
use super::style::Style;

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
pub(super) const MULTIPART: &str = "multipart/form-data";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details<'a> {
    /// The schemes that it accepts.
    pub security: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
    pub parameters: Vec<Parameter<'a>>,
    pub request_body: Option<Body<'a>>,
    pub responses: BTreeMap<&'a str, Answer<'a>>,
    /// Whether a reference to a part of its request leads nowhere.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_incomplete: bool,
}

#[derive(Serialize)]
pub struct Parameter<'a> {
    pub name: &'a str,
    #[serde(rename = "in")]
    pub place: &'a str,
    pub required: bool,
    #[serde(flatten)]
    pub style: Style<'a>,
    pub schema: Json,
    pub example: Option<Json>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body<'a> {
    pub content_type: &'a str,
    /// `None` if the document does not say.
    pub required: Option<bool>,
    pub schema: Json,
    pub example: Option<Json>,
    /// For the fields of a form that are not written in the usual way.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub styles: BTreeMap<&'a str, Style<'a>>,
    /// Whether a field of the form is a file.
    #[serde(skip)]
    pub has_files: bool,
}

#[derive(Serialize)]
pub struct Answer<'a> {
    pub description: &'a Json,
    pub schema: &'a Json,
}

impl Details<'_> {
    pub(super) fn schemas(&self) -> Vec<&Json> {
        let mut schemas: Vec<_> = self.request_body.iter().map(|body| &body.schema).collect();
        schemas.extend(self.parameters.iter().map(|parameter| &parameter.schema));
        schemas.extend(self.responses.values().map(|answer| answer.schema));
        schemas
    }
}

impl Document {
    pub(super) fn details<'a>(&'a self, operation: &Operation<'a>) -> Details<'a> {
        let written = operation.written;
        // An operation's own parameter replaces its path's of the same name.
        let mut all: Vec<&Json> = Vec::new();
        for list in [&operation.item["parameters"], &written["parameters"]] {
            for parameter in self.resolve(list).items() {
                let parameter = self.resolve(parameter);
                all.retain(|it| it["name"] != parameter["name"] || it["in"] != parameter["in"]);
                all.push(parameter);
            }
        }
        let mut responses = BTreeMap::new();
        for (status, response) in operation.responses(self) {
            let response = self.resolve(response);
            let holder = self
                .preferred(&response["content"])
                .map_or(response, |(_, media)| media);
            let answer = Answer {
                description: &response["description"],
                schema: holder.get("schema").unwrap_or(&holder["itemSchema"]),
            };
            responses.insert(status.as_str(), answer);
        }
        let security = written.get("security").unwrap_or(&self.root["security"]);
        let is_broken = |value| self.follow(value).is_none();
        Details {
            security: security
                .items()
                .iter()
                .flat_map(Json::entries)
                .map(|(name, _)| name.as_str())
                .collect(),
            servers: operation.own_servers(),
            parameters: all
                .iter()
                .filter(|it| it["in"] != "body" && it["in"] != "formData")
                .filter_map(|it| self.parameter(it))
                .collect(),
            request_body: self
                .body(written)
                .or_else(|| self.swagger_body(written, &all)),
            responses,
            is_incomplete: written.is_null()
                || all.iter().any(|parameter| parameter.is_null())
                || is_broken(&written["parameters"])
                || is_broken(&written["requestBody"]),
        }
    }

    fn parameter<'a>(&'a self, written: &'a Json) -> Option<Parameter<'a>> {
        let place = written["in"].as_str()?;
        let (holder, style) = match self.preferred(&written["content"]) {
            Some((content_type, media)) => (media, Style::of_content(content_type)),
            None if self.is_swagger() => (written, Style::of_swagger(written, place)),
            None => (written, Style::of(written, place)),
        };
        Some(Parameter {
            name: written["name"].as_str()?,
            place,
            required: written["required"].is_true() || place == "path",
            style,
            schema: schema_of(holder),
            example: self
                .given_example(written)
                .or_else(|| self.example_of(holder)),
        })
    }

    fn body<'a>(&'a self, operation: &'a Json) -> Option<Body<'a>> {
        let body = self.follow(operation.get("requestBody")?)?;
        let (content_type, media) = self.preferred(&body["content"]).unwrap_or(("", &NULL));
        let mut styles = BTreeMap::new();
        for (field, encoding) in media["encoding"].entries() {
            let style = match encoding["contentType"].as_str() {
                Some(content_type) if encoding.get("style").is_none() => {
                    Style::of_content(content_type)
                }
                _ => Style::of(encoding, "query"),
            };
            styles.insert(field.as_str(), style);
        }
        Some(Body {
            content_type,
            required: body.get("required").map(Json::is_true),
            schema: media["schema"].clone(),
            example: self.example_of(media),
            has_files: self.has_files(&self.resolve(&media["schema"])["properties"]),
            styles,
        })
    }

    /// Swagger 2.0 has a body, or the fields of a form, among the parameters.
    fn swagger_body<'a>(
        &'a self,
        operation: &'a Json,
        parameters: &[&'a Json],
    ) -> Option<Body<'a>> {
        let consumes = operation.get("consumes").unwrap_or(&self.root["consumes"]);
        let consumes: Vec<_> = consumes.items().iter().filter_map(Json::as_str).collect();
        let offered = |wanted: &str| consumes.iter().copied().find(|name| name.contains(wanted));
        if let Some(body) = parameters.iter().find(|it| it["in"] == "body") {
            return Some(Body {
                content_type: offered("json")
                    .or(consumes.first().copied())
                    .unwrap_or("application/json"),
                required: body.get("required").map(Json::is_true),
                schema: body["schema"].clone(),
                example: self.example_of(body),
                styles: BTreeMap::new(),
                has_files: false,
            });
        }

        let mut required = Vec::new();
        let mut properties = Object::new();
        let mut examples = Object::new();
        let mut styles = BTreeMap::new();
        let mut is_complete = true;
        let fields = parameters.iter().filter(|it| it["in"] == "formData");
        for field in fields.filter_map(|it| self.parameter(it)) {
            if field.required {
                required.push(field.name.into());
                is_complete &= field.example.is_some();
            }
            if let Some(example) = field.example {
                examples.insert(field.name.into(), example);
            }
            if field.schema["type"] == "array" {
                styles.insert(field.name, field.style);
            }
            properties.insert(field.name.into(), field.schema);
        }
        if properties.is_empty() {
            return None;
        }
        let properties = Json::Object(properties);
        Some(Body {
            has_files: self.has_files(&properties),
            content_type: offered(FORM).or(offered(MULTIPART)).unwrap_or(FORM),
            required: Some(!required.is_empty()),
            example: (is_complete && !examples.is_empty()).then_some(Json::Object(examples)),
            schema: Json::object([
                ("type", "object".into()),
                ("required", Json::Array(required)),
                ("properties", properties),
            ]),
            styles,
        })
    }

    fn has_files(&self, properties: &Json) -> bool {
        properties.entries().any(|(_, field)| {
            let field = self.resolve(field);
            let item = self.resolve(field.get("items").unwrap_or(field));
            item["type"] == "file"
                || item["format"] == "binary"
                || item.get("contentMediaType").is_some()
        })
    }

    /// JSON if it is offered, then a form, then the first.
    fn preferred<'a>(&'a self, content: &'a Json) -> Option<(&'a str, &'a Json)> {
        let rank = |name: &str| (!is_json(name), !name.starts_with(FORM));
        let (name, media) = content.entries().min_by_key(|(name, _)| rank(name))?;
        Some((name, self.resolve(media)))
    }
}

/// Whether it is one JSON value, and not a stream of them such as `application/x-ndjson`.
pub(super) fn is_json(content_type: &str) -> bool {
    let essence = content_type
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json") || essence == "*/*"
}

/// In Swagger 2.0 a parameter has no `schema`, and its other keys are one.
fn schema_of(parameter: &Json) -> Json {
    if let Some(schema) = parameter.get("schema") {
        return schema.clone();
    }
    let mut schema = Object::new();
    for (key, value) in parameter.entries() {
        if !["name", "in", "required"].contains(&key.as_str()) {
            schema.insert(key.clone(), value.clone());
        }
    }
    Json::Object(schema)
}
