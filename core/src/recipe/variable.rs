//! A recipe's variables, and the values that they take for one instance.

use serde_json::value::RawValue;

use super::faker::{self, GENERATORS, Generator};
use super::node::Node;
use super::problems::{Path, Problems};
use crate::{ids, json};
use setpiece_common::text::suggest;

pub const BUILT_IN: [&str; 2] = ["testRunId", "testRunShortId"];

pub enum Strategy {
    Literal(Box<RawValue>),
    /// Text with `{testRunId}` and `{testRunShortId}` in it.
    Derived(String),
    Faker(Generator),
}

/// The two spellings of an instance's id.
pub struct RunId {
    long: String,
    short: String,
}

impl RunId {
    pub fn new(id: uuid::Uuid) -> Self {
        let long = id.to_string();
        Self {
            short: ids::short_id(&long),
            long,
        }
    }
}

impl Strategy {
    pub fn built_in(name: &str) -> Self {
        Self::Derived(format!("{{{name}}}"))
    }

    pub fn read(definition: &Node, path: &Path, problems: &mut Problems) -> Option<Self> {
        let word = |key| definition.setting(key).and_then(Node::as_text);
        match word("strategy")
            .map(|strategy| strategy.trim().to_ascii_lowercase())
            .as_deref()
        {
            Some("literal") => match definition.field("value").or(definition.setting("value")) {
                Some(value) => RawValue::from_string(value.to_json())
                    .ok()
                    .map(Self::Literal),
                None => problems.refuse(path, "a literal variable needs a `value`"),
            },
            Some("derived") => {
                let source = word("source").unwrap_or(BUILT_IN[0]);
                let Some(source) = BUILT_IN
                    .iter()
                    .find(|known| known.eq_ignore_ascii_case(source.trim()))
                else {
                    return problems.refuse(
                        path.key("source"),
                        format!("unknown source `{source}`{}", suggest(source, BUILT_IN)),
                    );
                };
                match definition.setting("format").map(Node::as_text) {
                    None => Some(Self::built_in(source)),
                    Some(Some(format)) if format.contains("{{testRun") => problems.refuse(
                        path.key("format"),
                        "a format takes single braces: `{testRunId}`",
                    ),
                    Some(Some(format))
                        if !format.contains('{')
                            || BUILT_IN
                                .iter()
                                .any(|name| format.contains(&format!("{{{name}}}"))) =>
                    {
                        Some(Self::Derived(format.into()))
                    }
                    Some(_) => problems.refuse(
                        path.key("format"),
                        "must be text with `{testRunId}` or `{testRunShortId}` in it",
                    ),
                }
            }
            Some("faker") => {
                let name = word("generator").unwrap_or_default().trim();
                match GENERATORS
                    .iter()
                    .find(|(known, _)| known.eq_ignore_ascii_case(name))
                {
                    Some((_, generator)) => Some(Self::Faker(*generator)),
                    None => {
                        let known: Vec<_> = GENERATORS.iter().map(|(name, _)| *name).collect();
                        problems.refuse(
                            path.key("generator"),
                            format!(
                                "unknown generator `{name}`; use one of {}",
                                known.join(", ")
                            ),
                        )
                    }
                }
            }
            _ => problems.refuse(
                path.key("strategy"),
                "must be `literal`, `derived` or `faker`",
            ),
        }
    }

    pub fn value(&self, name: &str, id: &RunId) -> Box<RawValue> {
        match self {
            Self::Literal(value) => value.clone(),
            Self::Derived(format) if format == "{testRunId}" => json::raw(&id.long),
            Self::Derived(format) if format == "{testRunShortId}" => json::raw(&id.short),
            Self::Derived(format) => json::raw(
                &format
                    .replace("{testRunId}", &id.long)
                    .replace("{testRunShortId}", &id.short),
            ),
            Self::Faker(generator) => json::raw(&faker::generate(*generator, &id.long, name)),
        }
    }
}
