//! `scenario-up`: wake the deployment if need be, then send `up`, once.

use std::sync::Arc;

use setpiece_core::Result;
use setpiece_core::clock::{self, SECOND};
use setpiece_core::lifecycle::{Job, Outcome};
use setpiece_core::queue::{Claim, Salvage};
use setpiece_core::recipe::Recipe;
use setpiece_core::sdk::{self, Call, Failure, Reach};
use setpiece_core::store::calls::CallLog;
use setpiece_core::store::catalog::Deployment;

use crate::{Context, postponed};

impl Context {
    pub(crate) async fn work_up(self: Arc<Self>, claim: Claim) {
        let instance = &claim.instance;
        let mut calls = CallLog::new(&self.store, instance.id.key());
        let work = async {
            let (_, deployment) = self
                .store
                .place(instance.app_id, instance.deployment_id, claim.revision)
                .await?;
            let recipe = self.store.recipe(instance.recipe_id).await?;
            match instance.job {
                Some(Job::Up) => self.up(&claim, deployment, &recipe, &mut calls).await,
                _ => Box::pin(self.wake(&claim, &deployment, &recipe, &mut calls))
                    .await
                    .map(|outcome| (outcome, None)),
            }
        };
        let (outcome, salvage) = work
            .await
            .unwrap_or_else(|error| (postponed(&claim, &error), None));
        claim.finish(outcome, calls, salvage);
    }

    async fn wake(
        &self,
        claim: &Claim,
        deployment: &Deployment,
        recipe: &Recipe,
        calls: &mut CallLog,
    ) -> Result<Outcome> {
        let instance = &claim.instance;
        let call = Call {
            target: deployment.endpoint.current(),
            timeout: self.store.timings.up_timeout,
            traceparent: instance.traceparent.as_deref(),
        };
        let started = self.store.now();
        let failure = match self.sdk.discover(call, calls).await {
            Ok(schema) => {
                self.store.save_schema(deployment, &schema).await?;
                match schema.check(recipe.structure.models.keys()) {
                    Ok(()) => return Ok(Outcome::Awake),
                    Err(failure) => failure,
                }
            }
            Err(failure) => failure,
        };
        let fault = self.fault(instance, "discover", &failure);
        let failing_for = self.store.now()
            - claim
                .unanswered_since
                .unwrap_or(started)
                .max(instance.requested_at);
        Ok(if failing_for.max(0) < failure.patience() {
            Outcome::NotSent {
                delay: (100 << instance.failures.min(4)).min(SECOND),
                fault: Some(fault),
            }
        } else {
            Outcome::UpFailed {
                fault,
                may_have_created: false,
            }
        })
    }

    /// An error means that nothing was sent.
    async fn up(
        &self,
        claim: &Claim,
        deployment: Arc<Deployment>,
        recipe: &Recipe,
        calls: &mut CallLog,
    ) -> Result<(Outcome, Option<Salvage>)> {
        let (instance, timings) = (&claim.instance, &self.store.timings);
        if instance.target != deployment.endpoint.current_number() {
            return Ok((
                Outcome::Retargeted(deployment.endpoint.current_number()),
                None,
            ));
        }
        if deployment
            .schema(&self.store.vault)?
            .check(recipe.structure.models.keys())
            .is_err()
        {
            // The wake that follows refreshes the models before it refuses.
            return Ok((
                Outcome::NotSent {
                    delay: 0,
                    fault: None,
                },
                None,
            ));
        }
        let request = sdk::up_request(recipe, &self.store.values(instance, recipe)?, instance.id);
        if !claim.is_held() {
            return Ok((Outcome::Unused, None));
        }

        let call = Call {
            target: deployment.endpoint.current(),
            timeout: timings.up_timeout + timings.late_reply,
            traceparent: instance.traceparent.as_deref(),
        };
        let result = {
            let mut sending = std::pin::pin!(self.sdk.up(call, request, calls));
            match tokio::time::timeout(clock::duration(timings.up_timeout), &mut sending).await {
                Ok(result) => result,
                Err(_) => {
                    claim.note(Outcome::UpOverdue(self.fault(
                        instance,
                        "up",
                        &Failure::timeout(timings.up_timeout),
                    )));
                    sending.await
                }
            }
        };

        let (reply, failure) = match result {
            Ok(replied) => replied,
            Err(failure) => {
                let fault = self.fault(instance, "up", &failure);
                // The SDK for Python refuses `create: {}`, and then there was nothing to create.
                let had_nothing = recipe.records == 0 && failure.code == "invalid_body";
                let outcome = match failure.reach {
                    Reach::NeverArrived => Outcome::NotSent {
                        delay: 100,
                        fault: Some(fault),
                    },
                    reach => Outcome::UpFailed {
                        fault,
                        may_have_created: reach == Reach::MayHaveRun && !had_nothing,
                    },
                };
                return Ok((outcome, None));
            }
        };
        tracing::debug!(instance = %instance.id, "`up` of instance {} was answered", instance.id);
        self.store.remember_reply(instance.id, reply.clone());
        let fault = failure.map(|failure| self.fault(instance, "up", &failure));
        let outcome = Outcome::UpReplied {
            call: calls.last_number(),
            lifetime: reply.lifetime,
            fault,
        };
        Ok((
            outcome,
            Some(Salvage {
                instance: instance.clone(),
                deployment,
                reply,
            }),
        ))
    }
}
