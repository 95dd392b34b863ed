//! Drills: break a running system, repair it, and prove that the repair lasts.
//!
//! The formats are replaybook's, with plain processes added as a way to run them.
//!
//! `library` finds drills in packs, and `plan` lists the attempts to make at them. `child` starts a
//! process for each attempt. There `attempt` sets the system up and removes it afterwards, and
//! `stages` breaks it, has it repaired, and runs the `verifier`.

mod attempt;
mod audit;
pub mod child;
mod compose;
pub mod control;
mod drill;
mod error;
mod files;
pub mod findings;
mod job;
pub mod library;
pub mod manifest;
pub mod meta;
mod names;
mod pack;
pub mod plan;
mod programs;
mod repair;
pub mod results;
mod services;
mod stages;
pub mod template;
pub mod verifier;
mod workspace;

pub use drill::{Drill, DrillCopy, Kind, PackIdentity};
pub use job::Repairer;
pub use names::MANIFEST;

#[cfg(test)]
mod tests;
