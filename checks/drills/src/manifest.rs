//! `scenario.toml`: a drill's services, verifier and reference repair.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use setpiece_checks::source::{Invalid, Problem, Source};
use setpiece_common::text::{suggest, variable_name};
use toml::Spanned;

use crate::names::is_name;
use crate::step::Step;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub scenario: Scenario,
    #[serde(default)]
    pub services: Vec<Service>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    pub preflight: Steps,
    pub verify: Steps,
    #[serde(default)]
    pub shortcuts: Vec<Shortcut>,
    pub guest_leak_audit: Option<LeakAudit>,
    #[serde(skip)]
    pub source: Option<Source>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub version: NonZeroU32,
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
    /// Files and folders that a repair must leave as they are.
    #[serde(default)]
    pub protected: Vec<String>,
    /// Whether the drill's commands may change the sandbox's network and its firewall.
    #[serde(default)]
    pub network_admin: bool,
    /// Pictures that go with the instruction, such as a dashboard's.
    #[serde(default)]
    pub image_artifacts: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: String,
    pub command: String,
    /// `port` (the default), `running`, a path that must give 200, or else a command.
    pub ready: Option<String>,
    /// It is killed when it uses more.
    pub memory_limit_mb: Option<NonZeroU32>,
}

/// A folder of the drill's that holds only so much.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub path: String,
    pub size_mb: NonZeroU32,
}

/// A false repair, which the verifier must catch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shortcut {
    pub script: String,
    pub failure_category: String,
    /// By default, the first.
    pub fault: Option<String>,
}

impl Shortcut {
    pub fn name(&self) -> String {
        let stem = Path::new(&self.script).file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Steps {
    pub steps: Vec<Spanned<Step>>,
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
            for message in step.problems(&recorded) {
                problems.push(source.problem(line, message));
            }
            if let Some(name) = &step.service
                && manifest.service(name).is_none()
            {
                problems.push(source.problem(line, manifest.unknown_service(name)));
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
        let volumes = self.volumes.iter().map(|volume| &volume.path);
        for path in volumes
            .chain(&scenario.protected)
            .chain(&scenario.image_artifacts)
        {
            if !is_inner_path(path) {
                refuse(
                    &format!("\"{path}\""),
                    format!(
                        "`{path}` must be a path inside the drill's folder, with no `.` or `..` in it"
                    ),
                );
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

    /// Whether any step needs more than a base URL: a service that it names, or the drill's folder.
    pub fn has_local_steps(&self) -> bool {
        let is_local = |step: &Step| step.service.is_some() || step.command.is_some();
        self.all_steps().any(|step| is_local(step.get_ref()))
    }

    /// Whether it asks for something that only a sandbox has.
    pub(crate) fn needs_sandbox(&self) -> bool {
        self.scenario.network_admin
            || !self.volumes.is_empty()
            || self.services.iter().any(|it| it.memory_limit_mb.is_some())
    }

    /// The drill's other files that it names.
    pub(crate) fn files(&self) -> Vec<String> {
        let scenario = &self.scenario;
        let mut files = vec![scenario.instruction.clone(), scenario.oracle.clone()];
        files.extend(scenario.nixos_config.clone());
        files.extend(scenario.setup.clone());
        files.extend(scenario.image_artifacts.clone());
        files.extend(self.shortcuts.iter().map(|it| it.script.clone()));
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

fn is_inner_path(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    !path.is_empty() && parts.all(|part| matches!(part, Component::Normal(_)))
}
