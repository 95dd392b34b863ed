//! The work of one `up`, inside its transaction.

mod insert;
mod note;
mod references;
mod run;
mod statements;

pub use run::{UpRequest, read_lookups, up};
