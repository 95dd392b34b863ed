//! What an instance is for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::Request;
use utoipa::ToSchema;

/// What an instance is for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    /// What sort of work it is.
    pub kind: SubjectKind,
    /// The caller's own id.
    pub id: String,
    /// The test that uses the instance. It plays no part when instances are found by subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

impl Subject {
    /// A subject that names no test.
    pub fn new(kind: SubjectKind, id: impl Into<String>) -> Self {
        Self {
            kind,
            id: id.into(),
            test: None,
        }
    }

    pub(super) fn of(request: &Request) -> Option<Self> {
        let subject: Self = request.subject.as_deref()?.parse().ok()?;
        Some(Self {
            test: request.test.clone(),
            ..subject
        })
    }

    /// The subject with its test, for people.
    pub fn with_test(&self) -> String {
        match &self.test {
            Some(test) => format!("{self} ({test})"),
            None => self.to_string(),
        }
    }
}

/// The sorts of work that an instance can be for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    /// A run of tests.
    Run,
    /// The writing of tests.
    Generation,
    /// A check that a scenario comes up and goes down.
    DryRun,
}

const SUBJECT_KINDS: [(&str, SubjectKind); 3] = [
    ("run", SubjectKind::Run),
    ("generation", SubjectKind::Generation),
    ("dry-run", SubjectKind::DryRun),
];

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", SUBJECT_KINDS[self.kind as usize].0, self.id)
    }
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (kind, id) = text.split_once(':').unwrap_or_default();
        for (name, known) in SUBJECT_KINDS {
            if name.eq_ignore_ascii_case(kind) && !id.is_empty() {
                return Ok(Self::new(known, id));
            }
        }
        Err("a subject is `run:ID`, `generation:ID` or `dry-run:ID`".into())
    }
}
