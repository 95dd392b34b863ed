//! The database's clock, as this process last saw it. The machine's own time of day is never used.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Milliseconds since 1970, or a number of them.
pub type Millis = i64;

pub const SECOND: Millis = 1_000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

pub fn duration(millis: Millis) -> Duration {
    Duration::from_millis(millis.max(0).unsigned_abs())
}

pub struct Clock {
    origin: Instant,
    time_at_origin: AtomicI64,
}

impl Clock {
    pub fn starting_at(now: Millis) -> Self {
        Self {
            origin: Instant::now(),
            time_at_origin: now.into(),
        }
    }

    pub fn now(&self) -> Millis {
        self.time_at_origin.load(Relaxed) + millis(self.origin.elapsed())
    }

    /// Takes in a reading that the database made at some moment since `asked`. The clock moves only
    /// as far as that proves it wrong, so a slow answer does not set it back.
    pub fn correct(&self, reading: Millis, asked: Instant) {
        let at_least = reading - millis(self.origin.elapsed());
        let at_most = reading - millis(asked.saturating_duration_since(self.origin)) + 1;
        self.time_at_origin.store(
            self.time_at_origin.load(Relaxed).clamp(at_least, at_most),
            Relaxed,
        );
    }
}
