//! A document's operations, in one form for all versions.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value, json};
use setpiece_common::json::plain;

use super::document::{Document, NULL, entries, items};

const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];
pub(super) const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest<'a> {
    pub title: String,
    pub openapi: String,
    pub servers: Vec<String>,
    pub operation_count: usize,
    pub operations: Vec<Operation<'a>>,
    /// What each `$ref` in the operations stands for. References are kept, since schemas may recurse.
    pub schemas: BTreeMap<&'a str, &'a Value>,
    pub security_schemes: &'a Value,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation<'a> {
    pub method: String,
    pub path: &'a str,
    pub operation_id: Option<&'a str>,
    pub summary: Option<&'a str>,
    pub deprecated: bool,
    /// The schemes that it accepts.
    pub security: BTreeSet<&'a str>,
    pub parameters: Vec<Parameter<'a>>,
    pub request_body: Option<Body>,
    pub responses: BTreeMap<&'a str, Answer<'a>>,
}

#[derive(Serialize)]
pub struct Parameter<'a> {
    pub name: &'a str,
    #[serde(rename = "in")]
    pub place: &'a str,
    pub required: bool,
    pub schema: Value,
    pub example: Option<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    pub content_type: String,
    pub required: bool,
    pub schema: Value,
    pub example: Option<Value>,
}

#[derive(Serialize)]
pub struct Answer<'a> {
    pub description: &'a Value,
    pub schema: &'a Value,
}

impl Document {
    pub fn digest(&self) -> Digest<'_> {
        let root = &self.root;
        let mut operations = Vec::new();
        let mut used = Vec::new();
        for (path, written) in entries(&root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
            used.push(written);
            let item = self.resolve(written);
            for (method, operation) in entries(item) {
                let is_method = METHODS.contains(&method.to_ascii_lowercase().as_str());
                if is_method && operation.is_object() {
                    operations.push(self.operation(path, method, item, operation));
                }
            }
        }
        let (schemas, mut warnings) = self.references(used);
        let webhooks = entries(&root["webhooks"]).count();
        if webhooks > 0 {
            warnings.push(format!(
                "webhooks ({webhooks}) are calls that the API makes, so they are not operations"
            ));
        }
        Digest {
            title: root["info"]
                .get("title")
                .filter(|title| !title.is_null())
                .map_or("API".into(), plain),
            openapi: self.version(),
            servers: self.servers(),
            operation_count: operations.len(),
            operations,
            schemas,
            security_schemes: root
                .get("securityDefinitions")
                .unwrap_or(&root["components"]["securitySchemes"]),
            warnings,
        }
    }

    fn servers(&self) -> Vec<String> {
        let root = &self.root;
        let mut servers = Vec::new();
        for server in items(&root["servers"]) {
            let Some(template) = server["url"].as_str() else {
                continue;
            };
            let mut url = template.to_owned();
            for (name, variable) in entries(&server["variables"]) {
                url = url.replace(&format!("{{{name}}}"), &plain(&variable["default"]));
            }
            servers.push(url);
        }

        // Swagger 2.0 gives its one server in three parts.
        let mut url = String::new();
        if let Some(host) = root["host"].as_str() {
            let scheme = root["schemes"][0].as_str().unwrap_or("https");
            url = format!("{scheme}://{host}");
        }
        url += root["basePath"].as_str().unwrap_or_default();
        if !url.is_empty() {
            servers.push(url);
        }
        servers
    }

    fn operation<'a>(
        &'a self,
        path: &'a str,
        method: &str,
        item: &'a Value,
        operation: &'a Value,
    ) -> Operation<'a> {
        // An operation's own parameter replaces its path's of the same name.
        let own: Vec<_> = items(&operation["parameters"])
            .map(|parameter| self.resolve(parameter))
            .collect();
        let shared = items(&item["parameters"]).map(|parameter| self.resolve(parameter));
        let shared = shared.filter(|shared| {
            !own.iter()
                .any(|own| own["name"] == shared["name"] && own["in"] == shared["in"])
        });
        let all: Vec<_> = shared.chain(own.iter().copied()).collect();
        let answer = |(status, response): (&'a String, &'a Value)| {
            let response = self.resolve(response);
            let schema = preferred(&response["content"])
                .map_or(&response["schema"], |(_, media)| &media["schema"]);
            (
                status.as_str(),
                Answer {
                    description: &response["description"],
                    schema,
                },
            )
        };
        Operation {
            method: method.to_ascii_uppercase(),
            path,
            operation_id: operation["operationId"].as_str(),
            summary: operation["summary"].as_str(),
            deprecated: operation["deprecated"] == true,
            security: items(operation.get("security").unwrap_or(&self.root["security"]))
                .flat_map(entries)
                .map(|(name, _)| name.as_str())
                .collect(),
            parameters: all
                .iter()
                .filter(|it| it["in"] != "body" && it["in"] != "formData")
                .filter_map(|it| self.parameter(it))
                .collect(),
            request_body: self
                .body(operation)
                .or_else(|| self.swagger_body(operation, &all)),
            responses: entries(&operation["responses"])
                .filter(|(status, _)| !status.starts_with("x-"))
                .map(answer)
                .collect(),
        }
    }

    fn parameter<'a>(&self, written: &'a Value) -> Option<Parameter<'a>> {
        let holder = preferred(&written["content"]).map_or(written, |(_, media)| media);
        let place = written["in"].as_str()?;
        Some(Parameter {
            name: written["name"].as_str()?,
            place,
            required: written["required"] == true || place == "path",
            schema: schema_of(holder),
            example: self.example_of(holder),
        })
    }

    fn body(&self, operation: &Value) -> Option<Body> {
        let body = self.resolve(operation.get("requestBody")?);
        let (content_type, media) =
            preferred(&body["content"]).map_or(("", &NULL), |(name, media)| (name.as_str(), media));
        Some(Body {
            content_type: content_type.into(),
            required: body["required"] == true,
            schema: media["schema"].clone(),
            example: self.example_of(media),
        })
    }

    /// Swagger 2.0 has a body, or the fields of a form, among the parameters.
    fn swagger_body(&self, operation: &Value, parameters: &[&Value]) -> Option<Body> {
        let consumes: Vec<_> = items(operation.get("consumes").unwrap_or(&self.root["consumes"]))
            .filter_map(Value::as_str)
            .collect();
        let content_type = |wanted: &str, default: &str| {
            consumes
                .iter()
                .find(|name| name.contains(wanted))
                .or(consumes.first())
                .unwrap_or(&default)
                .to_string()
        };
        if let Some(body) = parameters.iter().find(|it| it["in"] == "body") {
            return Some(Body {
                content_type: content_type("json", "application/json"),
                required: body["required"] == true,
                schema: body["schema"].clone(),
                example: self.example_of(body),
            });
        }
        let fields: Vec<_> = parameters
            .iter()
            .filter(|it| it["in"] == "formData")
            .filter_map(|it| self.parameter(it))
            .collect();
        if fields.is_empty() {
            return None;
        }
        let required: Vec<_> = fields
            .iter()
            .filter(|field| field.required)
            .map(|field| field.name)
            .collect();
        let examples: Map<_, _> = fields
            .iter()
            .filter_map(|field| Some((field.name.to_owned(), field.example.clone()?)))
            .collect();
        let properties: Map<_, _> = fields
            .iter()
            .map(|field| (field.name.to_owned(), field.schema.clone()))
            .collect();
        let is_complete = required.iter().all(|name| examples.contains_key(*name));
        let example = if is_complete && !examples.is_empty() {
            Some(examples.into())
        } else {
            None
        };
        Some(Body {
            content_type: content_type(FORM, FORM),
            required: !required.is_empty(),
            example,
            schema: json!({ "type": "object", "required": required, "properties": properties }),
        })
    }

    /// The schemas that `unvisited` leads to, and a warning for each reference that leads nowhere.
    fn references<'a>(
        &'a self,
        mut unvisited: Vec<&'a Value>,
    ) -> (BTreeMap<&'a str, &'a Value>, Vec<String>) {
        let mut targets = BTreeMap::new();
        let mut broken = BTreeSet::new();
        while let Some(value) = unvisited.pop() {
            unvisited.extend(items(value));
            unvisited.extend(entries(value).map(|(_, inner)| inner));
            let Some(reference) = value["$ref"].as_str() else {
                continue;
            };
            let Some(target) = self.target(reference) else {
                broken.insert(reference);
                continue;
            };
            let is_new = targets.insert(reference, target).is_none();
            if is_new {
                unvisited.push(target);
            }
        }
        targets.retain(|reference, _| !is_inlined(reference));
        let mut warnings = Vec::new();
        for reference in broken {
            warnings.push(format!(
                "the reference {reference} is not in this document, and is not followed"
            ));
        }
        (targets, warnings)
    }
}

/// Whether a reference leads to something that the digest writes out in place, and so need not list.
fn is_inlined(reference: &str) -> bool {
    const INLINED: [&str; 6] = [
        "parameters",
        "responses",
        "requestBodies",
        "examples",
        "headers",
        "pathItems",
    ];
    let path = reference
        .trim_start_matches("#/")
        .trim_start_matches("components/");
    match path.split_once('/') {
        Some((kind, name)) => INLINED.contains(&kind) && !name.contains('/'),
        None => false,
    }
}

/// JSON if it is offered, then a form, then the first.
fn preferred(content: &Value) -> Option<(&String, &Value)> {
    entries(content).min_by_key(|(name, _)| (!is_json(name), !name.starts_with(FORM)))
}

pub(super) fn is_json(content_type: &str) -> bool {
    content_type.contains("json") || content_type == "*/*"
}

/// In Swagger 2.0 a parameter has no `schema`, and its other keys are one.
fn schema_of(parameter: &Value) -> Value {
    if let Some(schema) = parameter.get("schema") {
        return schema.clone();
    }
    let mut schema = Map::new();
    for (key, value) in entries(parameter) {
        if !["name", "in", "required"].contains(&key.as_str()) {
            schema.insert(key.clone(), value.clone());
        }
    }
    Value::Object(schema)
}
