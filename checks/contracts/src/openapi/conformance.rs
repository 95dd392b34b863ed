//! Checking a run's answers against a document, and noting which of its operations the run covers.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use reqwest::{Method, StatusCode};
use serde::Serialize;
use setpiece_checks::http::{Request, Response};
use setpiece_checks::value::{Json, parse_lenient};
use url::Url;

use super::details::is_json;
use super::document::Document;
use super::operation::Operation;
use super::routes::find_operation;
use super::schema::{UnusableSchema, Validator};

/// How far `allOf` and the like are followed to see what kind of value a schema is for.
const DEEPEST_COMBINATION: usize = 6;

/// All the contracts of a run share one.
pub struct Conformance<'a> {
    document: &'a Document,
    servers: Vec<String>,
    operations: Vec<Operation<'a>>,
    /// By the schema's address. Each is made on first use, since a large document has thousands.
    validators: RefCell<HashMap<*const Json, Result<Validator, UnusableSchema>>>,
    /// Positions in `operations`.
    covered: RefCell<BTreeSet<usize>>,
    unlisted: RefCell<BTreeSet<(String, u64)>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub operation_count: usize,
    pub covered_count: usize,
    /// Each as `GET /orders`.
    pub uncovered: Vec<String>,
    /// The steps with a request that is not in the document, each as `FILE:LINE`.
    pub unlisted_steps: Vec<String>,
    /// The patterns in the answers' schemas that are beyond our regular expressions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked_patterns: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the answer is not as the document has it for {operation}")]
pub(crate) struct Mismatch {
    operation: String,
    source: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the status {0} is not listed")]
    Status(u16),
    #[error("the header {0} is missing")]
    MissingHeader(String),
    #[error("the content type is {actual}, and not {listed}")]
    ContentType { actual: String, listed: String },
    #[error("the body is not JSON")]
    NotJson,
    #[error("the body is not JSON, which has no NaN or Infinity")]
    NotFinite,
    #[error("{0}")]
    Body(String),
    #[error("the document's schema cannot be used")]
    Schema(#[source] UnusableSchema),
}

impl<'a> Conformance<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            servers: document.servers(),
            operations: document.operations(),
            validators: RefCell::default(),
            covered: RefCell::default(),
            unlisted: RefCell::default(),
        }
    }

    /// A request that is not in the document, such as one for a login page, is noted by its step's file and line.
    pub(crate) fn check(
        &self,
        base_url: &Url,
        (request, response): &(Request, Response),
        (file, line): (&str, u64),
    ) -> Result<(), Mismatch> {
        let method = request.method.as_str();
        let found = find_operation(
            &self.operations,
            &self.servers,
            base_url,
            method,
            &request.url,
        );
        let Some(position) = found else {
            self.unlisted.borrow_mut().insert((file.to_owned(), line));
            return Ok(());
        };
        self.covered.borrow_mut().insert(position);
        let operation = &self.operations[position];
        self.check_answer(operation, request, response)
            .map_err(|source| Mismatch {
                operation: format!("{} {}", operation.method, operation.path),
                source,
            })
    }

    fn check_answer(
        &self,
        operation: &Operation<'a>,
        request: &Request,
        response: &Response,
    ) -> Result<(), Fault> {
        let listed = self.listed_response(operation, response.status)?;
        for (name, header) in listed["headers"].entries() {
            if self.document.resolve(header)["required"].is_true()
                && response.header(name).is_none()
            {
                return Err(Fault::MissingHeader(name.clone()));
            }
        }
        let has_no_body = request.method == Method::HEAD
            || matches!(
                response.status,
                StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
            );
        if has_no_body {
            return Ok(());
        }
        match self.json_schema(operation, listed, response)? {
            Some(schema) => self.check_body(schema, response),
            None => Ok(()),
        }
    }

    /// The response for this status, or else for its class, or else the default.
    fn listed_response(
        &self,
        operation: &Operation<'a>,
        status: StatusCode,
    ) -> Result<&'a Json, Fault> {
        let status = status.as_u16();
        for wanted in [
            status.to_string(),
            format!("{}XX", status / 100),
            "default".into(),
        ] {
            let mut responses = operation.responses(self.document);
            if let Some((_, response)) =
                responses.find(|(key, _)| key.eq_ignore_ascii_case(&wanted))
            {
                let broken = || Fault::Schema(UnusableSchema::Reference(response["$ref"].plain()));
                return self.document.follow(response).ok_or_else(broken);
            }
        }
        Err(Fault::Status(status))
    }

    /// Checks the content type, and gives the schema that a JSON body has to fit.
    fn json_schema(
        &self,
        operation: &Operation<'a>,
        listed: &'a Json,
        response: &Response,
    ) -> Result<Option<&'a Json>, Fault> {
        let mut offered: Vec<(&str, &Json)> = Vec::new();
        for (content_type, media) in listed["content"].entries() {
            offered.push((content_type, self.document.resolve(media)));
        }
        // Swagger 2.0 has one schema for all the types that an operation produces.
        if listed.get("schema").is_some() {
            let produces = operation
                .written
                .get("produces")
                .unwrap_or(&self.document.root["produces"]);
            offered.extend(
                produces
                    .items()
                    .iter()
                    .filter_map(|it| Some((it.as_str()?, listed))),
            );
            if offered.is_empty() {
                offered.push(("*/*", listed));
            }
        }
        if offered.is_empty() {
            return Ok(None);
        }

        let actual = response
            .media_type()
            .map_or("missing".into(), |it| it.essence_str().to_owned());
        let any_subtype = format!("{}/*", actual.split('/').next().unwrap_or_default());
        for wanted in [&actual, &any_subtype, "*/*"] {
            let is_wanted = |name: &str| {
                name.split(';')
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .eq_ignore_ascii_case(wanted)
            };
            let Some((_, media)) = offered.iter().find(|(name, _)| is_wanted(name)) else {
                continue;
            };
            // Many generators write `*/*` for JSON, and an error page must not pass for an object.
            let implies_json = wanted == "*/*"
                && !actual.ends_with("xml")
                && self.describes_json(&media["schema"], DEEPEST_COMBINATION);
            return Ok(media
                .get("schema")
                .filter(|_| is_json(&actual) || implies_json));
        }
        let names: Vec<_> = offered.iter().map(|(name, _)| *name).collect();
        let listed = names.join(" or ");
        Err(Fault::ContentType { actual, listed })
    }

    /// Whether the schema is for something other than text or a file.
    fn describes_json(&self, schema: &Json, depth: usize) -> bool {
        let schema = self.document.resolve(schema);
        if let Some(kind) = schema.get("type") {
            let is_text = |kind: &Json| *kind == "string" || *kind == "file";
            return !is_text(kind) && !kind.items().iter().any(is_text);
        }
        let keywords = ["properties", "additionalProperties", "required", "items"];
        if keywords.iter().any(|it| schema.get(it).is_some()) {
            return true;
        }
        let is_json = |inner: &Json| depth > 0 && self.describes_json(inner, depth - 1);
        let alternatives = schema.get("oneOf").unwrap_or(&schema["anyOf"]).items();
        schema["allOf"].items().iter().any(is_json)
            || (!alternatives.is_empty() && alternatives.iter().all(is_json))
    }

    fn check_body(&self, schema: &Json, response: &Response) -> Result<(), Fault> {
        let body = match response.json() {
            Some(body) => body,
            None if parse_lenient(&response.text()).is_some() => return Err(Fault::NotFinite),
            None => return Err(Fault::NotJson),
        };
        let mut validators = self.validators.borrow_mut();
        let validator = validators
            .entry(schema)
            .or_insert_with(|| Validator::new(self.document, schema));
        let validator = validator
            .as_ref()
            .map_err(|error| Fault::Schema(error.clone()))?;
        match validator.find_fault(&body) {
            Some(fault) => Err(Fault::Body(fault)),
            None => Ok(()),
        }
    }

    pub fn coverage(&self) -> Coverage {
        let covered = self.covered.borrow();
        let mut uncovered = Vec::new();
        for (position, operation) in self.operations.iter().enumerate() {
            if !covered.contains(&position) {
                uncovered.push(format!("{} {}", operation.method, operation.path));
            }
        }
        let mut unchecked_patterns = BTreeSet::new();
        for validator in self.validators.borrow().values().flatten() {
            unchecked_patterns.extend(validator.unchecked_patterns.iter().cloned());
        }
        Coverage {
            unchecked_patterns: unchecked_patterns.into_iter().collect(),
            operation_count: self.operations.len(),
            covered_count: covered.len(),
            uncovered,
            unlisted_steps: self
                .unlisted
                .borrow()
                .iter()
                .map(|(file, line)| format!("{file}:{line}"))
                .collect(),
        }
    }
}
