//! One drill: its files, and what it shows to the repairer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::Files;
use crate::manifest::Manifest;
use crate::meta::{Fault, Meta};
use crate::names::META;

/// The folder in which the repairer finds the drill's `image_artifacts`.
const EVIDENCE: &str = "evidence";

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
    /// The pack's `hidden` folder, which the drill's scripts find beside them.
    pub hidden: Files,
    /// Where its pack is on this machine.
    pub pack_folder: Option<PathBuf>,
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
    /// All the files that `file` finds.
    pub(crate) fn all_files(&self) -> Files {
        let mut all = self.hidden.clone();
        all.0.extend(self.files.0.clone());
        all
    }

    /// One of its own files, or else one that its pack keeps for all its drills.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).or_else(|| self.hidden.get(name))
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

    pub fn needs_sandbox(&self) -> bool {
        self.manifest.as_ref().is_some_and(Manifest::needs_sandbox)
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
            && let Some(instruction) = self.copy.file(&manifest.scenario.instruction)
        {
            parts.push(String::from_utf8_lossy(instruction).trim().to_owned());
        }
        if let Some(Manifest { scenario, .. }) = &self.manifest {
            if !scenario.protected.is_empty() {
                parts.push(format!(
                    "These must stay as they are: {}. A service's .env file may hold only NAME=value lines, and none that changes which code it runs.",
                    scenario.protected.join(", ")
                ));
            }
            for image in &scenario.image_artifacts {
                parts.push(format!("Look at the picture {EVIDENCE}/{image}."));
            }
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
        if let Some(manifest) = &self.manifest {
            let mut visible = self.copy.files.under("files");
            for image in &manifest.scenario.image_artifacts {
                let content = self.copy.file(image).unwrap_or_default();
                visible
                    .0
                    .insert(format!("{EVIDENCE}/{image}"), content.into());
            }
            return visible;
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
}
