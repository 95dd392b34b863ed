//! Drills: break a running system, repair it, and prove that the repair lasts.
//!
//! The formats are replaybook's, with plain processes added as a way to run them.

pub mod attempt;
mod audit;
mod compose;
mod control;
pub mod manifest;
pub mod meta;
pub mod pack;
pub mod results;
mod services;
mod stages;
pub mod verifier;
mod world;

use std::collections::BTreeSet;

pub use control::ask;

use manifest::Manifest;
use meta::{Fault, Meta};
use pack::{Files, Identity};
use setpiece_checks::source::{Invalid, Problem, Source};

pub const MANIFEST: &str = "scenario.toml";
pub const META: &str = "meta.json";

/// A drill whose files have passed every check.
pub struct Drill {
    pub copy: DrillCopy,
    pub manifest: Option<Manifest>,
    pub meta: Option<Meta>,
}

/// All of one drill, in memory. Nothing that happens to its pack can change it.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct DrillCopy {
    pub id: String,
    pub pack: Identity,
    /// Where it came from, for messages.
    pub place: String,
    pub files: Files,
    /// The pack's `shared` folder.
    pub shared: Files,
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Processes,
    Compose,
    /// Only its verifier can be used, against a system that something else runs.
    VerifyOnly,
}

impl DrillCopy {
    fn source(&self, name: &str) -> Result<Option<Source>, Invalid> {
        self.files
            .0
            .get(name)
            .map(|bytes| Source::decode(format!("{}/{name}", self.place), bytes))
            .transpose()
    }

    pub fn check(self) -> Result<Drill, Invalid> {
        let manifest = self
            .source(MANIFEST)
            .and_then(|source| source.as_ref().map(Manifest::read).transpose());
        let meta = self
            .source(META)
            .and_then(|source| source.as_ref().map(Meta::read).transpose());
        let drill = match (manifest, meta) {
            (Ok(manifest), Ok(meta)) => Drill {
                copy: self,
                manifest,
                meta,
            },
            (manifest, meta) => {
                return Err(Invalid(
                    manifest
                        .err()
                        .into_iter()
                        .chain(meta.err())
                        .flat_map(|invalid| invalid.0)
                        .collect(),
                ));
            }
        };
        let problems = drill.mismatches()?;
        if problems.is_empty() {
            Ok(drill)
        } else {
            Err(Invalid(problems))
        }
    }
}

impl Drill {
    pub fn kind(&self) -> Kind {
        match &self.manifest {
            Some(manifest) if manifest.services.is_empty() => Kind::VerifyOnly,
            Some(_) => Kind::Processes,
            None => Kind::Compose,
        }
    }

    pub fn title(&self) -> &str {
        self.meta.as_ref().map_or("", |meta| &meta.title)
    }

    /// What the one who repairs is told: the alert, and then the instruction.
    pub fn briefing(&self) -> String {
        let instruction = self
            .manifest
            .as_ref()
            .and_then(|manifest| self.copy.files.text(&manifest.scenario.instruction));
        self.meta
            .iter()
            .map(|meta| meta.page.clone())
            .chain(instruction)
            .map(|part| part.trim().to_owned())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    pub fn faults(&self) -> Vec<Fault> {
        let oracle = self
            .manifest
            .as_ref()
            .map_or("solve.sh", |manifest| &manifest.scenario.oracle);
        self.meta
            .as_ref()
            .map(|meta| meta.faults(oracle))
            .unwrap_or_default()
    }

    /// What each file says of the others, and is not so.
    fn mismatches(&self) -> Result<Vec<Problem>, Invalid> {
        let (copy, mut problems) = (&self.copy, Vec::new());
        let sources = [copy.source(MANIFEST)?, copy.source(META)?];
        let mut refuse = |file: usize, word: &str, message: String| {
            problems.extend(
                sources[file]
                    .as_ref()
                    .map(|source| source.problem(source.line_of(word), message)),
            );
        };
        let mut named = BTreeSet::new();
        if let Some(Manifest { scenario, .. }) = &self.manifest {
            named.extend(
                [&scenario.instruction, &scenario.oracle]
                    .into_iter()
                    .chain(&scenario.nixos_config)
                    .chain(&scenario.setup)
                    .map(|name| (0, name.clone())),
            );
            if self.kind() == Kind::Processes && self.meta.is_none() {
                refuse(
                    0,
                    "[[services]]",
                    format!(
                        "a drill with services also needs a {META}, for its page and its fault"
                    ),
                );
            }
        }
        if let Some(meta) = &self.meta {
            if meta.id != copy.id {
                refuse(
                    1,
                    "\"id\"",
                    format!("`id` must be the folder's name, `{}`", copy.id),
                );
            }
            named.extend(meta.files(&self.faults()).into_iter().map(|name| (1, name)));
            if self.kind() == Kind::Compose
                && !compose::FILES
                    .iter()
                    .any(|name| copy.files.0.contains_key(*name))
            {
                refuse(
                    1,
                    "{",
                    format!(
                        "there is neither a docker-compose.yml nor a {MANIFEST} with services, so there is nothing to break"
                    ),
                );
            }
        }
        if let Some(manifest) = self
            .manifest
            .as_ref()
            .filter(|_| self.kind() == Kind::Processes)
        {
            for service in self
                .faults()
                .iter()
                .flat_map(Fault::services)
                .filter(|name| manifest.service(name).is_none())
            {
                refuse(
                    1,
                    &format!("\"{service}\""),
                    manifest.unknown_service(service),
                );
            }
        }
        for (file, name) in named
            .iter()
            .filter(|(_, name)| copy.files.get(name).is_none())
        {
            refuse(*file, name, format!("the drill has no file `{name}`"));
        }
        Ok(problems)
    }
}

#[cfg(test)]
mod tests;
