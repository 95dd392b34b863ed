//! How one variable gets its value.

use std::sync::OnceLock;

use serde_json::value::RawValue;
use setpiece_common::text::suggest;

use super::dates::Date;
use super::faker::Generator;
use super::hash::{ALGORITHMS, Algorithm};
use super::node::Node;
use super::problems::{Path, Problems};

pub const BUILT_IN: [&str; 2] = ["testRunId", "testRunShortId"];

pub enum Strategy {
    Literal(Box<RawValue>),
    /// Text with `{testRunId}` and `{testRunShortId}` in it.
    Derived(String),
    Faker(Generator),
    Date(Date),
    Hash(Hash),
}

pub struct Hash {
    /// The name of the variable that holds the password.
    pub of: String,
    pub algorithm: Algorithm,
    /// The hash of a literal is the same for every instance, so it is worked out once.
    pub of_literal: OnceLock<Box<RawValue>>,
}

impl Strategy {
    pub fn built_in(name: &str) -> Self {
        Self::Derived(format!("{{{name}}}"))
    }

    pub fn read(definition: &Node, path: &Path, problems: &mut Problems) -> Option<Self> {
        if !matches!(definition, Node::Object(_)) {
            let message = "must be an object, such as `{strategy: literal, value: 5}`";
            return problems.refuse(path, message);
        }
        let strategy = definition.word("strategy").unwrap_or_default();
        match strategy.to_ascii_lowercase().as_str() {
            "literal" => match literal_value(definition) {
                Some(value) => RawValue::from_string(value.to_json())
                    .ok()
                    .map(Self::Literal),
                None => problems.refuse(path, "a literal variable needs a `value`"),
            },
            "derived" => Self::read_derived(definition, path, problems),
            "faker" => match Generator::parse(definition.word("generator").unwrap_or_default()) {
                Ok(generator) => Some(Self::Faker(generator)),
                Err(message) => problems.refuse(path.key("generator"), message),
            },
            "hash" => Self::read_hash(definition, path, problems),
            _ => problems.refuse(
                path.key("strategy"),
                "must be `literal`, `derived`, `faker` or `hash`",
            ),
        }
    }

    fn read_derived(definition: &Node, path: &Path, problems: &mut Problems) -> Option<Self> {
        let source = definition.word("source").unwrap_or(BUILT_IN[0]);
        let known = BUILT_IN
            .iter()
            .find(|known| known.eq_ignore_ascii_case(source));
        let Some(source) = known else {
            let message = format!("unknown source `{source}`{}", suggest(source, BUILT_IN));
            return problems.refuse(path.key("source"), message);
        };
        let has_an_id = |format: &str| {
            BUILT_IN
                .iter()
                .any(|name| format.contains(&format!("{{{name}}}")))
        };
        match definition.setting("format").map(Node::as_text) {
            None => Some(Self::built_in(source)),
            Some(Some(format)) if format.contains("{{testRun") => problems.refuse(
                path.key("format"),
                "a format takes single braces: `{testRunId}`",
            ),
            Some(Some(format)) if !format.contains('{') || has_an_id(format) => {
                Some(Self::Derived(format.into()))
            }
            Some(_) => problems.refuse(
                path.key("format"),
                "must be text with `{testRunId}` or `{testRunShortId}` in it",
            ),
        }
    }

    fn read_hash(definition: &Node, path: &Path, problems: &mut Problems) -> Option<Self> {
        let Some(of) = definition.word("of") else {
            let message = "a hash needs `of`, the name of the variable that holds the password";
            return problems.refuse(path, message);
        };
        let name = definition.word("algorithm").unwrap_or_default();
        for (known, algorithm) in ALGORITHMS {
            if known.eq_ignore_ascii_case(name) {
                return Some(Self::Hash(Hash {
                    of: of.to_owned(),
                    algorithm,
                    of_literal: OnceLock::new(),
                }));
            }
        }
        let known = ALGORITHMS.map(|(name, _)| name).join(", ");
        problems.refuse(path.key("algorithm"), format!("must be one of {known}"))
    }
}

/// The `value` of a literal variable. Unlike other settings, it may be `null`.
pub fn literal_value(definition: &Node) -> Option<&Node> {
    if !definition.word("strategy")?.eq_ignore_ascii_case("literal") {
        return None;
    }
    definition.field("value").or(definition.setting("value"))
}
