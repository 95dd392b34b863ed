//! Decides which jobs a batch claims. This is the one place where claims are made.
//!
//! There are two ways. A job that the batch itself creates is stored already claimed, if nothing
//! waits ahead of it. Otherwise the batch carries an order, upon which the database takes the front
//! of the lane's queues. Either way the database checks the deployment's limit in the same commit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use setpiece_core::lifecycle::QueueName;
use setpiece_core::{DeploymentId, InstanceId, Timestamp};
use setpiece_store::queue::{ClaimOrder, Claimant, Gauges, QueueOrder, Reachability};

use super::cache::CachedLane;
use super::draft::{Draft, LONGEST_PAUSE};
use super::slots::Slots;
use crate::role::Work;

/// Downs go first, but an `up` that has waited this long gets one claim in `UP_SHARE`.
const UP_PATIENCE: Duration = Duration::from_secs(5);
const UP_SHARE: i64 = 4;
/// How many lanes that no command is about may join a batch.
const BACKLOG_LANES: usize = 128;
/// How many jobs one batch may order from one lane.
const MOST_ORDERED: i64 = 512;

/// What a lane lets this process do about its ups.
#[derive(Clone, Copy, PartialEq)]
enum Ups {
    MayStart,
    /// One `discover` at a time wakes a deployment for all of its ups. It last answered at this time.
    NeedWake(Timestamp),
    MustWait,
}

/// What this process could claim in one lane, and how many slots it has been given for that.
struct Demand<'a> {
    cached: &'a CachedLane,
    ups: Ups,
    /// Jobs of this batch that can be stored claimed, most urgent first.
    direct: Vec<InstanceId>,
    /// How many jobs it wants in all.
    wanted: i64,
    granted: i64,
}

impl<'a> Draft<'a> {
    /// Claims as many jobs as this process has free slots for.
    pub fn claim_jobs(&mut self, slots: &mut Slots, claimant: Claimant) {
        let mut demands = self.demands(slots, claimant);
        share_out(&mut demands, slots, self.situation.lane_count);
        for demand in demands {
            let direct = demand.direct.len().min(demand.granted as usize);
            for id in &demand.direct[..direct] {
                self.claim_directly(demand.cached, *id, claimant);
            }
            let ordered = demand.granted - direct as i64;
            if ordered > 0 {
                self.lane_change(&demand.cached.lane);
                self.claim_orders
                    .push(order(&demand, ordered, slots.work, self.situation.now));
            }
        }
    }

    fn demands(&self, slots: &Slots, claimant: Claimant) -> Vec<Demand<'a>> {
        let mut own_jobs: BTreeMap<DeploymentId, Vec<(QueueName, InstanceId)>> = BTreeMap::new();
        for id in self.lanes.keys() {
            own_jobs.insert(*id, Vec::new());
        }
        for instance in self.planned_instances() {
            if let Some((queue, due_at)) = instance.place_in_queue()
                && due_at <= self.situation.now
                && instance.owner == claimant.owner
            {
                own_jobs
                    .entry(instance.origin.deployment_id)
                    .or_default()
                    .push((queue, instance.id));
            }
        }

        let mut demands = Vec::new();
        for (id, jobs) in own_jobs {
            demands.extend(self.demand(id, jobs, slots));
        }
        let most = demands.len() + BACKLOG_LANES;
        for id in self.cache.backlog() {
            if demands.len() < most && !self.lanes.contains_key(id) {
                demands.extend(self.demand(*id, Vec::new(), slots));
            }
        }
        demands
    }

    fn demand(
        &self,
        id: DeploymentId,
        mut own_jobs: Vec<(QueueName, InstanceId)>,
        slots: &Slots,
    ) -> Option<Demand<'a>> {
        let cached = self.cache.lane(id)?;
        if !slots.has_one_for(id, self.situation.lane_count) {
            return None;
        }
        let change = self.lanes.get(&id);
        let added = change.map_or(Gauges::default(), |change| change.counters.gauges);
        let reserved = self.in_flight.reserved(id);
        let reachability = change
            .and_then(|change| change.reachability)
            .unwrap_or(cached.lane.reachability);
        let may_be_waking =
            cached.lane.counters.gauges.waking + added.waking > 0 || reserved.ordered > 0;
        let ups = ups_at(reachability, may_be_waking, self.situation.now);

        // How many of the jobs in a queue could be claimed, if it has this many.
        let claimable = |queue: QueueName, jobs: i64| match (queue, ups) {
            _ if !slots.work.takes_from(queue) => 0,
            (QueueName::Downs, _) | (_, Ups::MayStart) => jobs,
            (_, Ups::NeedWake(_)) => jobs.min(1),
            (_, Ups::MustWait) => 0,
        };
        own_jobs.retain(|(queue, _)| claimable(*queue, 1) > 0);
        own_jobs.sort();
        let mut stored = 0;
        for queue in QueueName::OF_JOBS {
            stored += claimable(queue, self.jobs_due(cached, queue));
        }
        let announced = cached.announced_jobs();

        let room = cached.lane.room() - reserved.running - added.running;
        let known = own_jobs.len() as i64 + (stored - reserved.ordered).max(0);
        // An announcement is newer than this copy of the lane, so the copy's room does not bind it.
        let wanted = known.min(room).max(0) + announced.min(cached.lane.max_concurrent.into());
        if wanted == 0 {
            return None;
        }
        let is_contended = cached
            .contended_until
            .is_some_and(|end| self.situation.instant < end);
        let mut direct = Vec::new();
        if stored == 0 && announced == 0 && !is_contended {
            let needs_no_wake =
                |queue: QueueName| queue == QueueName::Downs || ups == Ups::MayStart;
            direct.extend(
                own_jobs
                    .iter()
                    .filter(|(queue, _)| needs_no_wake(*queue))
                    .map(|(_, id)| *id),
            );
        }
        let mut wanted = wanted.min(direct.len() as i64 + MOST_ORDERED);
        // An embedded command can claim only its own jobs. Orders for those of others would find
        // nothing, and many commands together would keep the database busy with them.
        if let Some(owner) = self.situation.owner
            && !self.cache.has_waiting_job_of(owner, id)
        {
            wanted = wanted.min(own_jobs.len() as i64);
        }
        Some(Demand {
            cached,
            ups,
            direct,
            wanted,
            granted: 0,
        })
    }

    /// At most how many stored jobs of this queue are due.
    fn jobs_due(&self, cached: &CachedLane, queue: QueueName) -> i64 {
        let is_due =
            cached.lane.due_at[queue as usize].is_some_and(|due_at| due_at <= self.situation.now);
        let is_passed_over = cached
            .passed_over_until
            .is_some_and(|end| self.situation.instant < end);
        if !is_due || is_passed_over {
            return 0;
        }
        // If the due job was cancelled, an order that finds nothing corrects the lane's due time.
        cached.lane.counters.gauges.queued_in(queue).max(1)
    }

    fn claim_directly(&mut self, cached: &CachedLane, id: InstanceId, claimant: Claimant) {
        if let Some(mut instance) = self.planned(id).cloned()
            && let Some(kind) = instance.job_kind()
        {
            instance.claim(kind, claimant.lease, claimant.attempt);
            self.put(&cached.lane, instance);
            self.lane_change(&cached.lane).checks_limit = true;
        }
    }
}

fn ups_at(reachability: Reachability, may_be_waking: bool, now: Timestamp) -> Ups {
    // A pause that is far too long was set before the clock stepped back.
    let pause = reachability.wake_after.since(now);
    if !pause.is_zero() && pause <= LONGEST_PAUSE + Duration::from_secs(1) {
        Ups::MustWait
    } else if reachability.is_awake(now) {
        Ups::MayStart
    } else if may_be_waking {
        Ups::MustWait
    } else {
        Ups::NeedWake(reachability.answered_at)
    }
}

/// Hands out the free slots one at a time, each to the lane that has the fewest.
fn share_out(demands: &mut [Demand], slots: &mut Slots, lane_count: usize) {
    let mut turns = BinaryHeap::new();
    for (index, demand) in demands.iter().enumerate() {
        let id = demand.cached.lane.id;
        // Among equals, the lane that has had the fewest goes first, so that each gets its turn.
        turns.push(Reverse((
            slots.taken_by(id),
            demand.cached.claims_ordered,
            index,
        )));
    }
    while let Some(Reverse((taken, had, index))) = turns.pop() {
        let demand = &mut demands[index];
        let id = demand.cached.lane.id;
        if demand.granted < demand.wanted && slots.has_one_for(id, lane_count) {
            slots.take(id);
            demand.granted += 1;
            turns.push(Reverse((taken + 1, had, index)));
        }
    }
}

fn order(demand: &Demand, most: i64, work: Work, now: Timestamp) -> ClaimOrder {
    let everything_due = |queue| QueueOrder {
        queue,
        due_by: now,
        most,
        asleep_since: None,
    };
    let of_ups = |queue| match demand.ups {
        _ if !work.ups => None,
        Ups::MayStart => Some(everything_due(queue)),
        Ups::NeedWake(answered_at) => Some(QueueOrder {
            most: 1,
            asleep_since: Some(answered_at),
            ..everything_due(queue)
        }),
        Ups::MustWait => None,
    };

    let mut queues = Vec::new();
    let so_far = demand.cached.claims_ordered;
    let ups_share = (so_far + most) / UP_SHARE - so_far / UP_SHARE;
    let long_ago = now - UP_PATIENCE;
    let has_waited_long =
        demand.cached.lane.due_at[QueueName::Ups as usize].is_some_and(|due_at| due_at <= long_ago);
    if let Some(ups) = of_ups(QueueName::Ups)
        && has_waited_long
        && ups_share > 0
    {
        queues.push(QueueOrder {
            due_by: long_ago,
            most: ups.most.min(ups_share),
            ..ups
        });
    }
    if work.downs {
        queues.push(everything_due(QueueName::Downs));
    }
    queues.extend(of_ups(QueueName::Ups));
    queues.extend(of_ups(QueueName::Refills));
    ClaimOrder {
        lane_id: demand.cached.lane.id,
        most,
        queues,
    }
}
