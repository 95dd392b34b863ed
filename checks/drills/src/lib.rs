//! Drills: break a running system, repair it, and prove that the repair lasts.
//!
//! The formats are replaybook's, with plain processes added as a way to run them.
//!
//! `library` finds drills in packs, and `plan` lists the attempts to make at them. `child` starts a
//! process for each attempt. There `attempt` sets the `system` up in a `sandbox` and removes it
//! afterwards, and `stages` breaks it, has it repaired, and runs the `verifier`.

mod attempt;
mod audit;
mod built_in;
pub mod child;
mod compose;
mod consistency;
pub mod control;
pub mod debrief;
mod drill;
mod error;
mod files;
pub mod findings;
mod guarded;
pub mod hooks;
mod http_exchange;
mod http_steps;
mod job;
mod judge;
mod killing;
pub mod library;
mod logs;
pub mod manifest;
pub mod meta;
mod names;
mod pack;
pub mod page;
pub mod plan;
mod ports;
mod programs;
mod protected;
mod repair;
pub mod results;
pub mod resume;
pub mod sandbox;
mod scripts;
mod services;
mod shortcut;
mod snapshot;
mod stages;
pub mod step;
pub mod summary;
mod system;
pub mod template;
mod terminal;
mod transcript;
pub mod verifier;
mod workspace;

pub use drill::{Drill, DrillCopy, Kind, PackIdentity};
pub use job::Repairer;
pub use names::{HOOKS_FILE, MANIFEST};
pub use terminal::become_shell;

#[cfg(test)]
mod tests;
