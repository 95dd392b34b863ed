//! Stories: a user's goal, acted out on fresh data and judged by a language model.
//!
//! The file format is that of the `scenario-testing` plugin. The model only says what it saw: code
//! derives each verdict, score and regression.

pub mod acting;
pub mod calibration;
pub mod catalog;
mod chaos;
mod composition;
pub mod config;
mod file;
pub mod history;
pub mod judge;
pub mod model;
pub mod page;
mod proxy;
mod retry;
pub mod review;
pub mod runner;
pub mod score;
pub mod stats;
pub mod store;
pub mod trajectory;
mod veil;
pub mod verdict;

use serde::Serialize;
use serde_json::Value;
use setpiece_common::json;
use setpiece_common::text::sha256_hex;

pub use composition::{Plan, once_each};
pub use file::{Composition, Status, Story, is_kebab_case};

use setpiece_checks::scope::{Place, Scope};

/// Why something could not be carried out.
pub type Result<T> = std::result::Result<T, String>;

/// For enums with `#[serde(remote = "Self")]`, whose values people write in any letter case.
macro_rules! in_any_case {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                Self::deserialize(serde::de::value::StringDeserializer::new(String::deserialize(deserializer)?.to_lowercase()))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }
    )*};
}
use in_any_case;

fn fingerprint(content: &impl Serialize) -> String {
    sha256_hex(json::text(content))[..16].to_owned()
}

impl Story {
    /// All that an actor is told. It holds no criteria.
    fn briefing(&self) -> Value {
        let parts = [
            ("persona", serde_json::json!(self.persona)),
            ("context", self.context.clone().into()),
            ("steps", self.steps.clone().into()),
            ("intent", self.intent.clone().into()),
        ];
        parts
            .into_iter()
            .filter(|(_, part)| {
                !part.is_null() && part.as_array().is_none_or(|list| !list.is_empty())
            })
            .collect()
    }

    fn filled_briefing(&self, scope: &Scope) -> Result<Value> {
        scope
            .fill_value(&self.briefing())
            .map_err(|cause| self.unfilled(&cause.to_string()))
    }

    /// The criteria, and then the anti-patterns.
    fn filled_statements(&self, scope: &Scope) -> Result<Vec<String>> {
        self.claims()
            .iter()
            .map(|claim| {
                scope
                    .fill(&claim.text, Place::Text)
                    .map_err(|cause| self.unfilled(&cause.to_string()))
            })
            .collect()
    }

    fn unfilled(&self, cause: &str) -> String {
        format!(
            "{}: {cause}. Tokens come from the instance of `--scenario`",
            self.file
        )
    }
}

#[cfg(test)]
mod tests;
