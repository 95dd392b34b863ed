//! Expiry and retention. Any number of schedulers may run at once.

mod crontab;
mod schedule;
mod sweep;

pub use crontab::{DEFAULT_SCHEDULE, parse_schedule};
pub use schedule::start;
pub use sweep::{Sweep, sweep, sweep_with_retries};
