//! The queue's tables in memory. After each write it recounts everything.

use std::collections::BTreeMap;

use setpiece_core::lifecycle::{Instance, QueueName};
use setpiece_core::{DeploymentId, InstanceId};
use setpiece_store::queue::{
    Batch, ClaimOrder, Claimant, Found, Gauges, Lane, Lookup, PoolCounters, Written,
};

#[derive(Clone, Default)]
pub struct Database {
    pub lanes: BTreeMap<DeploymentId, Lane>,
    pub pools: BTreeMap<DeploymentId, PoolCounters>,
    pub instances: BTreeMap<InstanceId, Instance>,
}

/// A unique index has refused the batch.
pub struct Duplicate;

impl Database {
    pub fn write(&mut self, batch: &Batch) -> Result<Written, Duplicate> {
        let mut stale = Vec::new();
        for (id, version) in batch.expected_versions() {
            if self.instances[&id].version != version {
                stale.push(id);
            }
        }
        let mut after = self.clone();
        if !stale.is_empty() || after.change_counters(batch).is_none() {
            return Ok(Written::Conflict {
                lanes: self.lanes_of(&batch.lane_ids),
                stale,
            });
        }
        for instance in batch.added.iter().chain(&batch.changed) {
            let same_key = |other: &Instance| {
                other.id != instance.id
                    && instance
                        .idempotency_key()
                        .is_some_and(|key| other.idempotency_key() == Some(key))
            };
            if after.instances.values().any(same_key) {
                return Err(Duplicate);
            }
            let replaced = after
                .instances
                .insert(instance.id, Instance::clone(instance));
            assert_eq!(
                replaced.is_none(),
                instance.version == 1,
                "an instance was added twice"
            );
        }
        let mut claimed = Vec::new();
        for order in &batch.claim_orders {
            claimed.extend(after.claim(order, batch.claimant.unwrap()));
        }
        *self = after;
        self.recount();
        Ok(Written::Stored {
            lanes: self.lanes_of(&batch.lane_ids),
            claimed,
        })
    }

    pub fn read(&self, lookup: &Lookup) -> Found {
        let mut lanes = self.lanes_of(&lookup.lanes);
        if lookup.lanes_with_work {
            lanes.extend(
                self.lanes
                    .values()
                    .filter(|lane| lane.due_at.iter().any(Option::is_some))
                    .cloned(),
            );
        }
        let is_wanted = |instance: &&Instance| {
            lookup.instances.contains(&instance.id)
                || lookup.attempts.contains(&instance.attempt)
                || lookup
                    .keys
                    .iter()
                    .any(|(_, key)| instance.idempotency_key() == Some(key))
        };
        let mut instances: Vec<_> = self.instances.values().filter(is_wanted).cloned().collect();
        for pool in &lookup.pools {
            instances.extend(
                self.queue(pool.lane_id, QueueName::Ready)
                    .into_iter()
                    .take(pool.most),
            );
        }
        Found::new(lanes, instances)
    }

    fn change_counters(&mut self, batch: &Batch) -> Option<()> {
        for change in &batch.lanes {
            let lane = self.lanes[&change.id].after(change)?;
            self.lanes.insert(change.id, lane);
        }
        for change in &batch.pools {
            let pool = self.pools.entry(change.lane_id).or_default();
            *pool = pool.after(change)?;
        }
        let lanes = self.lanes_of(&batch.lane_ids);
        batch
            .caps
            .iter()
            .all(|cap| cap.holds_for(&lanes))
            .then_some(())
    }

    fn claim(&mut self, order: &ClaimOrder, claimant: Claimant) -> Vec<Instance> {
        let mut lane = self.lanes[&order.lane_id].clone();
        let most = order.most.min(lane.room());
        let mut claimed = Vec::new();
        for wanted in &order.queues {
            if !wanted.applies_to(&lane) {
                continue;
            }
            let mut front = self.queue(lane.id, wanted.queue);
            front.retain(|it| {
                it.owner == claimant.owner && it.place_in_queue().unwrap().1 <= wanted.due_by
            });
            front.truncate(wanted.most.min(most - claimed.len() as i64) as usize);
            for waiting in front {
                let instance = wanted.claim(&waiting, claimant, &mut lane);
                self.instances.insert(instance.id, instance.clone());
                claimed.push(instance);
            }
            let rest = self.queue(lane.id, wanted.queue);
            lane.due_at[wanted.queue as usize] =
                rest.first().map(|next| next.place_in_queue().unwrap().1);
        }
        self.lanes.insert(lane.id, lane);
        claimed
    }

    fn queue(&self, lane_id: DeploymentId, queue: QueueName) -> Vec<Instance> {
        let mut waiting: Vec<_> = self
            .instances_of(lane_id)
            .filter(|it| it.queue() == Some(queue))
            .cloned()
            .collect();
        waiting.sort_by_key(|instance| (instance.place_in_queue(), instance.id));
        waiting
    }

    fn instances_of(&self, lane_id: DeploymentId) -> impl Iterator<Item = &Instance> {
        self.instances
            .values()
            .filter(move |instance| instance.origin.deployment_id == lane_id)
    }

    fn lanes_of(&self, ids: &[DeploymentId]) -> Vec<Lane> {
        ids.iter().map(|id| self.lanes[id].clone()).collect()
    }

    fn recount(&self) {
        for lane in self.lanes.values() {
            let mut gauges = Gauges::default();
            let mut pool = PoolCounters::default();
            for instance in self.instances_of(lane.id) {
                gauges.count(instance, 1);
                pool.count(instance, 1);
                if let Some((queue, due_at)) = instance.place_in_queue()
                    && queue != QueueName::Ready
                {
                    let known = lane.due_at[queue as usize];
                    assert!(
                        known.is_some_and(|time| time <= due_at),
                        "the lane hides a job"
                    );
                }
            }
            assert_eq!(
                lane.counters.gauges, gauges,
                "the counters differ from a recount"
            );
            assert!(
                gauges.running <= lane.max_concurrent.into(),
                "the deployment's limit was passed"
            );
            let stored = self.pools.get(&lane.id).copied().unwrap_or_default();
            assert_eq!(
                (stored.ready, stored.filling, stored.leaks),
                (pool.ready, pool.filling, pool.leaks)
            );
        }
    }
}
