//! One story as it is written, and what can be wrong with it on its own.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use setpiece_checks::source::{At, Invalid, Problem, Source, is_cut_by_comment};
use setpiece_common::json::regex;

use crate::any_case::in_any_case;
use crate::chaos::Fault;
use crate::fingerprint::fingerprint;
use crate::judge_config::JudgeConfig;

const FILE_BYTES: usize = 1 << 20;
/// Criteria and anti-patterns together.
const STATEMENTS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Story {
    pub id: At<String>,
    pub domain: At<String>,
    version: Option<At<u32>>,
    #[serde(default)]
    pub status: Status,
    pub(super) persona: Option<Persona>,
    pub(super) context: Option<Map<String, Value>>,
    pub intent: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) steps: Vec<Value>,
    #[serde(default, deserialize_with = "or_empty")]
    pub satisfaction_criteria: Vec<At<Statement>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub anti_patterns: Vec<At<Statement>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) chaos: Vec<At<Fault>>,
    pub(super) judge_config: Option<JudgeConfig>,
    #[serde(default, deserialize_with = "or_empty")]
    pub changelog: Vec<Change>,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) composed_from: Vec<At<String>>,
    pub composition_type: Option<Composition>,
    #[serde(skip)]
    pub file: String,
    #[serde(skip)]
    pub warnings: Vec<Problem>,
    /// What a draft still needs before it can run.
    #[serde(skip)]
    pub gaps: Vec<Problem>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Status {
    Draft,
    Review,
    #[default]
    Active,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Composition {
    Sequential,
    Parallel,
    Conditional,
}

in_any_case!(Status, Composition);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Persona {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expertise: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    goals: Option<Value>,
}

/// A criterion or an anti-pattern.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Statement(pub String);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub version: u32,
    pub date: Option<String>,
    pub changes: Option<Value>,
}

impl TryFrom<Value> for Statement {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) if !text.trim().is_empty() => Ok(Self(text.trim().to_owned())),
            Value::Object(_) => {
                Err("put quotes around a sentence that has `: ` in it, or YAML reads it as a map")
            }
            _ => Err("each criterion and anti-pattern is a sentence"),
        }
    }
}

/// A key with nothing after it, as a draft has them.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Whether it is lower-case words joined by hyphens, in any script.
pub fn is_kebab_case(name: &str) -> bool {
    static KEBAB: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^[\p{L}\p{M}\p{N}]+(-[\p{L}\p{M}\p{N}]+)*$"));
    name.len() <= 200 && KEBAB.is_match(name) && name.to_lowercase() == name
}

impl Story {
    pub fn parse(source: &Source) -> Result<Self, Invalid> {
        if source.text.len() > FILE_BYTES {
            return Err(source.invalid(
                1,
                format!("the story is over the limit of {} MiB", FILE_BYTES >> 20),
            ));
        }
        let mut story = Self {
            file: source.name.clone(),
            ..source.yaml()?
        };
        story.domain.value = story.domain.trim().to_lowercase();
        story.intent = story
            .intent
            .map(|intent| intent.trim().to_owned())
            .filter(|intent| !intent.is_empty());
        story.warnings = story.find_warnings(source);
        for key in story.missing_keys() {
            let line = source.line_of(&format!("{key}:"));
            story
                .gaps
                .push(source.problem(line, format!("`{key}` is missing or empty")));
        }
        let mut problems = story.find_mistakes(source);
        if story.status != Status::Draft {
            problems.append(&mut story.gaps);
        }
        Invalid::if_any(problems)?;
        Ok(story)
    }

    /// Whether a key or a reference, in any letter case, is its `id` or its `domain/id`.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        match name.split_once('/') {
            Some((domain, id)) => domain == *self.domain && id == *self.id,
            None => name == *self.id,
        }
    }

    /// All that an actor is told. It holds no criteria.
    pub(crate) fn briefing(&self) -> Value {
        let mut briefing = Map::new();
        if let Some(persona) = &self.persona {
            briefing.insert("persona".into(), json!(persona));
        }
        if let Some(context) = &self.context {
            briefing.insert("context".into(), json!(context));
        }
        if !self.steps.is_empty() {
            briefing.insert("steps".into(), json!(self.steps));
        }
        if let Some(intent) = &self.intent {
            briefing.insert("intent".into(), json!(intent));
        }
        Value::Object(briefing)
    }

    pub fn version(&self) -> u32 {
        self.version.as_ref().map_or(1, |version| version.value)
    }

    /// Whether its parts run as stories of their own.
    pub fn is_group(&self) -> bool {
        matches!(
            self.composition_type,
            Some(Composition::Parallel | Composition::Conditional)
        )
    }

    pub fn has_statements(&self) -> bool {
        !self.satisfaction_criteria.is_empty() || !self.anti_patterns.is_empty()
    }

    pub fn has_chaos(&self) -> bool {
        !self.chaos.is_empty()
    }

    /// A hash of what is acted out.
    pub fn acting_fingerprint(&self) -> String {
        fingerprint(&json!([
            self.briefing(),
            self.chaos,
            self.composed_from,
            self.composition_type
        ]))
    }

    /// A hash of all that asks for a new version when it changes.
    pub fn fingerprint(&self) -> String {
        fingerprint(&json!([
            self.acting_fingerprint(),
            self.satisfaction_criteria,
            self.anti_patterns,
            self.judge_config
        ]))
    }

    pub(super) fn problem(&self, line: u64, message: impl Into<String>) -> Problem {
        Problem {
            file: self.file.clone(),
            line,
            message: message.into(),
        }
    }

    /// A composed story leaves the rest to its parts.
    fn missing_keys(&self) -> impl Iterator<Item = &'static str> + use<> {
        let keys = if self.composed_from.is_empty() && self.composition_type.is_none() {
            vec![
                ("version", self.version.is_none()),
                ("persona", self.persona.is_none()),
                ("context", self.context.is_none()),
                ("intent", self.intent.is_none()),
                (
                    "satisfaction_criteria",
                    self.satisfaction_criteria.is_empty(),
                ),
            ]
        } else {
            vec![
                ("composed_from", self.composed_from.is_empty()),
                ("composition_type", self.composition_type.is_none()),
            ]
        };
        keys.into_iter()
            .filter(|(_, is_missing)| *is_missing)
            .map(|(key, _)| key)
    }

    fn find_mistakes(&self, source: &Source) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |line, message: &str| problems.push(source.problem(line, message));
        if !is_kebab_case(&self.id) {
            refuse(
                self.id.line,
                "`id` is lower-case words joined by hyphens, such as pay-an-order",
            );
        }
        if self.domain.is_empty() || self.domain.contains('/') {
            refuse(
                self.domain.line,
                "`domain` is a name with no slash, such as orders",
            );
        }
        if self.version() == 0 {
            refuse(source.line_of("version:"), "`version` starts at 1");
        }
        if self.satisfaction_criteria.len() + self.anti_patterns.len() > STATEMENTS {
            refuse(
                source.line_of("satisfaction_criteria:"),
                &format!(
                    "criteria and anti-patterns are over the limit of {STATEMENTS}; split the story"
                ),
            );
        }
        if self.is_group() && self.has_chaos() {
            refuse(
                source.line_of("chaos:"),
                "the parts of a parallel or conditional story run on their own, so put `chaos` in them",
            );
        }
        for fault in &self.chaos {
            if let Err(error) = fault.check() {
                refuse(fault.line, &error.to_string());
            }
        }
        let lines: Vec<_> = source.text.lines().collect();
        for statement in self.satisfaction_criteria.iter().chain(&self.anti_patterns) {
            let line = lines.get((statement.line as usize).saturating_sub(1));
            if line.is_some_and(|line| is_cut_by_comment(&statement.0, line)) {
                refuse(
                    statement.line,
                    "YAML drops the rest of this sentence from ` #` on; put quotes around it",
                );
            }
        }
        problems
    }

    fn find_warnings(&self, source: &Source) -> Vec<Problem> {
        let mut warnings = Vec::new();
        for fault in &self.chaos {
            if fault.probability.is_none() {
                warnings.push(source.problem(
                    fault.line,
                    "this fault has no `probability`, so it is switched off; 1 is every request",
                ));
            }
        }
        if let Some(context) = &self.context
            && let Some(config) = context.get("service_config")
            && config.to_string().contains("\"chaos\":")
        {
            warnings.push(source.problem(
                source.line_of("service_config:"),
                "chaos under `context` is not injected; move it to `chaos`",
            ));
        }
        warnings
    }
}
