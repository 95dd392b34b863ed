//! `.scenarios/config.json`.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::any_case::in_any_case;
use crate::judge_config::{JudgeConfig, Require};
use crate::share::Share;
use crate::story::Story;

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

in_any_case!(Storage);

#[derive(Deserialize)]
#[serde(try_from = "u32")]
struct Runs(u32);

#[derive(Debug, thiserror::Error)]
#[error("a story has from 1 to {MOST_RUNS} trajectories")]
struct RunsOutOfRange;

impl TryFrom<u32> for Runs {
    type Error = RunsOutOfRange;

    fn try_from(runs: u32) -> Result<Self, RunsOutOfRange> {
        if (1..=MOST_RUNS).contains(&runs) {
            Ok(Self(runs))
        } else {
            Err(RunsOutOfRange)
        }
    }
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
            .find(|(key, _)| story.is_named(key))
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
        let mut merged = JudgeConfig::default();
        for level in levels.into_iter().flatten() {
            let mut level = level.clone();
            // The plugin's files name a family of models, which no API takes for a model's name.
            if matches!(level.model.as_deref(), Some("opus" | "sonnet" | "haiku")) {
                level.model = None;
            }
            merged = merged.or(level);
        }
        merged
    }
}
