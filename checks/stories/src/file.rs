//! One story as it is written, and what can be wrong with it on its own.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use setpiece_common::json::regex;

use super::chaos::Fault;
use super::config::JudgeConfig;
use super::{fingerprint, in_any_case};
use setpiece_checks::source::{At, Invalid, Problem, Source};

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

/// In any script.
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
        story.warnings = story.doubts(source);
        story.gaps = story
            .missing()
            .map(|key| {
                source.problem(
                    source.line_of(&format!("{key}:")),
                    format!("`{key}` is missing or empty"),
                )
            })
            .collect();
        let mut problems = story.mistakes(source);
        if story.status != Status::Draft {
            problems.append(&mut story.gaps);
        }
        if problems.is_empty() {
            Ok(story)
        } else {
            Err(Invalid(problems))
        }
    }

    pub fn version(&self) -> u32 {
        self.version.as_ref().map_or(1, |version| version.value)
    }

    /// Its parts run as stories of their own.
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

    /// Of what is acted out.
    pub fn script_fingerprint(&self) -> String {
        fingerprint(&json!([
            self.briefing(),
            self.chaos,
            self.composed_from,
            self.composition_type
        ]))
    }

    /// Of all that asks for a new version when it changes.
    pub fn fingerprint(&self) -> String {
        fingerprint(&json!([
            self.script_fingerprint(),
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
    fn missing(&self) -> impl Iterator<Item = &'static str> {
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

    fn mistakes(&self, source: &Source) -> Vec<Problem> {
        let rules = [
            (
                !is_kebab_case(&self.id),
                self.id.line,
                "`id` is lower-case words joined by hyphens, such as pay-an-order".to_owned(),
            ),
            (
                self.domain.is_empty() || self.domain.contains('/'),
                self.domain.line,
                "`domain` is a name with no slash, such as orders".into(),
            ),
            (self.version() == 0, source.line_of("version:"), "`version` starts at 1".into()),
            (
                self.satisfaction_criteria.len() + self.anti_patterns.len() > STATEMENTS,
                source.line_of("satisfaction_criteria:"),
                format!("criteria and anti-patterns are over the limit of {STATEMENTS}; split the story"),
            ),
            (
                self.is_group() && !self.chaos.is_empty(),
                source.line_of("chaos:"),
                "the parts of a parallel or conditional story run on their own, so put `chaos` in them".into(),
            ),
        ];
        let broken = rules
            .into_iter()
            .filter(|(is_broken, ..)| *is_broken)
            .map(|(_, line, message)| (line, message));
        let faults = self
            .chaos
            .iter()
            .filter_map(|fault| Some((fault.line, fault.check().err()?)));
        // The quotes were forgotten in `- Order #2 is paid`.
        let lines: Vec<_> = source.text.lines().collect();
        let cut = self
            .satisfaction_criteria
            .iter()
            .chain(&self.anti_patterns)
            .filter(|statement| {
                let rest = lines
                    .get((statement.line as usize).saturating_sub(1))
                    .and_then(|line| line.split_once(&format!("{} #", statement.0)));
                rest.is_some_and(|(_, comment)| comment.starts_with(|c: char| !c.is_whitespace()))
            });
        let cut = cut.map(|statement| {
            (
                statement.line,
                "YAML drops the rest of this sentence from ` #` on; put quotes around it"
                    .to_owned(),
            )
        });
        broken
            .chain(faults)
            .chain(cut)
            .map(|(line, message)| source.problem(line, message))
            .collect()
    }

    fn doubts(&self, source: &Source) -> Vec<Problem> {
        let idle = self
            .chaos
            .iter()
            .filter(|fault| fault.probability.is_none());
        let idle = idle.map(|fault| {
            (
                fault.line,
                "this fault has no `probability`, so it is switched off; 1 is every request",
            )
        });
        let for_twins = self
            .context
            .as_ref()
            .and_then(|context| context.get("service_config"));
        let for_twins = for_twins
            .filter(|config| config.to_string().contains("\"chaos\":"))
            .map(|_| {
                (
                    source.line_of("service_config:"),
                    "chaos under `context` is not injected; move it to `chaos`",
                )
            });
        idle.chain(for_twins)
            .map(|(line, message)| source.problem(line, message))
            .collect()
    }
}
