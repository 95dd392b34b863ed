//! `scenario-down`: send `down`, and decide when to send it again.

use std::sync::Arc;
use std::time::Duration;

use setpiece_core::Result;
use setpiece_core::lifecycle::{Instance, LONGEST_RETRY_PAUSE, Outcome};
use setpiece_core::sdk::{Call, DownForm, Failure, FailureCode, Reply};
use setpiece_queue::{Claim, Salvage};
use setpiece_store::{CallLog, Deployment};

use crate::context::Context;

const FIRST_PAUSE: Duration = Duration::from_millis(500);

pub async fn work(context: Arc<Context>, claim: Claim) {
    let mut calls = CallLog::new(&context.store, claim.instance.id);
    let outcome = match tear_down(&context, &claim, &mut calls).await {
        Ok(outcome) => outcome,
        Err(error) => context.outcome_of_error(&claim, &error),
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
    let (_, deployment) = context.app_and_deployment(claim).await?;
    let held = context.store.reply_to_send(instance).await?;
    if !claim.is_held() {
        return Ok(Outcome::Unused);
    }
    let sending = send(context, instance, &deployment, &held.reply, calls);
    let Err(failure) = listen_past_time_out(context, claim, sending).await else {
        tracing::debug!(instance = %instance.id, "instance {} was torn down", instance.id);
        return Ok(Outcome::DownSucceeded);
    };
    let mut retry_in = None;
    if !failure.is_permanent() {
        let asked_pause = failure
            .retry_after
            .unwrap_or_default()
            .min(LONGEST_RETRY_PAUSE);
        retry_in = context.retry_down_in(instance, pause(instance.failures).max(asked_pause));
    }
    Ok(Outcome::DownFailed {
        fault: context.fault(instance, "down", &failure),
        retry_in,
    })
}

/// A slow `down` keeps its place under the deployment's limit, since the endpoint is still working
/// on it. Only a process that is stopping gives it up at the time-out.
async fn listen_past_time_out(
    context: &Context,
    claim: &Claim,
    sending: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let limit = context.store.timings.down_timeout;
    let mut sending = std::pin::pin!(sending);
    if let Ok(result) = tokio::time::timeout(limit, &mut sending).await {
        return result;
    }
    let overdue = Failure::timeout(limit);
    claim.report_progress(Outcome::Overdue(context.fault(
        &claim.instance,
        "down",
        &overdue,
    )));
    tokio::select! {
        result = sending => result,
        () = claim.process_is_stopping() => Err(overdue),
    }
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
    let timings = &context.store.timings;
    let mut form = DownForm::WithRefs;
    loop {
        let call = Call {
            target: &target,
            timeout: timings.down_timeout + timings.late_reply,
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
    let longest = (FIRST_PAUSE * (1 << failures.clamp(0, 20))).min(LONGEST_RETRY_PAUSE);
    rand::random_range(longest / 2..=longest)
}
