//! Points in time. They come from the database's clock, so that all processes agree on them.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

/// A point in time, to the millisecond. A length of time is a [`Duration`].
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Later than any time that a clock shows.
    pub const MAX: Self = Self(i64::MAX);

    /// The time that is this many milliseconds after the start of 1970.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// The milliseconds since the start of 1970, which is how a time is stored.
    pub fn as_millis(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is, or zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        duration(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        Self::from_timestamp_millis(time.0).unwrap_or_default()
    }
}

/// A length of time in whole milliseconds, which is how it is stored.
pub fn millis(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A stored number of milliseconds as a length of time. A negative number gives zero.
pub fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.max(0).unsigned_abs())
}

/// The database's clock, carried forward between readings by this machine's steady clock. The
/// machine's own time of day is never used.
pub struct Clock {
    origin: Instant,
    millis_at_origin: AtomicI64,
}

impl Clock {
    /// A clock that shows `now` at this moment.
    pub fn starting_at(now: Timestamp) -> Self {
        Self {
            origin: Instant::now(),
            millis_at_origin: now.0.into(),
        }
    }

    /// The present time.
    pub fn now(&self) -> Timestamp {
        Timestamp(self.millis_at_origin.load(Relaxed)) + self.origin.elapsed()
    }

    /// Takes in a reading that the database made at some moment since `asked`. The clock moves only
    /// as far as that proves it wrong, so a slow answer does not set it back.
    pub fn correct(&self, reading: Timestamp, asked: Instant) {
        let at_least = reading.0 - millis(self.origin.elapsed());
        let at_most = reading.0 - millis(asked.saturating_duration_since(self.origin)) + 1;
        let corrected = self.millis_at_origin.load(Relaxed).clamp(at_least, at_most);
        self.millis_at_origin.store(corrected, Relaxed);
    }
}
