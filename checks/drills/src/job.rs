//! All that an attempt's process is told.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use setpiece_checks::http::Actor;

use crate::drill::DrillCopy;
use crate::manifest::Shortcut;
use crate::sandbox::{Access, SandboxPlan};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub drill: DrillCopy,
    /// An index into the drill's faults.
    pub fault: usize,
    pub repairer: Repairer,
    pub time_limit: Duration,
    pub actor: Actor,
    pub access: Access,
    /// With none, the drill runs with the user's rights.
    pub sandbox: Option<SandboxPlan>,
    /// An empty folder.
    pub scratch: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Repairer {
    /// The drill's own repair.
    Oracle,
    /// A false repair that comes with the drill, and must fail.
    Shortcut(Shortcut),
    /// A line for a shell. It gets the briefing on standard input.
    Command(String),
    /// Someone at this terminal.
    Player,
}

impl Repairer {
    pub fn command_line(&self) -> Option<&str> {
        match self {
            Self::Command(line) => Some(line),
            _ => None,
        }
    }
}
