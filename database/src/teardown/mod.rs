//! The work of one `down`, inside its transaction.

mod own_rows;
mod remove;
mod report;
mod run;
mod selection;
mod walk;

pub use report::{LARGE_TABLE, Teardown, index_advice};
pub use run::{Outcome, Reason, down};
