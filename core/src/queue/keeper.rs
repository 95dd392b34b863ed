//! Keeps warm pools full and fresh. Every worker runs it; the lane's tally keeps them from
//! overfilling a pool together.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use uuid::Uuid;

use super::committer::within;
use super::{PoolUse, Queue, Request, Tally, Wait};
use crate::Result;
use crate::lifecycle::{Event, Instance};
use crate::store::catalog::{App, Deployment};
use crate::store::instances::Selection;

const EVERY: Duration = Duration::from_secs(1);
/// Hand-overs come in bursts, and one pass serves a burst.
const AT_MOST_EVERY: Duration = Duration::from_millis(20);

pub async fn keep(queue: Queue) {
    let mut checked_revisions = HashMap::default();
    loop {
        let started = Instant::now();
        if let Err(error) = within(
            Duration::from_secs(60),
            queue.keep_pools(&mut checked_revisions),
        )
        .await
        {
            tracing::debug!(%error, "pools will be refilled later");
        }
        tokio::time::sleep(AT_MOST_EVERY.max(4 * started.elapsed()).min(EVERY)).await;
        _ = tokio::time::timeout(EVERY, queue.pools_changed.notified()).await;
    }
}

impl Deployment {
    /// The targets whose pooled instances may be handed out: those with the present URL.
    pub fn fresh_targets(&self) -> Vec<i32> {
        (0..)
            .zip(self.endpoint.targets())
            .filter(|(_, target)| target.url == self.endpoint.current().url)
            .map(|(number, _)| number)
            .collect()
    }
}

impl Queue {
    async fn keep_pools(&self, checked_revisions: &mut HashMap<Uuid, i64>) -> Result<()> {
        for lane in self.store.pooled_lanes().await? {
            let (app, deployment) = self
                .store
                .place(lane.app_id, lane.id, lane.revision)
                .await?;
            let tally = Tally::of(&lane)?;
            // Only a change to the app makes an instance stale, and one still on its way shows it later.
            if checked_revisions.get(&lane.id) != Some(&lane.revision)
                && self.retire_stale(&app, &deployment).await?
            {
                checked_revisions.insert(lane.id, lane.revision);
            }
            self.refill(&app, &deployment, &tally).await?;
        }
        Ok(())
    }

    /// Returns whether every pooled instance could be judged.
    async fn retire_stale(&self, app: &App, deployment: &Deployment) -> Result<bool> {
        let fresh_targets = deployment.fresh_targets();
        let mut kept = HashMap::<String, i32>::default();
        let mut is_sure = true;
        let retire = |instance: &Instance| {
            let pool = app.pools.iter().find(|pool| {
                pool.deployment_id == deployment.row.id && pool.scenario == instance.scenario
            });
            let is_current = app
                .scenarios
                .iter()
                .any(|scenario| !scenario.disabled && scenario.recipe_id == instance.recipe_id);
            let is_fresh = is_current
                && (instance.reply.is_none() || fresh_targets.contains(&instance.target));
            let kept = kept.entry(instance.scenario.clone()).or_default();
            let is_wanted = is_fresh
                && pool.is_some_and(|pool| {
                    *kept < pool.size && instance.ttl_ms <= Some(pool.max_age_ms)
                });
            *kept += i32::from(is_wanted);
            is_sure &= !is_wanted || instance.reply.is_some();
            (!is_wanted).then_some(Event::Retire)
        };
        self.tell_all(Selection::pooled(deployment.row.id), retire)
            .await?;
        Ok(is_sure)
    }

    async fn refill(&self, app: &App, deployment: &Deployment, tally: &Tally) -> Result<()> {
        let mut refills = Vec::new();
        for pool in app
            .pools
            .iter()
            .filter(|pool| pool.deployment_id == deployment.row.id)
        {
            let Ok(recipe_id) = self.store.scenario_version(app, None, &pool.scenario).await else {
                continue;
            };
            let recipe = self.store.recipe(recipe_id).await?;
            let room = tally
                .pools
                .get(&pool.scenario)
                .map_or(1, |tally| tally.room(pool.size, self.store.now()));
            refills.extend((0..room).map(|_| {
                let instance = self
                    .store
                    .new_instance(deployment, recipe_id, &recipe)
                    .for_pool(pool.max_age_ms);
                self.request(
                    Request {
                        instance,
                        revision: app.row.revision,
                        cap: None,
                        pool: PoolUse::Refill { size: pool.size },
                    },
                    Wait::NO,
                )
            }));
        }
        // A refusal means that another worker was quicker, or that the next pass has newer facts.
        futures_util::future::join_all(refills).await;
        Ok(())
    }
}
