//! Decides what to write and what to read. It does no I/O and reads no clock, so a simulation can
//! run several processes' planners against a database in memory.
//!
//! A batch is planned on copies of rows that may be stale. It carries the versions of those
//! copies, and the database stores it only if they still hold. So several batches can be in flight
//! at once, from this process and from others, as long as they change different instances.

mod admission;
mod cache;
mod claiming;
mod draft;
mod in_flight;
mod planner;
mod reads;
mod results;
mod situation;
mod slots;
mod waiters;
mod writes;

#[cfg(test)]
mod simulation;

pub use planner::{ClaimedJob, Planner, Ticket};
pub use results::WriteVerdict;
pub use situation::Situation;
