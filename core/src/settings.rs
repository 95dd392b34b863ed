//! The settings that decide how long things may take. They are read once, at start-up.

use std::time::Duration;

use crate::error::{Error, Result};

/// How often `run` says that it is alive.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// A run that has sent no heartbeat for this long has missed several.
pub const QUIET_AFTER: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);

const SECOND: Duration = Duration::from_secs(1);
const TEN_YEARS: Duration = Duration::from_hours(3_650 * 24);

/// The time limits that an operator can set.
#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// How long an endpoint has to answer `discover` and `up`.
    pub up_timeout: Duration,
    /// How long after its time-out a call is still listened to.
    pub late_reply: Duration,
    /// How long an endpoint has to answer `down`.
    pub down_timeout: Duration,
    /// How long a failing teardown is tried before it is given up.
    pub down_patience: Duration,
    /// How long an `up` may wait for a worker before it fails.
    pub start_timeout: Duration,
    /// How long a run may send no heartbeat before its data is removed.
    pub heartbeat_timeout: Duration,
    /// How long a recipe's ups fail unsent once its breaker has opened.
    pub breaker_pause: Duration,
    /// How long a finished instance is kept.
    pub retention: Duration,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            up_timeout: Duration::from_secs(90),
            late_reply: Duration::from_mins(2),
            down_timeout: Duration::from_mins(1),
            down_patience: Duration::from_hours(24),
            start_timeout: Duration::from_mins(5),
            heartbeat_timeout: Duration::from_mins(2),
            breaker_pause: Duration::from_mins(10),
            retention: Duration::from_hours(7 * 24),
        }
    }
}

impl Timings {
    /// The defaults, with whatever the `SETPIECE_…` variables change.
    pub fn from_env() -> Result<Self> {
        let default = Self::default();
        let zero = Duration::ZERO;
        Ok(Self {
            up_timeout: span("SETPIECE_UP_TIMEOUT", default.up_timeout, SECOND)?,
            late_reply: span("SETPIECE_LATE_REPLY_WINDOW", default.late_reply, zero)?,
            down_timeout: span("SETPIECE_DOWN_TIMEOUT", default.down_timeout, SECOND)?,
            down_patience: span("SETPIECE_DOWN_PATIENCE", default.down_patience, zero)?,
            start_timeout: span("SETPIECE_START_TIMEOUT", default.start_timeout, SECOND)?,
            heartbeat_timeout: span(
                "SETPIECE_HEARTBEAT_TIMEOUT",
                default.heartbeat_timeout,
                QUIET_AFTER,
            )?,
            breaker_pause: span("SETPIECE_BREAKER_PAUSE", default.breaker_pause, zero)?,
            retention: span("SETPIECE_RETENTION", default.retention, SECOND)?,
        })
    }
}

/// An environment variable's value, without the line end that a file or a secret store tends to
/// add. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();
    if value.is_empty() {
        return None;
    }
    Some(value.to_owned())
}

fn span(name: &str, default: Duration, least: Duration) -> Result<Duration> {
    let Some(text) = variable(name) else {
        return Ok(default);
    };
    match setpiece_common::text::duration(&text) {
        Some(span) if (least..=TEN_YEARS).contains(&span) => Ok(span),
        _ => Err(Error::Setting(format!(
            "{name} must be a duration such as `30s` or `2h`, from {} s to ten years; it is `{text}`",
            least.as_secs()
        ))),
    }
}
