//! The worker's side of a breaker: counting failed ups, and refusing further ones.

use std::time::Duration;

use setpiece_core::Timestamp;
use setpiece_core::lifecycle::Instance;
use setpiece_core::recipe::Values;
use setpiece_core::sdk::{Failure, FailureCode, Reach, cause_id};
use setpiece_store::{App, Store};

/// The failure's own report waits for the count, so that the caller's next `up` meets the breaker.
const COUNT_PATIENCE: Duration = Duration::from_secs(2);

/// Why this instance's `up` is not to be sent, if its recipe's breaker is open.
pub fn refusal(app: &App, instance: &Instance, now: Timestamp) -> Option<Failure> {
    let origin = &instance.origin;
    let breaker = app
        .open_breakers(now)
        .find(|it| it.deployment_id == origin.deployment_id && it.recipe_id == origin.recipe_id)?;
    let minutes = breaker.open_until.since(now).as_secs().div_ceil(60).max(1);
    let message = format!(
        "nothing was sent, since this recipe's last {} ups here failed alike and may have left rows: {}. Once that is fixed, change the recipe, run `setpiece breaker reset`, or wait {minutes} min",
        breaker.failures, breaker.message
    );
    Some(Failure::new(
        FailureCode::BreakerOpen,
        Reach::TurnedAway,
        message,
    ))
}

/// Counts an `up` that has failed and may have left rows, if the recipe may be to blame.
pub async fn count(store: &Store, instance: &Instance, values: &Values, failure: &Failure) {
    // A pool stops by itself at three leaks, and goes on once they are settled.
    if instance.request.pooled || instance.origin.down_by_id || !failure.counts_for_breaker() {
        return;
    }
    let cause = cause_id(failure.code.as_str(), &failure.message, values);
    let counting = store.count_failed_up(instance, &cause, &failure.message);
    if !matches!(
        tokio::time::timeout(COUNT_PATIENCE, counting).await,
        Ok(Ok(()))
    ) {
        let id = instance.id;
        tracing::warn!(instance = %id, "the failure of instance {id} could not be counted towards its breaker");
    }
}
