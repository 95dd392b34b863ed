//! Keeps warm pools full and fresh. Every worker runs it. A refill is stored only if no other has
//! come first, which keeps them from overfilling a pool together.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use setpiece_core::lifecycle::{Event, Instance, Request};
use setpiece_core::{DeploymentId, Refusal, Result};
use setpiece_store::{App, Deployment, Pool, Selection};

use crate::command::{Intent, Refill, Wait};
use crate::handle::{Message, Queue};

const EVERY: Duration = Duration::from_secs(1);
/// Hand-overs come in bursts, and one pass serves a burst.
const AT_MOST_EVERY: Duration = Duration::from_millis(20);
/// How many instances one pass adds to a pool at most.
const REFILL_AT_ONCE: i64 = 128;

struct PoolFiller {
    queue: Queue,
    /// For each deployment, the app's revision at which all its pooled instances were last checked.
    checked_revisions: HashMap<DeploymentId, i64>,
}

pub async fn run(queue: Queue) {
    let mut filler = PoolFiller {
        queue,
        checked_revisions: HashMap::default(),
    };
    let mut is_failing = false;
    loop {
        let started = Instant::now();
        let result = filler.pass().await;
        if let Err(error) = &result
            && !is_failing
        {
            tracing::warn!(%error, "pools could not be refilled, which will be tried again");
        }
        is_failing = result.is_err();
        tokio::time::sleep((4 * started.elapsed()).clamp(AT_MOST_EVERY, EVERY)).await;
        _ = tokio::time::timeout(EVERY, filler.queue.pools_changed.notified()).await;
    }
}

impl PoolFiller {
    async fn pass(&mut self) -> Result<()> {
        let store = self.queue.store.clone();
        let lanes = store.pooled_lanes().await?;
        if lanes.is_empty() {
            return Ok(());
        }
        let all_counters = store.pool_counters().await?;
        let mut answers = Vec::new();
        for lane in lanes {
            let (app, deployment) = store
                .app_and_deployment(lane.app_id, lane.id, lane.revision)
                .await?;
            // Only a change to the app makes a pooled instance stale.
            if self.checked_revisions.get(&lane.id) != Some(&lane.revision) {
                self.retire_stale(&app, &deployment, lane.revision).await?;
            }
            for pool in app
                .pools
                .iter()
                .filter(|pool| pool.deployment_id == lane.id)
            {
                let counters = all_counters.of(lane.id, &pool.scenario);
                let count = counters.room(pool.size, store.now()).min(REFILL_AT_ONCE);
                let instances = self.new_instances(&app, &deployment, pool, count).await?;
                if !instances.is_empty() {
                    let refill = Refill {
                        instances,
                        revision: app.info.revision,
                        refills_so_far: counters.refills,
                    };
                    answers.push(self.queue.send_and_wait(
                        Intent::Refill(Box::new(refill)),
                        Wait::NO,
                        Message::Command,
                    ));
                }
            }
        }
        for answer in answers {
            match answer.await {
                // Another worker was quicker, or the next pass has newer facts.
                Err(error) if error.is(Refusal::Stale) => self.queue.pools_changed.notify_one(),
                result => _ = result?,
            }
        }
        Ok(())
    }

    async fn new_instances(
        &self,
        app: &App,
        deployment: &Deployment,
        pool: &Pool,
        count: i64,
    ) -> Result<Vec<Instance>> {
        let store = &self.queue.store;
        let mut instances = Vec::new();
        // A pool whose scenario has been disabled stays empty.
        let Ok(recipe_id) = store.scenario_version(app, None, &pool.scenario).await else {
            return Ok(instances);
        };
        let recipe = store.recipe(recipe_id).await?;
        // No caller would be given an instance whose dates were fixed earlier.
        if recipe.has_dates() {
            return Ok(instances);
        }
        for _ in 0..count {
            let request = Request {
                at: store.now(),
                ttl: Some(pool.max_age),
                pooled: true,
                ..Request::default()
            };
            instances.push(
                store
                    .new_instance(deployment, recipe_id, &recipe, request)
                    .await?,
            );
        }
        Ok(instances)
    }

    /// Tears down the pooled instances that are outdated, or more than their pool wants.
    async fn retire_stale(
        &mut self,
        app: &App,
        deployment: &Deployment,
        revision: i64,
    ) -> Result<()> {
        let fresh_targets = deployment.endpoint.targets_at_current_url();
        let mut kept = HashMap::<String, i32>::default();
        let mut is_any_on_its_way = false;
        let retire = |instance: &Instance| {
            let kept = kept.entry(instance.origin.scenario.clone()).or_default();
            let pool = app.pool(deployment.id, &instance.origin.scenario);
            let fits = pool.is_some_and(|pool| {
                *kept < pool.size && instance.request.ttl <= Some(pool.max_age)
            });
            if !fits || !is_fresh(instance, app, &fresh_targets) {
                return Some(Event::Retire);
            }
            *kept += 1;
            is_any_on_its_way |= instance.reply.is_none();
            None
        };
        self.queue
            .apply_to_each(Selection::pooled(deployment.id), retire)
            .await?;
        // Where an `up` goes is known only once it has been sent, so those are checked again.
        if !is_any_on_its_way {
            self.checked_revisions.insert(deployment.id, revision);
        }
        Ok(())
    }
}

fn is_fresh(instance: &Instance, app: &App, fresh_targets: &[i32]) -> bool {
    let recipe_id = instance.origin.recipe_id;
    let is_current = app
        .scenarios
        .iter()
        .any(|scenario| !scenario.disabled && scenario.recipe_id == recipe_id);
    is_current && (instance.reply.is_none() || fresh_targets.contains(&instance.target))
}
