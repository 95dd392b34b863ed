//! One page of a document's operations, of a size that an agent can read.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use setpiece_checks::value::Json;
use setpiece_common::text::shortened;

use super::details::Details;
use super::document::Document;
use super::operation::Filter;

const SUMMARY_CHARACTERS: usize = 120;
const MOST_TAGS: usize = 200;
/// In some documents each schema leads to all others. A page has the nearest, up to this size.
const SCHEMA_BYTES: usize = 30_000;
const MOST_SCHEMAS_LEFT_OUT: usize = 50;

/// How much a digest says about each operation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    Index,
    Details,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no page {page}; the last is {page_count}")]
pub struct NoSuchPage {
    page: usize,
    page_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest<'a> {
    pub title: String,
    pub openapi: String,
    pub servers: Vec<String>,
    /// In the whole document.
    pub operation_count: usize,
    pub match_count: usize,
    pub page: usize,
    pub page_count: usize,
    /// How many of the matching operations have each tag.
    pub tags: BTreeMap<String, usize>,
    pub operations: Vec<Entry<'a>>,
    #[serde(flatten)]
    pub definitions: Option<Definitions<'a>>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    pub method: String,
    pub path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    #[serde(skip)]
    pub statuses: BTreeSet<&'a str>,
    #[serde(flatten)]
    details: Option<Details<'a>>,
}

/// What the operations' details refer to.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definitions<'a> {
    /// What each `$ref` stands for. References are kept, since schemas may recurse.
    schemas: BTreeMap<String, Json>,
    /// The nearest of the references that did not fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    schemas_left_out: Vec<String>,
    security_schemes: &'a Json,
}

impl Document {
    /// Pages are counted from 1.
    pub fn digest(
        &self,
        filter: &Filter,
        level: Level,
        page: usize,
    ) -> Result<Digest<'_>, NoSuchPage> {
        let all = self.operations();
        let matching: Vec<_> = all.iter().filter(|it| filter.accepts(it)).collect();
        let page_size = match level {
            Level::Index => 100,
            Level::Details => 10,
        };
        let page_count = matching.len().div_ceil(page_size).max(1);
        if !(1..=page_count).contains(&page) {
            return Err(NoSuchPage { page, page_count });
        }

        let mut tags = BTreeMap::new();
        for tag in matching.iter().flat_map(|operation| operation.tags()) {
            if tags.len() < MOST_TAGS || tags.contains_key(&tag) {
                *tags.entry(tag).or_default() += 1;
            }
        }
        let mut operations = Vec::new();
        for operation in matching.iter().skip((page - 1) * page_size).take(page_size) {
            operations.push(Entry {
                method: operation.method.clone(),
                path: operation.path,
                operation_id: operation.id(),
                summary: operation
                    .summary()
                    .map(|it| shortened(it.trim(), SUMMARY_CHARACTERS)),
                deprecated: operation.written["deprecated"].is_true(),
                statuses: operation
                    .responses(self)
                    .map(|(status, _)| status.as_str())
                    .collect(),
                details: (level == Level::Details).then(|| self.details(operation)),
            });
        }
        Ok(Digest {
            title: self.title(),
            openapi: self.version(),
            servers: self.servers(),
            operation_count: all.len(),
            match_count: matching.len(),
            page,
            page_count,
            tags,
            definitions: (level == Level::Details).then(|| self.definitions(&operations)),
            operations,
            warnings: self.warnings(),
        })
    }

    fn definitions(&self, operations: &[Entry]) -> Definitions<'_> {
        let details = operations.iter().filter_map(|entry| entry.details.as_ref());
        let mut schemas = BTreeMap::new();
        let mut schemas_left_out = Vec::new();
        let mut bytes = 0;
        for (reference, target) in self.references(details.flat_map(Details::schemas).collect()) {
            let Some(schema) = target else {
                continue;
            };
            if bytes < SCHEMA_BYTES {
                bytes += reference.len() + schema.to_string().len();
                schemas.insert(reference.to_owned(), schema.clone());
            } else if schemas_left_out.len() < MOST_SCHEMAS_LEFT_OUT {
                schemas_left_out.push(reference.to_owned());
            }
        }
        let of_version_3 = &self.root["components"]["securitySchemes"];
        Definitions {
            schemas,
            schemas_left_out,
            security_schemes: self.root.get("securityDefinitions").unwrap_or(of_version_3),
        }
    }

    /// What a `$ref` in a digest stands for.
    pub fn schema(&self, reference: &str) -> Option<&Json> {
        self.target(reference)
    }
}
