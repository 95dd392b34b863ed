//! Reading an instance that has been asked for.

use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use setpiece_common::json;
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::view::Instance;

use crate::api::{Answer, Client, RESTART_PATIENCE};
use crate::error::Result;

/// The wait of the call that begins an `up` or a teardown. It is short, so that after an interrupt
/// the instance's id is soon known, and its teardown can be asked for.
pub const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The wait of each later call.
pub const POLL_WAIT: Duration = Duration::from_secs(20);
/// How long an interrupted caller still waits for the answer to a call that it cannot do without.
pub const WAIT_AFTER_INTERRUPT: Duration = Duration::from_millis(1_500);

/// Returns the instance when the work on it has ended, or as it stands after `wait`.
pub async fn poll(client: &Client, id: InstanceId, wait: Duration) -> Result<Answer<Instance>> {
    client
        .get(&[&"instances", &id])
        .wait_with_timeout(wait)
        .retry_for(RESTART_PATIENCE)
        .send()
        .await
}

/// Parses a part of an instance that is kept as JSON text, such as `auth` or `refs`. A part that
/// is missing or unreadable gives `null`.
pub fn parse_part(part: &Option<Box<RawValue>>) -> Value {
    match part {
        Some(part) => json::lenient(part.get()).unwrap_or_default(),
        None => Value::Null,
    }
}
