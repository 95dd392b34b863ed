//! The fault suite: real binaries under load, with faults thrown at them by a seeded generator.
//! The verdict comes from the endpoint's ledger and the public API alone.

pub mod built_in;
mod cluster;
mod faults;
mod flaky_endpoint;
mod live_runs;
mod load;
mod plan;
mod record;
mod request;
mod run;
mod schedule;
mod settle;
mod verdict;

pub use plan::Plan;
pub use run::run;
pub use verdict::Verdict;
