//! `drill`.

mod args;
mod attempts;
mod command;
mod new;
mod packs;
mod results;
mod runner;
mod sandbox;
mod verify;

pub use command::{DrillCommand, drill};
