//! One drill, and whether its files agree with each other.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use setpiece_checks::source::{Invalid, Problem, Source};

use crate::files::Files;
use crate::manifest::Manifest;
use crate::meta::{Fault, Meta};
use crate::names::{COMPOSE_FILES, MANIFEST, META};

/// Names one revision of a pack.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PackIdentity {
    pub id: String,
    pub version: String,
    /// The SHA-256 of every file's path and content.
    pub hash: String,
}

/// A drill whose files have passed every check.
pub struct Drill {
    pub copy: DrillCopy,
    pub manifest: Option<Manifest>,
    pub meta: Option<Meta>,
}

/// All of one drill, in memory. Nothing that happens to its pack can change it.
#[derive(Clone, Serialize, Deserialize)]
pub struct DrillCopy {
    pub id: String,
    pub pack: PackIdentity,
    /// Where it came from, for messages.
    pub place: String,
    pub files: Files,
    /// The pack's `shared` folder.
    pub shared: Files,
}

/// What a drill runs on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Processes,
    Compose,
    /// Only its verifier can be used, against a system that something else runs.
    VerifyOnly,
}

impl DrillCopy {
    fn source(&self, name: &str) -> Result<Option<Source>, Invalid> {
        match self.files.get(name) {
            Some(bytes) => Source::decode(format!("{}/{name}", self.place), bytes).map(Some),
            None => Ok(None),
        }
    }

    /// Parses one of its files, if it has that file.
    fn parse<T>(
        &self,
        name: &str,
        read: fn(&Source) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        match self.source(name)? {
            Some(source) => read(&source).map(Some),
            None => Ok(None),
        }
    }

    /// Finds every problem in its files, and runs none of them.
    pub fn check(self) -> Result<Drill, Invalid> {
        let manifest = self.parse(MANIFEST, Manifest::read);
        let meta = self.parse(META, Meta::read);
        let drill = match (manifest, meta) {
            (Ok(manifest), Ok(meta)) => Drill {
                copy: self,
                manifest,
                meta,
            },
            (Err(first), Err(second)) => return Err(Invalid([first.0, second.0].concat())),
            (Err(invalid), _) | (_, Err(invalid)) => return Err(invalid),
        };
        Invalid::if_any(drill.mismatches()?)?;
        Ok(drill)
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
        let mut parts = Vec::new();
        if let Some(meta) = &self.meta {
            parts.push(meta.page.trim().to_owned());
        }
        if let Some(manifest) = &self.manifest
            && let Some(instruction) = self.copy.files.text(&manifest.scenario.instruction)
        {
            parts.push(instruction.trim().to_owned());
        }
        parts.join("\n\n")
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

    /// The files that the repairer may see. A process drill shows its `files` folder, and a Compose
    /// drill shows all but its scripts and its description.
    pub(crate) fn visible_files(&self) -> Files {
        if self.kind() == Kind::Processes {
            return self.copy.files.under("files");
        }
        let faults = self.faults();
        let mut hidden = Vec::from([META, "README.md", "check.sh", "break.sh"].map(String::from));
        if let Some(meta) = &self.meta {
            hidden.extend(meta.files(&faults));
        }
        for fault in faults {
            hidden.push(fault.solve);
        }
        let is_hidden = |path: &str| hidden.iter().any(|it| it.trim_start_matches("./") == path);
        self.copy.files.without(is_hidden)
    }

    /// What each file says of the others, and is not so.
    fn mismatches(&self) -> Result<Vec<Problem>, Invalid> {
        let copy = &self.copy;
        let mut problems = Vec::new();
        let mut missing_files = Vec::new();
        if let (Some(manifest), Some(source)) = (&self.manifest, copy.source(MANIFEST)?) {
            if self.kind() == Kind::Processes && self.meta.is_none() {
                let message = format!(
                    "a drill with services also needs a {META}, for its page and its fault"
                );
                problems.push(source.problem(source.line_of("[[services]]"), message));
            }
            missing_files.extend(self.missing_files(&source, manifest.files()));
        }
        if let (Some(meta), Some(source)) = (&self.meta, copy.source(META)?) {
            problems.extend(self.meta_mismatches(meta, &source));
            missing_files.extend(self.missing_files(&source, meta.files(&self.faults())));
        }
        problems.extend(missing_files);
        Ok(problems)
    }

    fn meta_mismatches(&self, meta: &Meta, source: &Source) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |word: &str, message: String| {
            problems.push(source.problem(source.line_of(word), message))
        };
        if meta.id != self.copy.id {
            refuse(
                "\"id\"",
                format!("`id` must be the folder's name, `{}`", self.copy.id),
            );
        }
        let has_compose_file = COMPOSE_FILES
            .iter()
            .any(|name| self.copy.files.get(name).is_some());
        if self.kind() == Kind::Compose && !has_compose_file {
            refuse(
                "{",
                format!(
                    "there is neither a docker-compose.yml nor a {MANIFEST} with services, so there is nothing to break"
                ),
            );
        }
        if self.kind() == Kind::Processes
            && let Some(manifest) = &self.manifest
        {
            for service in self.faults().iter().flat_map(Fault::services) {
                if manifest.service(service).is_none() {
                    refuse(&format!("\"{service}\""), manifest.unknown_service(service));
                }
            }
        }
        problems
    }

    /// A problem for each file that `source` names and the drill lacks.
    fn missing_files(&self, source: &Source, named: Vec<String>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for name in BTreeSet::from_iter(named) {
            if self.copy.files.get(&name).is_none() {
                let message = format!("the drill has no file `{name}`");
                problems.push(source.problem(source.line_of(&name), message));
            }
        }
        problems
    }
}
