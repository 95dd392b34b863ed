//! `scenario-up`: wake the deployment if need be, then send `up`, once.

use std::sync::Arc;
use std::time::Duration;

use setpiece_core::Result;
use setpiece_core::lifecycle::{JobKind, Outcome, StoredReply};
use setpiece_core::recipe::Recipe;
use setpiece_core::sdk::{self, Call, Failure, FailureCode, Reach, UpAnswer};
use setpiece_queue::{Claim, Salvage};
use setpiece_store::{CallLog, Deployment};

use crate::breaker;
use crate::context::Context;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// One claimed `up` or wake, with what it needs.
struct UpJob<'a> {
    context: &'a Context,
    claim: &'a Claim,
    calls: &'a mut CallLog,
    /// Set once a reply has come.
    salvage: &'a mut Option<Salvage>,
    deployment: Arc<Deployment>,
    recipe: Arc<Recipe>,
}

pub async fn work(context: Arc<Context>, claim: Claim) {
    let mut calls = CallLog::new(&context.store, claim.instance.id);
    let mut salvage = None;
    let outcome = match run(&context, &claim, &mut calls, &mut salvage).await {
        Ok(outcome) => outcome,
        Err(error) => context.outcome_of_error(&claim, &error),
    };
    claim.finish(outcome, calls, salvage);
}

/// An error means that no `up` was sent.
async fn run(
    context: &Context,
    claim: &Claim,
    calls: &mut CallLog,
    salvage: &mut Option<Salvage>,
) -> Result<Outcome> {
    let (app, deployment) = context.app_and_deployment(claim).await?;
    if let Some(failure) = breaker::refusal(&app, &claim.instance, context.store.now()) {
        return Ok(Outcome::UpFailed {
            fault: context.fault(&claim.instance, "up", &failure),
            may_have_created: false,
            retry_after: None,
        });
    }
    let recipe = context
        .store
        .recipe(claim.instance.origin.recipe_id)
        .await?;
    let job = UpJob {
        context,
        claim,
        calls,
        salvage,
        deployment,
        recipe,
    };
    if claim.instance.job_kind() == Some(JobKind::Up) {
        job.up().await
    } else {
        // Boxed, so that its size does not count towards each of the many ups in flight.
        Box::pin(job.wake()).await
    }
}

impl UpJob<'_> {
    async fn wake(self) -> Result<Outcome> {
        let store = &self.context.store;
        let instance = &self.claim.instance;
        let call = Call {
            target: self.deployment.endpoint.current(),
            timeout: store.timings.up_timeout,
            traceparent: instance.request.traceparent.as_deref(),
        };
        let started = store.now();
        let failure = match self.context.sdk.discover(call, self.calls).await {
            Ok(schema) => {
                store.save_schema(&self.deployment, &schema).await?;
                match schema.check(&self.recipe) {
                    Ok(()) => return Ok(Outcome::Awake),
                    Err(failure) => failure,
                }
            }
            Err(failure) => failure,
        };
        let fault = self.context.fault(instance, "discover", &failure);
        let failing_since = self
            .claim
            .unanswered_since
            .unwrap_or(started)
            .max(instance.request.at);
        if store.now().since(failing_since) >= failure.patience() {
            return Ok(Outcome::UpFailed {
                fault,
                may_have_created: false,
                retry_after: failure.retry_after,
            });
        }
        let backoff = (FIRST_PAUSE * (1 << instance.failures.clamp(0, 4))).min(LONGEST_PAUSE);
        let delay = backoff.max(
            failure
                .retry_after
                .unwrap_or_default()
                .min(failure.patience()),
        );
        Ok(Outcome::NotSent {
            delay,
            fault: Some(fault),
        })
    }

    async fn up(mut self) -> Result<Outcome> {
        let store = &self.context.store;
        let instance = &self.claim.instance;
        let current_target = self.deployment.endpoint.current_number();
        if instance.target != current_target {
            return Ok(Outcome::Retargeted(current_target));
        }
        let known = self.deployment.schema(&store.vault)?;
        if known.check(&self.recipe).is_err() {
            // The wake that follows refreshes the models before it refuses.
            return Ok(Outcome::NotSent {
                delay: Duration::ZERO,
                fault: None,
            });
        }
        let values = store.values(instance, &self.recipe)?;
        let request = sdk::up_request(&self.recipe, &values, instance.id);
        if !self.claim.is_held() {
            return Ok(Outcome::Unused);
        }
        let failure = match self.send(request).await {
            Ok(answer) => return Ok(self.answered(answer)),
            Err(failure) => failure,
        };
        let outcome = self.failed(&failure);
        if matches!(
            outcome,
            Outcome::UpFailed {
                may_have_created: true,
                ..
            }
        ) {
            Box::pin(breaker::count(
                &self.context.store,
                &self.claim.instance,
                &values,
                &failure,
            ))
            .await;
        }
        Ok(outcome)
    }

    /// At the time-out the caller is told that `up` has failed, but a late token is still taken.
    async fn send(&mut self, request: String) -> Result<UpAnswer, Failure> {
        let timings = &self.context.store.timings;
        let instance = &self.claim.instance;
        let call = Call {
            target: self.deployment.endpoint.current(),
            timeout: timings.up_timeout + timings.late_reply,
            traceparent: instance.request.traceparent.as_deref(),
        };
        let mut sending = std::pin::pin!(self.context.sdk.up(call, request, self.calls));
        if let Ok(result) = tokio::time::timeout(timings.up_timeout, &mut sending).await {
            return result;
        }
        let fault = self
            .context
            .fault(instance, "up", &Failure::timeout(timings.up_timeout));
        self.claim.report_progress(Outcome::Overdue(fault));
        sending.await
    }

    fn answered(self, answer: UpAnswer) -> Outcome {
        let instance = &self.claim.instance;
        tracing::debug!(instance = %instance.id, "`up` of instance {} was answered", instance.id);
        self.context
            .store
            .remember_reply(instance.id, answer.reply.clone());
        let stored_as = StoredReply {
            call: self.calls.last_number(),
            lifetime: answer.reply.lifetime,
        };
        *self.salvage = Some(Salvage {
            instance: instance.clone(),
            deployment: self.deployment,
            reply: answer.reply,
            stored_as,
        });
        let fault = answer
            .failure
            .map(|failure| self.context.fault(instance, "up", &failure));
        Outcome::UpReplied {
            reply: stored_as,
            fault,
        }
    }

    fn failed(&self, failure: &Failure) -> Outcome {
        let fault = self.context.fault(&self.claim.instance, "up", failure);
        // The SDK for Python refuses `create: {}`, and then there was nothing to create.
        let had_nothing = self.recipe.records == 0 && failure.code == FailureCode::InvalidBody;
        match failure.reach {
            Reach::NeverArrived => Outcome::NotSent {
                delay: FIRST_PAUSE,
                fault: Some(fault),
            },
            Reach::TurnedAway | Reach::MayHaveRun => Outcome::UpFailed {
                fault,
                may_have_created: failure.reach == Reach::MayHaveRun && !had_nothing,
                retry_after: failure.retry_after,
            },
        }
    }
}
