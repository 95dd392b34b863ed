//! The fault suite: real binaries under load, with faults thrown at them by a seeded generator.
//! The verdict comes from the endpoint's ledger and the public API alone.

mod faults;
mod load;
mod plan;
mod run;
mod verdict;

pub use plan::Plan;
pub use run::run;
pub use verdict::Verdict;
