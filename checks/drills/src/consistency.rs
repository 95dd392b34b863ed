//! Reading a drill's files, and finding where they disagree with each other.

use std::collections::BTreeSet;

use setpiece_checks::source::{Invalid, Problem, Source};
use setpiece_common::text::suggest;

use crate::drill::{Drill, DrillCopy, Kind};
use crate::manifest::Manifest;
use crate::meta::{Fault, Meta};
use crate::names::{COMPOSE_FILES, MANIFEST, META};

/// replaybook's limit.
const IMAGE_BYTES: usize = 10 << 20;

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
            problems.extend(self.manifest_mismatches(manifest, &source));
            missing_files.extend(self.missing_files(&source, manifest.files()));
        }
        if let (Some(meta), Some(source)) = (&self.meta, copy.source(META)?) {
            problems.extend(self.meta_mismatches(meta, &source));
            missing_files.extend(self.missing_files(&source, meta.files(&self.faults())));
        }
        problems.extend(missing_files);
        Ok(problems)
    }

    fn manifest_mismatches(&self, manifest: &Manifest, source: &Source) -> Vec<Problem> {
        let mut problems = Vec::new();
        let faults = self.faults();
        let names = || faults.iter().map(|fault| fault.name.as_str());
        for wanted in manifest.shortcuts.iter().flat_map(|it| &it.fault) {
            if !names().any(|name| name == wanted) {
                let message = format!("there is no fault `{wanted}`{}", suggest(wanted, names()));
                problems.push(source.problem(source.line_of(&format!("\"{wanted}\"")), message));
            }
        }
        for image in &manifest.scenario.image_artifacts {
            if self
                .copy
                .files
                .get(image)
                .is_some_and(|it| it.len() > IMAGE_BYTES)
            {
                let message = format!("`{image}` is larger than {} MiB", IMAGE_BYTES >> 20);
                problems.push(source.problem(source.line_of(image), message));
            }
        }
        problems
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
            if self.copy.file(&name).is_none() {
                let message = format!("the drill has no file `{name}`");
                problems.push(source.problem(source.line_of(&name), message));
            }
        }
        problems
    }
}
