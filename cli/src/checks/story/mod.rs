//! `story`.

mod acting;
mod advice;
mod args;
mod authoring;
mod command;
mod model;
mod results;
mod run;
mod session;

pub use command::{StoryArgs, story};
