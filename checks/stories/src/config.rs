//! `.scenarios/config.json`.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Story, in_any_case};

pub const MOST_RUNS: u32 = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub storage: Storage,
    pub thresholds: Thresholds,
    pub defaults: Defaults,
    /// By domain.
    pub judge_overrides: BTreeMap<String, JudgeConfig>,
    // The plugin writes these, and they mean nothing here.
    #[serde(rename = "$schema")]
    _schema: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "twin_port_start")]
    _twin_port_start: IgnoredAny,
    #[serde(rename = "report_format")]
    _report_format: IgnoredAny,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Storage {
    #[default]
    Holdout,
    InRepo,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    global_minimum: Option<Share>,
    pub domains: BTreeMap<String, Share>,
    pub scenarios: BTreeMap<String, Share>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    trajectories_per_scenario: Option<Runs>,
    judge_model: Option<String>,
    judge_temperature: Option<f64>,
    require: Option<Require>,
    #[serde(rename = "chaos_profile")]
    _chaos_profile: IgnoredAny,
}

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeConfig {
    pub model: Option<String>,
    pub temperature: Option<f64>,
    /// Added to the judge's own instructions.
    pub system_prompt: Option<String>,
    pub require: Option<Require>,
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

in_any_case!(Storage, Require);

/// From 0 to 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

#[derive(Deserialize)]
#[serde(try_from = "u32")]
struct Runs(u32);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        (0.0..=1.0)
            .contains(&share)
            .then_some(Self(share))
            .ok_or(format!("{share} is not from 0 to 1; write 80% as 0.8"))
    }
}

impl TryFrom<u32> for Runs {
    type Error = String;

    fn try_from(runs: u32) -> Result<Self, String> {
        (1..=MOST_RUNS)
            .contains(&runs)
            .then_some(Self(runs))
            .ok_or(format!("a story has from 1 to {MOST_RUNS} trajectories"))
    }
}

/// Whether a key or a reference, in any letter case, is the story's `id` or its `domain/id`.
pub(super) fn names(key: &str, story: &Story) -> bool {
    let key = key.trim().to_lowercase();
    key.split_once('/')
        .map_or(key == *story.id, |(domain, id)| {
            domain == *story.domain && id == *story.id
        })
}

fn of_domain<'a, T>(map: &'a BTreeMap<String, T>, story: &Story) -> Option<&'a T> {
    map.iter()
        .find(|(domain, _)| domain.to_lowercase() == *story.domain)
        .map(|(_, value)| value)
}

impl Config {
    pub fn runs(&self) -> u32 {
        self.defaults
            .trajectories_per_scenario
            .as_ref()
            .map_or(10, |runs| runs.0)
    }

    pub fn threshold(&self, story: &Story) -> f64 {
        let Thresholds {
            global_minimum,
            domains,
            scenarios,
        } = &self.thresholds;
        let own = scenarios
            .iter()
            .find(|(key, _)| names(key, story))
            .map(|(_, share)| share);
        own.or(of_domain(domains, story))
            .or(global_minimum.as_ref())
            .map_or(0.8, |share| share.0)
    }

    /// The story's own settings, then its domain's, then the defaults.
    pub(super) fn judge_for(&self, story: &Story) -> JudgeConfig {
        let Defaults {
            judge_model,
            judge_temperature,
            require,
            ..
        } = &self.defaults;
        let defaults = JudgeConfig {
            model: judge_model.clone(),
            temperature: *judge_temperature,
            require: *require,
            ..JudgeConfig::default()
        };
        let levels = [
            story.judge_config.as_ref(),
            of_domain(&self.judge_overrides, story),
            Some(&defaults),
        ];
        // The plugin's files name a family of models, which no API takes for a model's name.
        let is_model = |name: &String| !["opus", "sonnet", "haiku"].contains(&name.as_str());
        let levels = levels.into_iter().flatten().map(|it| JudgeConfig {
            model: it.model.clone().filter(is_model),
            ..it.clone()
        });
        levels.fold(JudgeConfig::default(), JudgeConfig::or)
    }
}

impl JudgeConfig {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            model: self.model.or(other.model),
            temperature: self.temperature.or(other.temperature),
            system_prompt: self.system_prompt.or(other.system_prompt),
            require: self.require.or(other.require),
            ..self
        }
    }
}
