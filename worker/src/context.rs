//! What every job has at hand.

use std::sync::Arc;
use std::time::Duration;

use setpiece_core::lifecycle::{Fault, Instance, Outcome};
use setpiece_core::sdk::{self, Failure};
use setpiece_core::{Error, Result};
use setpiece_queue::Claim;
use setpiece_store::{Deployment, Store};

pub struct Context {
    pub store: Store,
    pub sdk: sdk::Client,
}

impl Context {
    /// The job's deployment, at least as new as the claim.
    pub async fn deployment_of(&self, claim: &Claim) -> Result<Arc<Deployment>> {
        let origin = &claim.instance.origin;
        let (_, deployment) = self
            .store
            .app_and_deployment(origin.app_id, origin.deployment_id, claim.revision)
            .await?;
        Ok(deployment)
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
}

/// The outcome of a job whose recipe, reply or deployment could not be read.
pub fn postponed(claim: &Claim, error: &Error) -> Outcome {
    let id = claim.instance.id;
    tracing::warn!(instance = %id, %error, "a job of instance {id} is put off");
    let seconds = if error.is_transient() { 1 } else { 30 };
    Outcome::NotSent {
        delay: Duration::from_secs(seconds),
        fault: None,
    }
}
