//! The journal: one table in the app's database that says which rows are whose.

mod deadlines;
mod instance;
mod marks;
mod noted_row;
mod owners;
pub mod table;

pub use deadlines::{past_deadline, renew};
pub use instance::{Instance, claim, forget, record, set_ended, set_going, with_state};
pub use marks::{Mark, mark_name, marks_for_up, take_marks};
pub use noted_row::NotedRow;
pub use owners::{Owner, Ownership, ownership};
pub use table::State;
