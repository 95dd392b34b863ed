//! Lets new instances in: within the app's cap and the queue's depth, and from a pool if it can.

use setpiece_core::lifecycle::{Instance, QueueName};
use setpiece_core::{DeploymentId, Error, InstanceId, Refusal, limits};
use setpiece_store::queue::{Cap, Lane};

use super::draft::{Draft, LeftOut, Need};
use super::in_flight::KeyHash;
use crate::command::{LiveCap, NewInstance, Refill, Tries};

/// A caller who has lost this many races for a pooled instance gets a new one.
const POOL_TRIES: u32 = 5;

impl<'a> Draft<'a> {
    /// Adds a caller's instance to the batch. Returns its id, or that of the pooled one in its place.
    pub fn create(&mut self, new: &NewInstance, tries: &mut Tries) -> Result<InstanceId, LeftOut> {
        // A key is not looked up before the write. The unique index refuses the rare repeat.
        let key = KeyHash::of(&new.instance);
        if key.is_some_and(|key| self.keys.contains(&key) || self.in_flight.has_key(key)) {
            tries.may_be_stored = true;
            return Err(LeftOut::Blocked);
        }
        if tries.may_be_stored {
            return Err(LeftOut::Needs(Need::EarlierTry));
        }
        let lane = self.lane_at_revision(new.instance.origin.deployment_id, new.revision, tries)?;
        if let Some(cap) = &new.cap {
            self.check_cap(cap, tries)?;
        }
        let instance = match self.pooled_instance_for(new, tries)? {
            Some(pooled) => {
                let mut instance = pooled.clone();
                instance.hand_over(&new.instance, self.situation.now);
                instance
            }
            None => {
                self.check_depth(lane)?;
                new.instance.clone()
            }
        };

        if let Some(LiveCap { max_live, lanes }) = &new.cap {
            let cap = Cap {
                app_id: lane.app_id,
                max_live: *max_live,
            };
            if !self.caps.contains(&cap) {
                self.caps.push(cap);
                self.locked_lanes.extend(lanes);
            }
        }
        self.keys.extend(key);
        let id = instance.id;
        self.put(lane, instance);
        Ok(id)
    }

    /// Adds a pool's new instances to the batch. Returns the id of the first.
    pub fn refill(&mut self, refill: &Refill, tries: &Tries) -> Result<InstanceId, LeftOut> {
        let first = &refill.instances[0];
        let lane = self.lane_at_revision(first.origin.deployment_id, refill.revision, tries)?;
        // The pool filler looks again soon, so a refill that was overtaken is not tried again. One
        // that the database refused is, so that it is found to be at fault and its cause is told.
        if tries.conflicts > 0 || tries.may_be_stored || self.has_refill_of(first) {
            return Err(LeftOut::Refused(Error::stale()));
        }
        self.pool_change(first).expected_refills = Some(refill.refills_so_far);
        for instance in &refill.instances {
            self.put(lane, instance.clone());
        }
        Ok(first.id)
    }

    /// The lane, if the app is still as it was when the request was put together.
    fn lane_at_revision(
        &self,
        id: DeploymentId,
        revision: i64,
        tries: &Tries,
    ) -> Result<&'a Lane, LeftOut> {
        let lane = self.known_lane(id)?;
        if lane.revision == revision {
            Ok(lane)
        } else if tries.reads == 0 {
            Err(LeftOut::Needs(Need::Lanes(vec![id])))
        } else {
            Err(LeftOut::Refused(Error::stale()))
        }
    }

    fn check_cap(&self, cap: &LiveCap, tries: &Tries) -> Result<(), LeftOut> {
        let read_all = || LeftOut::Needs(Need::Lanes(cap.lanes.clone()));
        let mut stored = 0;
        let mut planned = 0;
        for id in &cap.lanes {
            stored += self
                .cache
                .lane(*id)
                .ok_or_else(read_all)?
                .lane
                .counters
                .gauges
                .live;
            planned += self.in_flight.reserved(*id).live;
            planned += self
                .lanes
                .get(id)
                .map_or(0, |change| change.counters.gauges.live);
        }
        let max_live = i64::from(cap.max_live);
        if stored + planned < max_live {
            return Ok(());
        }
        if stored < max_live {
            // The last places are taken only if those batches are stored.
            return Err(LeftOut::Blocked);
        }
        if tries.reads == 0 {
            // Another process may have torn some down since.
            return Err(read_all());
        }
        let message = format!(
            "the app is at its cap of {max_live} live instances; tear some down, or raise `--max-live`"
        );
        Err(LeftOut::Refused(
            Refusal::TooMany.because("too_many_instances", message),
        ))
    }

    fn check_depth(&self, lane: &Lane) -> Result<(), LeftOut> {
        let planned = self
            .lanes
            .get(&lane.id)
            .map_or(0, |change| change.counters.gauges.queued_ups);
        if lane.counters.gauges.queued_ups + planned < limits::QUEUE_DEPTH {
            return Ok(());
        }
        let message = format!(
            "{} ups are waiting for this deployment already; try again later",
            limits::QUEUE_DEPTH
        );
        Err(LeftOut::Refused(
            Refusal::TooMany.because("queue_full", message),
        ))
    }

    /// The oldest instance in the pool that can stand in for the new one.
    fn pooled_instance_for(
        &self,
        new: &NewInstance,
        tries: &Tries,
    ) -> Result<Option<&'a Instance>, LeftOut> {
        let Some(targets) = &new.pool_targets else {
            return Ok(None);
        };
        if tries.conflicts >= POOL_TRIES {
            return Ok(None);
        }
        let origin = &new.instance.origin;
        let read_pool = LeftOut::Needs(Need::Pool(origin.deployment_id, origin.recipe_id));
        let Some(pool) = self.cache.pool(origin.deployment_id, origin.recipe_id) else {
            return Err(read_pool);
        };
        for id in &pool.ready {
            let is_taken = self.planned(*id).is_some() || self.in_flight.has_instance(*id);
            if !is_taken
                && let Some(cached) = self.cache.instance(*id)
                && self.can_be_handed_over(&cached.instance, targets)
            {
                return Ok(Some(&cached.instance));
            }
        }
        let is_empty = pool.is_whole && tries.reads > 0;
        if is_empty || tries.reads >= POOL_TRIES {
            Ok(None)
        } else {
            Err(read_pool)
        }
    }

    fn can_be_handed_over(&self, pooled: &Instance, targets: &[i32]) -> bool {
        pooled.queue() == Some(QueueName::Ready)
            && targets.contains(&pooled.target)
            && pooled
                .expires_at
                .is_some_and(|end| end > self.situation.now)
    }
}
