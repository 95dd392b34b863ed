//! `drill`.

mod attempts;
mod command;
mod new;
mod packs;
mod results;
mod verify;

pub use command::{DrillCommand, drill};
