//! What every job has at hand.

use std::sync::Arc;
use std::time::Duration;

use setpiece_core::lifecycle::{Fault, Instance, JobKind, Outcome};
use setpiece_core::sdk::{self, Failure, FailureCode};
use setpiece_core::{Error, Result};
use setpiece_queue::Claim;
use setpiece_store::{App, Deployment, Store};

pub struct Context {
    pub store: Store,
    pub sdk: sdk::Client,
}

impl Context {
    /// The job's app and deployment, at least as new as the claim.
    pub async fn app_and_deployment(&self, claim: &Claim) -> Result<(Arc<App>, Arc<Deployment>)> {
        let origin = &claim.instance.origin;
        let found =
            self.store
                .app_and_deployment(origin.app_id, origin.deployment_id, claim.revision);
        Ok(found.await?)
    }

    /// Logs that a call has failed, and gives the error for the instance to keep.
    pub fn fault(&self, instance: &Instance, action: &str, failure: &Failure) -> Fault {
        let code = failure.code.as_str();
        tracing::info!(instance = %instance.id, code, "`{action}` of instance {} failed", instance.id);
        Fault::new(
            &self.store.vault,
            instance.id,
            failure.code,
            &failure.message,
        )
    }

    /// The outcome of a job whose recipe, reply or deployment could not be read.
    pub fn outcome_of_error(&self, claim: &Claim, error: &Error) -> Outcome {
        let instance = &claim.instance;
        let id = instance.id;
        tracing::warn!(instance = %id, %error, "the job of instance {id} could not be started");
        if error.is_transient() {
            return Outcome::NotSent {
                delay: Duration::from_secs(1),
                fault: None,
            };
        }
        let message = format!("Setpiece cannot read what it stored for this instance: {error}");
        let fault = Fault::new(&self.store.vault, id, FailureCode::Unreadable, &message);
        if instance.job_kind() != Some(JobKind::Down) {
            return Outcome::UpFailed {
                fault,
                may_have_created: false,
                retry_after: None,
            };
        }
        // A process with other keys may be able to read it, so the tries go on. The pause is long
        // enough to have the leak listed at once.
        Outcome::DownFailed {
            fault,
            retry_in: self.retry_down_in(instance, Duration::from_mins(1)),
        }
    }

    /// The pause before the next `down`, or `None` if the teardown has been tried for long enough.
    pub fn retry_down_in(&self, instance: &Instance, pause: Duration) -> Option<Duration> {
        let give_up_at =
            instance.down_asked_at.unwrap_or_default() + self.store.timings.down_patience;
        let time_left = give_up_at.since(self.store.now());
        if time_left.is_zero() {
            return None;
        }
        Some(pause.min(time_left))
    }
}
