//! `scenario.toml`: a drill's services, verifier and reference repair.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use setpiece_common::text::suggest;
use toml::Spanned;

use super::pack::is_name;
use setpiece_checks::http::parse_method;
use setpiece_checks::source::{Invalid, Source};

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
        let (scenario, mut problems) = (&manifest.scenario, Vec::new());
        let mut refuse =
            |word: &str, message| problems.push(source.problem(source.line_of(word), message));

        let mut names = HashSet::new();
        for Service { name, .. } in manifest.services.iter().filter(|it| {
            !is_name(&it.name) || !names.insert(setpiece_common::text::variable_name(&it.name))
        }) {
            refuse(
                &format!("\"{name}\""),
                format!(
                    "`{name}` cannot name a service: it must be unique, of letters, digits, `-`, `_` and `.`"
                ),
            );
        }
        let lists = [
            ("required_services", scenario.required_services.as_slice()),
            ("restart_services", &scenario.restart_services),
            ("base_service", scenario.base_service.as_slice()),
        ];
        for (key, name) in lists
            .iter()
            .flat_map(|(key, names)| names.iter().map(move |name| (key, name)))
        {
            if !manifest.services.is_empty() && manifest.service(name).is_none() {
                refuse(key, manifest.unknown_service(name));
            }
        }
        let sizes = [
            ("required_services", lists[0].1.len()),
            ("restart_services", lists[1].1.len()),
            ("preflight", manifest.preflight.steps.len()),
            ("verify", manifest.verify.steps.len()),
        ];
        let audit = manifest.guest_leak_audit.iter().map(|audit| {
            (
                "forbidden_strings",
                audit
                    .forbidden_strings
                    .iter()
                    .map(String::len)
                    .min()
                    .unwrap_or(0),
            )
        });
        sizes
            .into_iter()
            .chain(audit)
            .filter(|(_, size)| *size == 0)
            .for_each(|(key, _)| refuse(key, format!("`{key}` must not be empty")));

        let mut recorded = Vec::new();
        for step in manifest
            .preflight
            .steps
            .iter()
            .chain(&manifest.verify.steps)
        {
            let found = step.get_ref().problems(&recorded, &manifest);
            problems.extend(
                found
                    .into_iter()
                    .map(|message| source.problem(source.line_at(step.span().start), message)),
            );
            recorded.extend(
                [
                    &step.get_ref().record_all_as,
                    &step.get_ref().record_failed_as,
                ]
                .into_iter()
                .flatten()
                .map(String::as_str),
            );
        }
        if problems.is_empty() {
            Ok(manifest)
        } else {
            Err(Invalid(problems))
        }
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
        let only: [(&str, bool, &[StepType]); 11] = [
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
        let misplaced = only
            .iter()
            .filter(|(_, is_set, kinds)| *is_set && !kinds.contains(&self.kind));
        let mut problems: Vec<_> = misplaced
            .map(|(key, ..)| format!("`{key}` has no effect on a step of this type"))
            .collect();
        let times = [
            self.request_timeout_seconds,
            self.timeout_seconds,
            self.interval_seconds,
            self.initial_delay_seconds,
        ];
        problems.extend(
            times
                .into_iter()
                .flatten()
                .filter(|seconds| !(*seconds > 0.0 && *seconds <= 86_400.0))
                .map(|seconds| format!("{seconds} is not a time above 0 and up to a day")),
        );
        problems.extend(
            self.method
                .as_deref()
                .and_then(|method| parse_method(method).err().map(|error| error.to_string())),
        );
        problems.extend(
            self.service
                .iter()
                .filter(|name| manifest.service(name).is_none())
                .map(|name| manifest.unknown_service(name)),
        );

        let (count, (least, most)) = (self.count.unwrap_or_default(), self.bounds());
        problems.extend(match (self.kind, self.ids_from.as_deref()) {
            (Concurrent, _) if !(1..=MOST_IDS).contains(&count) => Some(format!("`concurrent_http` needs a `count` from 1 to {MOST_IDS}")),
            (Concurrent, _) if least > most || most > count => Some("`min_success`, `max_success` and `count` must not fall, in that order; the first two are `count` by default".into()),
            (Replay, None) => Some("`replay_http` needs `ids_from`".into()),
            (Replay, Some(name)) if !recorded.contains(&name) => Some(format!("no earlier step records `{name}`{}", suggest(name, recorded.iter().copied()))),
            _ => None,
        });
        let path = self
            .path
            .replace("{phase}", "")
            .replace(if self.kind == Wait { "{phase}" } else { "{id}" }, "");
        if path.matches('{').count() != 2 * setpiece_common::text::tokens(&path).count() {
            problems.push(
                "a path takes `{phase}`, `{{token}}` and, but for `wait_http`, `{id}`; this one has other braces"
                    .into(),
            );
        }
        problems
    }
}
