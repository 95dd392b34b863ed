//! Look-ahead: the instance that is made for the next test while this one runs.

use chrono::{TimeDelta, Utc};
use setpiece_core::lifecycle::Status;
use setpiece_queue::use_cases::instances::TakenBy;
use setpiece_queue::use_cases::view::Instance;
use tokio::task::JoinHandle;

use super::prepared::Prepared;
use super::protocol::Wanted;
use crate::api::{Client, RESTART_PATIENCE};
use crate::error::Result;

/// After this long, a spare's `{{now}}` and its login are too old for a test that expects new data.
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(5);

/// An instance that no test has asked for yet. It may still be on its way up.
pub struct Spare {
    pub wanted: Wanted,
    making: JoinHandle<Result<Prepared>>,
}

impl Spare {
    pub fn start(wanted: Wanted, making: impl Future<Output = Result<Prepared>> + 'static) -> Self {
        let making = tokio::task::spawn_local(making);
        Self { wanted, making }
    }

    /// Waits until it is up, or has failed to come up.
    pub async fn outcome(self) -> Result<Prepared> {
        match self.making.await {
            Ok(outcome) => outcome,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}

/// Names the test that takes a spare. Returns `false` if the spare is no longer fit for a test.
pub async fn take_for_test(client: &Client, spare: &Prepared, test: Option<String>) -> bool {
    let instance = spare.instance();
    let mut lifetime = None;
    if let (Some(up_at), Some(expires_at)) = (instance.up_at, instance.expires_at) {
        lifetime = Some(expires_at.0 - up_at.0);
    }
    if is_stale(Utc::now() - spare.ready_at, lifetime) {
        return false;
    }
    let Some(test) = test else {
        return true;
    };
    // The answer also shows whether someone has torn the spare down while it waited.
    let naming = client
        .put(&[&"instances", &instance.id, &"test"])
        .json(&TakenBy { test })
        .retry_for(RESTART_PATIENCE);
    match naming.value::<Instance>().await {
        Ok(now) => now.status == Status::UpSuccess && !now.tearing_down,
        Err(_) => false,
    }
}

/// A test gets at least half of an instance's lifetime, as it does from a warm pool.
fn is_stale(waited: TimeDelta, lifetime: Option<TimeDelta>) -> bool {
    waited > LONGEST_WAIT || lifetime.is_some_and(|lifetime| waited > lifetime / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_is_stale_after_half_of_its_lifetime_or_after_five_minutes() {
        let seconds = TimeDelta::seconds;
        assert!(!is_stale(seconds(29), Some(seconds(60))));
        assert!(is_stale(seconds(31), Some(seconds(60))));
        assert!(!is_stale(seconds(299), None));
        assert!(is_stale(seconds(301), Some(seconds(7200))));
    }
}
