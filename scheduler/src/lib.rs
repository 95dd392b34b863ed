//! Expiry and retention. Any number of schedulers may run at once.

mod schedule;
mod sweep;

pub use schedule::{DEFAULT_SCHEDULE, parse_schedule, start};
pub use sweep::{Sweep, sweep, sweep_with_retries};
