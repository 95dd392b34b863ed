//! One step of a drill's verifier, as it is written in `scenario.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use setpiece_checks::http::parse_method;
use setpiece_common::text::{shortened, suggest, tokens};

pub const MOST_IDS: usize = 100_000;

/// The ids that steps have recorded, by name. They last across phases.
pub type RecordedIds = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum StepType {
    #[serde(rename = "wait_http")]
    Wait,
    #[serde(rename = "concurrent_http")]
    Concurrent,
    #[serde(rename = "replay_http")]
    Replay,
    #[serde(rename = "command")]
    Command,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    #[serde(rename = "type")]
    pub kind: StepType,
    pub command: Option<String>,
    pub path: Option<String>,
    pub method: Option<String>,
    pub service: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
    pub request_timeout_seconds: Option<f64>,
    pub expected_status: Option<u16>,
    pub expected_body: Option<String>,
    pub body_integer_min: Option<i64>,
    pub failure_category: Option<String>,

    pub timeout_seconds: Option<f64>,
    pub interval_seconds: Option<f64>,
    pub concurrency: Option<std::num::NonZeroUsize>,

    pub count: Option<usize>,
    pub id_prefix: Option<String>,
    pub min_success: Option<usize>,
    pub max_success: Option<usize>,
    pub record_all_as: Option<String>,
    pub record_failed_as: Option<String>,

    pub ids_from: Option<String>,
    pub initial_delay_seconds: Option<f64>,
}

impl Step {
    /// The least and the most requests of a `concurrent_http` that may succeed.
    pub fn bounds(&self) -> (usize, usize) {
        let count = self.count.unwrap_or_default();
        (
            self.min_success.unwrap_or(count),
            self.max_success.unwrap_or(count),
        )
    }

    /// What a report calls it.
    pub fn title(&self) -> String {
        if let Some(line) = &self.command {
            return shortened(line.trim(), 80);
        }
        let method = self.method.as_deref().unwrap_or("GET").to_uppercase();
        format!("{method} {}", self.path.as_deref().unwrap_or_default())
    }

    /// Each key that is set, and that only some types of step take, with those types.
    fn limited_keys(&self) -> Vec<(&'static str, &'static [StepType])> {
        use StepType::{Command, Concurrent, Replay, Wait};
        const HTTP: &[StepType] = &[Wait, Concurrent, Replay];
        const POLLING: &[StepType] = &[Wait, Replay, Command];
        let mut keys = Vec::new();
        let mut add = |key, is_set: bool, kinds: &'static [StepType]| {
            if is_set {
                keys.push((key, kinds));
            }
        };
        add("command", self.command.is_some(), &[Command]);
        add("path", self.path.is_some(), HTTP);
        add("method", self.method.is_some(), HTTP);
        add("service", self.service.is_some(), HTTP);
        add("headers", !self.headers.is_empty(), HTTP);
        add("body", self.body.is_some(), HTTP);
        add(
            "request_timeout_seconds",
            self.request_timeout_seconds.is_some(),
            HTTP,
        );
        add("expected_status", self.expected_status.is_some(), HTTP);
        add("expected_body", self.expected_body.is_some(), HTTP);
        add("body_integer_min", self.body_integer_min.is_some(), HTTP);
        add("timeout_seconds", self.timeout_seconds.is_some(), POLLING);
        add("interval_seconds", self.interval_seconds.is_some(), POLLING);
        add(
            "concurrency",
            self.concurrency.is_some(),
            &[Concurrent, Replay],
        );
        add("count", self.count.is_some(), &[Concurrent]);
        add("id_prefix", self.id_prefix.is_some(), &[Concurrent]);
        add("min_success", self.min_success.is_some(), &[Concurrent]);
        add("max_success", self.max_success.is_some(), &[Concurrent]);
        add("record_all_as", self.record_all_as.is_some(), &[Concurrent]);
        add(
            "record_failed_as",
            self.record_failed_as.is_some(),
            &[Concurrent],
        );
        add("ids_from", self.ids_from.is_some(), &[Replay]);
        add(
            "initial_delay_seconds",
            self.initial_delay_seconds.is_some(),
            &[Replay],
        );
        keys
    }

    /// `recorded` has the names under which earlier steps record ids.
    pub(crate) fn problems(&self, recorded: &[&str]) -> Vec<String> {
        use StepType::{Command, Concurrent, Replay, Wait};
        let mut problems = Vec::new();
        for (key, kinds) in self.limited_keys() {
            if !kinds.contains(&self.kind) {
                problems.push(format!("`{key}` has no effect on a step of this type"));
            }
        }
        if self.kind == Command {
            if self.command.as_ref().is_none_or(|it| it.trim().is_empty()) {
                problems.push("a step of this type needs a `command`".into());
            }
        } else if self.path.is_none() {
            problems.push("a step of this type needs a `path`".into());
        }
        let times = [
            self.request_timeout_seconds,
            self.timeout_seconds,
            self.interval_seconds,
            self.initial_delay_seconds,
        ];
        for seconds in times.into_iter().flatten() {
            let is_in_range = seconds > 0.0 && seconds <= 86_400.0;
            if !is_in_range {
                problems.push(format!("{seconds} is not a time above 0 and up to a day"));
            }
        }
        if let Some(method) = &self.method
            && let Err(error) = parse_method(method)
        {
            problems.push(error.to_string());
        }

        let count = self.count.unwrap_or_default();
        let (least, most) = self.bounds();
        match (self.kind, self.ids_from.as_deref()) {
            (Concurrent, _) if !(1..=MOST_IDS).contains(&count) => {
                problems.push(format!(
                    "`concurrent_http` needs a `count` from 1 to {MOST_IDS}"
                ));
            }
            (Concurrent, _) if least > most || most > count => {
                let message = "`min_success`, `max_success` and `count` must not fall, in that order; the first two are `count` by default";
                problems.push(message.into());
            }
            (Replay, None) => problems.push("`replay_http` needs `ids_from`".into()),
            (Replay, Some(name)) if !recorded.contains(&name) => {
                let suggestion = suggest(name, recorded.iter().copied());
                problems.push(format!("no earlier step records `{name}`{suggestion}"));
            }
            _ => {}
        }

        let mut path = self.path.clone().unwrap_or_default().replace("{phase}", "");
        if self.kind != Wait {
            path = path.replace("{id}", "");
        }
        if path.matches('{').count() != 2 * tokens(&path).count() {
            problems.push(
                "a path takes `{phase}`, `{{token}}` and, but for `wait_http`, `{id}`; this one has other braces"
                    .into(),
            );
        }
        problems
    }
}
