//! The apalis workers `scenario-up` and `scenario-down`, which call customers' SDK endpoints.

mod backend;
mod breaker;
mod context;
mod down;
mod up;
mod workers;

pub use workers::{DEFAULT_CONCURRENCY, Workers};
