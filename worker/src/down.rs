//! `scenario-down`: send `down`, and decide when to send it again.

use std::sync::Arc;
use std::time::Duration;

use setpiece_core::lifecycle::{Instance, Outcome};
use setpiece_core::sdk::{Call, DownForm, Failure, FailureCode, Reply};
use setpiece_core::{Error, Result};
use setpiece_queue::{Claim, Salvage};
use setpiece_store::{CallLog, Deployment};

use crate::context::{Context, postponed};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

pub async fn work(context: Arc<Context>, claim: Claim) {
    let mut calls = CallLog::new(&context.store, claim.instance.id);
    let outcome = match tear_down(&context, &claim, &mut calls).await {
        Ok(outcome) => outcome,
        Err(error) => postponed(&claim, &error),
    };
    claim.finish(outcome, calls, None);
}

/// The last resort for a reply that the database never got.
pub async fn from_memory(context: &Context, salvage: Salvage) {
    let id = salvage.instance.id;
    let mut calls = CallLog::new(&context.store, id);
    match send(
        context,
        &salvage.instance,
        &salvage.deployment,
        &salvage.reply,
        &mut calls,
    )
    .await
    {
        Ok(()) => {
            tracing::warn!(instance = %id, "its reply could not be stored, so instance {id} was torn down from memory")
        }
        Err(failure) => {
            tracing::error!(instance = %id, "instance {id} is left at the endpoint: {}", failure.message)
        }
    }
}

/// An error means that nothing was sent.
async fn tear_down(context: &Context, claim: &Claim, calls: &mut CallLog) -> Result<Outcome> {
    let instance = &claim.instance;
    let deployment = context.deployment_of(claim).await?;
    let Some(reply) = context.store.reply(instance).await? else {
        return Err(Error::Corrupt("a teardown has no reply to send".into()));
    };
    if !claim.is_held() {
        return Ok(Outcome::Unused);
    }
    let Err(failure) = send(context, instance, &deployment, &reply, calls).await else {
        tracing::debug!(instance = %instance.id, "instance {} was torn down", instance.id);
        return Ok(Outcome::DownSucceeded);
    };
    let give_up_at =
        instance.down_asked_at.unwrap_or_default() + context.store.timings.down_patience;
    let time_left = give_up_at.since(context.store.now());
    let mut retry_in = None;
    if !time_left.is_zero() && !failure.is_permanent() {
        retry_in = Some(pause(instance.failures).min(time_left));
    }
    Ok(Outcome::DownFailed {
        fault: context.fault(instance, "down", &failure),
        retry_in,
    })
}

/// One try, which may take more calls: with the secret that `up` used, and without `refs`.
async fn send(
    context: &Context,
    instance: &Instance,
    deployment: &Deployment,
    reply: &Reply,
    calls: &mut CallLog,
) -> Result<(), Failure> {
    let mut target = deployment.endpoint.for_down(instance.target);
    let secret_of_up = &deployment.endpoint.target(instance.target).secret;
    let mut form = DownForm::WithRefs;
    loop {
        let call = Call {
            target: &target,
            timeout: context.store.timings.down_timeout,
            traceparent: instance.request.traceparent.as_deref(),
        };
        let Err(failure) = context
            .sdk
            .down(call, instance.id, reply, form, calls)
            .await
        else {
            return Ok(());
        };
        let may_be_the_secret = matches!(
            failure.code,
            FailureCode::InvalidSignature | FailureCode::DeploymentProtected
        );
        if failure.code == FailureCode::BodyTooLarge
            && form == DownForm::WithRefs
            && reply.has_token()
        {
            form = DownForm::TokenOnly;
        } else if may_be_the_secret && target.secret != *secret_of_up {
            target.to_mut().secret = secret_of_up.clone();
        } else {
            return Err(failure);
        }
    }
}

/// Doubles with each failure. The jitter keeps teardowns that failed together from returning together.
fn pause(failures: i32) -> Duration {
    let longest = (FIRST_PAUSE * (1 << failures.clamp(0, 20))).min(LONGEST_PAUSE);
    rand::random_range(longest / 2..=longest)
}
