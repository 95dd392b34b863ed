//! `scenario.toml`: a drill's services, verifier and reference repair.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use setpiece_common::text::{suggest, tokens, variable_name};
use toml::Spanned;

use crate::names::is_name;
use setpiece_checks::http::parse_method;
use setpiece_checks::source::{Invalid, Problem, Source};

pub const MOST_IDS: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub scenario: Scenario,
    #[serde(default)]
    pub services: Vec<Service>,
    pub preflight: Steps,
    pub verify: Steps,
    pub guest_leak_audit: Option<LeakAudit>,
    #[serde(skip)]
    pub source: Option<Source>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub version: std::num::NonZeroU32,
    pub instruction: String,
    pub oracle: String,
    pub required_services: Vec<String>,
    pub restart_services: Vec<String>,
    pub nixos_config: Option<String>,
    /// Run once, before the services first start.
    pub setup: Option<String>,
    /// The programs that must be installed.
    #[serde(default)]
    pub requires: Vec<String>,
    /// Where steps go unless they name another. By default, the last service.
    pub base_service: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: String,
    pub command: String,
    /// `port` (the default), `running`, a path that must give 200, or else a command.
    pub ready: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    pub steps: Vec<Spanned<Step>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum StepType {
    #[serde(rename = "wait_http")]
    Wait,
    #[serde(rename = "concurrent_http")]
    Concurrent,
    #[serde(rename = "replay_http")]
    Replay,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    #[serde(rename = "type")]
    pub kind: StepType,
    pub path: String,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeakAudit {
    pub forbidden_strings: Vec<String>,
    #[serde(default)]
    pub scan_paths: Vec<String>,
}

impl Manifest {
    pub fn read(source: &Source) -> Result<Self, Invalid> {
        let manifest = Self {
            source: Some(source.clone()),
            ..source.toml()?
        };
        let mut problems = manifest.problems_outside_steps(source);
        let mut recorded = Vec::new();
        for spanned in manifest.all_steps() {
            let step = spanned.get_ref();
            let line = source.line_at(spanned.span().start);
            for message in step.problems(&recorded, &manifest) {
                problems.push(source.problem(line, message));
            }
            recorded.extend(step.record_all_as.as_deref());
            recorded.extend(step.record_failed_as.as_deref());
        }
        Invalid::if_any(problems)?;
        Ok(manifest)
    }

    fn problems_outside_steps(&self, source: &Source) -> Vec<Problem> {
        let scenario = &self.scenario;
        let mut problems = Vec::new();
        let mut refuse =
            |word: &str, message| problems.push(source.problem(source.line_of(word), message));

        // Each service's name also names a variable, `PORT_<NAME>`, so those must differ too.
        let mut variables = HashSet::new();
        for Service { name, .. } in &self.services {
            if !is_name(name) || !variables.insert(variable_name(name)) {
                refuse(
                    &format!("\"{name}\""),
                    format!(
                        "`{name}` cannot name a service: it must be unique, of letters, digits, `-`, `_` and `.`"
                    ),
                );
            }
        }
        for (key, names) in [
            ("required_services", scenario.required_services.as_slice()),
            ("restart_services", &scenario.restart_services),
            ("base_service", scenario.base_service.as_slice()),
        ] {
            for name in names {
                if !self.services.is_empty() && self.service(name).is_none() {
                    refuse(key, self.unknown_service(name));
                }
            }
        }
        let forbids_nothing = self.guest_leak_audit.as_ref().is_some_and(|audit| {
            let strings = &audit.forbidden_strings;
            strings.is_empty() || strings.iter().any(String::is_empty)
        });
        for (key, is_empty) in [
            ("required_services", scenario.required_services.is_empty()),
            ("restart_services", scenario.restart_services.is_empty()),
            ("preflight", self.preflight.steps.is_empty()),
            ("verify", self.verify.steps.is_empty()),
            ("forbidden_strings", forbids_nothing),
        ] {
            if is_empty {
                refuse(key, format!("`{key}` must not be empty"));
            }
        }
        problems
    }

    fn all_steps(&self) -> impl Iterator<Item = &Spanned<Step>> {
        self.preflight.steps.iter().chain(&self.verify.steps)
    }

    /// Whether any step goes to a service that it names, and not to the base URL.
    pub fn has_steps_for_services(&self) -> bool {
        self.all_steps()
            .any(|step| step.get_ref().service.is_some())
    }

    /// The drill's other files that it names.
    pub(crate) fn files(&self) -> Vec<String> {
        let scenario = &self.scenario;
        let mut files = vec![scenario.instruction.clone(), scenario.oracle.clone()];
        files.extend(scenario.nixos_config.clone());
        files.extend(scenario.setup.clone());
        files
    }

    pub fn service(&self, name: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.name == name)
    }

    pub fn unknown_service(&self, name: &str) -> String {
        format!(
            "there is no service `{name}`{}",
            suggest(
                name,
                self.services.iter().map(|service| service.name.as_str())
            )
        )
    }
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

    fn problems(&self, recorded: &[&str], manifest: &Manifest) -> Vec<String> {
        use StepType::{Concurrent, Replay, Wait};
        // Each key that only some types of step take, whether it is set, and those types.
        let limited_keys: [(&str, bool, &[StepType]); 11] = [
            (
                "timeout_seconds",
                self.timeout_seconds.is_some(),
                &[Wait, Replay],
            ),
            (
                "interval_seconds",
                self.interval_seconds.is_some(),
                &[Wait, Replay],
            ),
            (
                "concurrency",
                self.concurrency.is_some(),
                &[Concurrent, Replay],
            ),
            ("count", self.count.is_some(), &[Concurrent]),
            ("id_prefix", self.id_prefix.is_some(), &[Concurrent]),
            ("min_success", self.min_success.is_some(), &[Concurrent]),
            ("max_success", self.max_success.is_some(), &[Concurrent]),
            ("record_all_as", self.record_all_as.is_some(), &[Concurrent]),
            (
                "record_failed_as",
                self.record_failed_as.is_some(),
                &[Concurrent],
            ),
            ("ids_from", self.ids_from.is_some(), &[Replay]),
            (
                "initial_delay_seconds",
                self.initial_delay_seconds.is_some(),
                &[Replay],
            ),
        ];
        let mut problems = Vec::new();
        for (key, is_set, kinds) in limited_keys {
            if is_set && !kinds.contains(&self.kind) {
                problems.push(format!("`{key}` has no effect on a step of this type"));
            }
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
        if let Some(name) = &self.service
            && manifest.service(name).is_none()
        {
            problems.push(manifest.unknown_service(name));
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

        let mut path = self.path.replace("{phase}", "");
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
