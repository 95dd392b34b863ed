//! `scenario-down`: send `down`, and decide when to send it again.

use std::sync::Arc;

use setpiece_core::clock::{MINUTE, Millis, SECOND};
use setpiece_core::lifecycle::{Instance, Outcome};
use setpiece_core::queue::Claim;
use setpiece_core::sdk::{Call, Failure, Reply};
use setpiece_core::store::calls::CallLog;
use setpiece_core::store::catalog::Deployment;
use setpiece_core::{Error, Result};

use crate::{Context, postponed};

const LONGEST_PAUSE: Millis = 10 * MINUTE;

impl Context {
    pub(crate) async fn work_down(self: Arc<Self>, claim: Claim) {
        let mut calls = CallLog::new(&self.store, claim.instance.id.key());
        let outcome = self
            .down(&claim, &mut calls)
            .await
            .unwrap_or_else(|error| postponed(&claim, &error));
        claim.finish(outcome, calls, None);
    }

    async fn down(&self, claim: &Claim, calls: &mut CallLog) -> Result<Outcome> {
        let instance = &claim.instance;
        let (_, deployment) = self
            .store
            .place(instance.app_id, instance.deployment_id, claim.revision)
            .await?;
        let reply = self
            .store
            .reply(instance)
            .await?
            .ok_or_else(|| Error::Corrupt("a teardown has no reply to send".into()))?;
        if !claim.is_held() {
            return Ok(Outcome::Unused);
        }
        let Err(failure) = self.send_down(instance, &deployment, &reply, calls).await else {
            tracing::debug!(instance = %instance.id, "instance {} was torn down", instance.id);
            return Ok(Outcome::DownSucceeded);
        };
        let time_left = instance.down_asked_at.unwrap_or_default()
            + self.store.timings.down_patience
            - self.store.now();
        let retry_in = (time_left > 0 && !failure.is_permanent())
            .then(|| pause(instance.failures).min(time_left));
        Ok(Outcome::DownFailed {
            fault: self.fault(instance, "down", &failure),
            retry_in,
        })
    }

    /// One try, which may take more calls: with the secret that `up` used, and without `refs`.
    pub(crate) async fn send_down(
        &self,
        instance: &Instance,
        deployment: &Deployment,
        reply: &Reply,
        calls: &mut CallLog,
    ) -> Result<(), Failure> {
        let mut target = deployment.endpoint.for_down(instance.target);
        let secret_of_up = &deployment.endpoint.target(instance.target).secret;
        let mut with_refs = true;
        loop {
            let call = Call {
                target: &target,
                timeout: self.store.timings.down_timeout,
                traceparent: instance.traceparent.as_deref(),
            };
            match self
                .sdk
                .down(call, instance.id, reply, with_refs, calls)
                .await
            {
                Err(failure)
                    if failure.code == "body_too_large" && with_refs && reply.has_token() =>
                {
                    with_refs = false
                }
                Err(failure)
                    if matches!(failure.code, "invalid_signature" | "deployment_protected")
                        && target.secret != *secret_of_up =>
                {
                    target.to_mut().secret = secret_of_up.clone();
                }
                result => return result,
            }
        }
    }
}

/// Doubles from half a second. The jitter keeps teardowns that failed together from returning together.
fn pause(failures: i32) -> Millis {
    let longest = ((SECOND / 2) << failures.clamp(0, 20)).min(LONGEST_PAUSE);
    rand::random_range(longest / 2..=longest)
}
