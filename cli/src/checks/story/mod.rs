//! `story`.

mod acting;
mod advice;
mod args;
mod authoring;
mod browser;
mod command;
mod model;
mod results;
mod run;
mod session;

pub use browser::warn_of_blocked;
pub use command::{StoryArgs, story};
