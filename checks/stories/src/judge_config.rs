//! The judge's settings, which a story, a domain, the defaults or the command line may give.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::any_case::in_any_case;

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeConfig {
    pub model: Option<String>,
    pub temperature: Option<f64>,
    /// Added to the judge's own instructions.
    pub system_prompt: Option<String>,
    pub require: Option<Require>,
    /// The most tokens in one answer. Left out when it is not set, so that stored fingerprints still match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// Whether the judge is sent a browser's screenshots. It is left out in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshots: Option<bool>,
    /// An anti-pattern is fatal with it and without.
    #[serde(rename = "strict_mode", skip_serializing)]
    pub _strict_mode: IgnoredAny,
}

/// How many criteria a satisfactory trajectory meets.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Require {
    #[default]
    All,
    Any,
}

in_any_case!(Require);

impl JudgeConfig {
    /// Takes each setting that is missing here from `other`.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            model: self.model.or(other.model),
            temperature: self.temperature.or(other.temperature),
            system_prompt: self.system_prompt.or(other.system_prompt),
            max_tokens: self.max_tokens.or(other.max_tokens),
            screenshots: self.screenshots.or(other.screenshots),
            require: self.require.or(other.require),
            ..self
        }
    }
}
