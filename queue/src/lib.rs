//! The durable queue, and the use cases on it. `docs/architecture.md` follows one `up` through it.
//!
//! Every change to an instance is a command to the process's one committer. That task has
//! `planning` turn commands into batches, stores them, and hands the claimed jobs to the workers.

#![warn(missing_docs)]

mod claim;
mod command;
mod committer;
mod handle;
mod health;
mod lease;
mod notice;
mod notifications;
mod notifier;
mod planning;
mod pool_filler;
pub mod process;
mod rescuer;
mod role;
mod service;
mod traffic;
pub mod use_cases;

pub use claim::{Claim, Jobs};
pub use command::{Goal, Salvage, Wait};
pub use handle::Queue;
pub use role::{Role, Work};
