//! What a package and its helper say to each other. Each message is one line of JSON.
//!
//! A request has an `id` and an `op`. Its reply has the same `id`, and a `result` or an `error`.
//! Replies may come in any order. A package carries its own binary, so the two never differ in version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use setpiece_common::json;
use setpiece_core::InstanceId;
use setpiece_core::recipe::Overrides;

#[derive(Deserialize)]
pub struct Request {
    pub id: u64,
    #[serde(flatten)]
    pub operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum Operation {
    /// The result is [`Data`].
    Up(Up),
    /// The result is a [`LoginData`].
    Login {
        instance: InstanceId,
        alias: Option<String>,
    },
    /// The result is a [`Report`]. `failed` is the outcome of the test that used the instance.
    Down { instance: InstanceId, failed: bool },
    /// The result is a [`Report`], which comes when all data is gone. The helper then ends.
    Finish,
}

#[derive(Deserialize)]
pub struct Up {
    pub wanted: Wanted,
    /// The name of the test, for the instance's subject.
    pub test: Option<String>,
    /// Only a caller that is going to ask for `finish` gives this, and only it gets look-ahead.
    pub suite: Option<Suite>,
}

/// What a test runner knows about the tests around this one.
#[derive(Deserialize)]
pub struct Suite {
    pub workers: u32,
    /// What the next test of this process wants, or probably wants.
    pub next: Option<Wanted>,
}

/// A scenario, with new values for some of its variables.
#[derive(Deserialize, Clone, PartialEq)]
pub struct Wanted {
    pub scenario: String,
    #[serde(default)]
    variables: Map<String, Value>,
}

impl Wanted {
    pub fn overrides(&self) -> Overrides {
        let mut overrides = Overrides::new();
        for (name, value) in &self.variables {
            overrides.insert(name.clone(), json::raw(value));
        }
        overrides
    }
}

/// An instance as a test sees it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data<'a> {
    pub id: InstanceId,
    pub short_id: String,
    pub scenario: &'a str,
    pub base_url: Option<&'a str>,
    pub records: &'a Option<Box<RawValue>>,
    /// Why each of these aliases is not in `records`.
    pub uncertain_records: &'a BTreeMap<String, String>,
    /// Why any other alias is not.
    pub unknown_record: String,
    pub variables: &'a Option<Box<RawValue>>,
    pub refs: &'a Option<Box<RawValue>>,
    pub auth: &'a Option<Box<RawValue>>,
    pub metadata: &'a Option<Box<RawValue>>,
    /// The login that a test starts with, unless there is none.
    pub login: Option<LoginData>,
}

/// A login in the forms that HTTP clients and browsers take.
#[derive(Serialize, Clone)]
#[serde(rename_all = "camelCase")]
pub struct LoginData {
    /// All that a request needs, with the cookies as one header.
    pub headers: BTreeMap<String, String>,
    pub storage_state: Box<RawValue>,
    /// What a browser needs beside `storage_state`.
    pub extra_headers: BTreeMap<String, String>,
    /// The only origin that may be sent the headers.
    pub origin: Option<String>,
}

/// What a person should be told.
#[derive(Serialize, Default)]
pub struct Report {
    pub notes: Vec<String>,
    /// Each of these fails the suite.
    pub failures: Vec<String>,
}

#[derive(Serialize)]
pub struct Reply {
    id: Option<u64>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Result(Box<RawValue>),
    Error(String),
}

impl Reply {
    pub fn new(id: u64, result: Result<Box<RawValue>, String>) -> Self {
        Self {
            id: Some(id),
            outcome: result.map_or_else(Outcome::Error, Outcome::Result),
        }
    }

    /// The reply to a line that is not a request. It does not repeat the line, which may hold a secret.
    pub fn to_unreadable(line: &str) -> Self {
        let parsed: Value = serde_json::from_str(line).unwrap_or_default();
        let message = "the request cannot be read: a scenario and an alias must be text, and variables must be an object";
        Self {
            id: parsed["id"].as_u64(),
            outcome: Outcome::Error(message.into()),
        }
    }
}
