//! The parts of a response that assertions and extractions look at.

mod css;
mod json_path;
mod link;
mod page;
mod pick;

pub(crate) use pick::{Answer, Part, PartError};
