//! A batch while it is being planned.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use setpiece_core::lifecycle::{Event, Instance, JobKind, Outcome, Status};
use setpiece_core::{AppId, DeploymentId, Error, InstanceId, RecipeId, Timestamp};
use setpiece_store::instance_not_found;
use setpiece_store::queue::{
    Batch, Cap, ClaimOrder, Lane, LaneChange, PoolChange, PoolCounters, Reachability,
};

use super::cache::{Cache, CachedInstance};
use super::in_flight::{Holds, InFlight, KeyHash, Reserved};
use super::situation::Situation;
use crate::command::Tries;
use crate::notice::Notice;

/// A copy of an instance with heartbeats is not trusted for longer, if another process may take them.
const HEARTBEAT_GAP: Duration = Duration::from_secs(1);

/// A deployment's ups are never held back for longer, whatever its `Retry-After` says.
pub const LONGEST_PAUSE: Duration = Duration::from_mins(1);

pub struct Draft<'a> {
    pub cache: &'a Cache,
    pub in_flight: &'a InFlight,
    pub situation: Situation,
    pub lanes: BTreeMap<DeploymentId, LaneChange>,
    /// Lanes that do not change, but count towards a cap.
    pub locked_lanes: BTreeSet<DeploymentId>,
    pub caps: Vec<Cap>,
    pub keys: HashSet<KeyHash>,
    pub claim_orders: Vec<ClaimOrder>,
    pools: BTreeMap<(DeploymentId, String), PoolChange>,
    /// In the order of their keys, so that neighbouring rows share their pages.
    instances: BTreeMap<InstanceId, Edit>,
}

struct Edit {
    /// `None` for a new instance.
    stored: Option<Arc<Instance>>,
    planned: Instance,
}

/// Why a command is not part of this batch.
pub enum LeftOut {
    /// These rows have to be read first.
    Needs(Need),
    /// It has to wait for the answer to a batch.
    Blocked,
    Refused(Error),
}

/// The rows that a command needs.
pub enum Need {
    Instance(InstanceId),
    Lanes(Vec<DeploymentId>),
    /// The instances that wait in this pool.
    Pool(DeploymentId, RecipeId),
    /// Whatever an earlier try, or an earlier request with its key, has stored.
    EarlierTry,
}

impl<'a> Draft<'a> {
    pub fn new(cache: &'a Cache, in_flight: &'a InFlight, situation: Situation) -> Self {
        Self {
            cache,
            in_flight,
            situation,
            lanes: BTreeMap::new(),
            locked_lanes: BTreeSet::new(),
            caps: Vec::new(),
            keys: HashSet::default(),
            claim_orders: Vec::new(),
            pools: BTreeMap::new(),
            instances: BTreeMap::new(),
        }
    }

    /// Applies an event to a stored instance.
    pub fn apply(
        &mut self,
        id: InstanceId,
        app_id: Option<AppId>,
        event: &Event,
        tries: &Tries,
    ) -> Result<InstanceId, LeftOut> {
        if self.in_flight.has_instance(id) {
            return Err(LeftOut::Blocked);
        }
        let before = match (self.planned(id), self.cache.instance(id)) {
            (Some(planned), _) => planned,
            (None, Some(cached)) if tries.reads > 0 || !self.is_likely_stale(cached) => {
                &cached.instance
            }
            (None, _) => return Err(LeftOut::Needs(Need::Instance(id))),
        };
        if app_id.is_some_and(|app_id| app_id != before.origin.app_id) {
            return Err(LeftOut::Refused(instance_not_found(id)));
        }
        let lane = self.known_lane(before.origin.deployment_id)?;
        let mut after = before.clone();
        after.apply(event, self.situation.now);
        if after != *before
            && let Event::Report { outcome, .. } = event
            && (before.job_kind() != Some(JobKind::Down)
                || matches!(outcome, Outcome::DownSucceeded))
        {
            self.note_reachability(lane, outcome);
        }
        self.put(lane, after);
        Ok(id)
    }

    fn is_likely_stale(&self, cached: &CachedInstance) -> bool {
        let age = self.situation.instant.duration_since(cached.seen_at);
        self.situation.has_peers && cached.instance.heartbeat_at.is_some() && age > HEARTBEAT_GAP
    }

    pub fn known_lane(&self, id: DeploymentId) -> Result<&'a Lane, LeftOut> {
        match self.cache.lane(id) {
            Some(cached) => Ok(&cached.lane),
            None => Err(LeftOut::Needs(Need::Lanes(vec![id]))),
        }
    }

    /// The instance as this batch leaves it so far, if the batch is about it.
    pub fn planned(&self, id: InstanceId) -> Option<&Instance> {
        self.instances.get(&id).map(|edit| &edit.planned)
    }

    pub fn planned_instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.values().map(|edit| &edit.planned)
    }

    /// Makes this the instance's next state, and counts the change. One that is not cached is new.
    pub fn put(&mut self, lane: &Lane, after: Instance) {
        let now = self.situation.now;
        let (stored, planned) = match self.instances.remove(&after.id) {
            Some(edit) => (edit.stored, Some(edit.planned)),
            None => (
                self.cache
                    .instance(after.id)
                    .map(|cached| cached.instance.clone()),
                None,
            ),
        };
        let before = planned.as_ref().or(stored.as_deref());
        let change = self.lane_change(lane);
        if before != Some(&after) {
            change.counters.record(before, &after, now);
            change.used_at = Some(now);
            if before.unwrap_or(&after).request.pooled {
                self.pool_change(&after)
                    .counters
                    .record(before, &after, now);
            }
        }
        self.instances.insert(
            after.id,
            Edit {
                stored,
                planned: after,
            },
        );
    }

    pub fn lane_change(&mut self, lane: &Lane) -> &mut LaneChange {
        self.lanes
            .entry(lane.id)
            .or_insert_with(|| LaneChange::new(lane.id, Some(lane.version)))
    }

    /// The change to the pool that this instance is of.
    pub fn pool_change(&mut self, instance: &Instance) -> &mut PoolChange {
        let lane_id = instance.origin.deployment_id;
        let scenario = &instance.origin.scenario;
        self.pools
            .entry((lane_id, scenario.clone()))
            .or_insert_with(|| PoolChange {
                lane_id,
                scenario: scenario.clone(),
                expected_refills: None,
                counters: PoolCounters::default(),
            })
    }

    /// Whether the batch refills the pool that this instance is of.
    pub fn has_refill_of(&self, instance: &Instance) -> bool {
        let pool = (
            instance.origin.deployment_id,
            instance.origin.scenario.clone(),
        );
        self.pools
            .get(&pool)
            .is_some_and(|change| change.expected_refills.is_some())
    }

    /// Learns from a call whether the deployment is answering.
    fn note_reachability(&mut self, lane: &Lane, outcome: &Outcome) {
        let now = self.situation.now;
        let change = self.lane_change(lane);
        let known = change.reachability.unwrap_or(lane.reachability);
        if matches!(
            outcome,
            Outcome::Awake | Outcome::UpReplied { .. } | Outcome::DownSucceeded
        ) {
            change.reachability = Some(Reachability {
                answered_at: now,
                unanswered_since: None,
                ..known
            });
        } else if let Some(pause) = pause_after(outcome) {
            let pause = pause.min(LONGEST_PAUSE);
            let unanswered_since = known.unanswered_since.or(Some(now));
            change.reachability = Some(Reachability {
                unanswered_since,
                wake_after: now + pause,
                ..known
            });
            // No process may go on sending ups because its copy of the lane says that all is well.
            change.raises_version = true;
        }
    }

    /// Turns the draft into a batch, which has no calls and no claimant yet.
    pub fn finish(mut self) -> (Batch, Holds) {
        let mut batch = Batch::default();
        let mut holds = Holds::default();
        let mut notice = Notice::default();
        for (
            id,
            Edit {
                stored,
                mut planned,
            },
        ) in self.instances
        {
            holds.instances.push(id);
            if stored.as_deref() == Some(&planned) {
                batch.unchanged.push((id, planned.version));
                continue;
            }
            if let Some(change) = self.lanes.get_mut(&planned.origin.deployment_id) {
                change.note_waiting(&planned);
            }
            planned.version += 1;
            match stored {
                None => batch.added.push(Arc::new(planned)),
                Some(stored) => {
                    if is_awaited_change(&stored, &planned) {
                        notice.changed.push(id);
                    }
                    batch.changed.push(Arc::new(planned));
                }
            }
        }

        for (id, change) in self.lanes {
            let order = self.claim_orders.iter().find(|order| order.lane_id == id);
            let ordered = order.map_or(0, |order| order.most);
            let added = change.counters.gauges;
            let running = (added.running + ordered).max(0);
            holds.lanes.push((
                id,
                Reserved {
                    running,
                    live: added.live.max(0),
                    ordered,
                },
            ));
            if let Some(cached) = self.cache.lane(id) {
                let left = jobs_left_to_others(&cached.lane, &change, self.situation.now) - ordered;
                if left > 0 {
                    notice.work.push((id, left));
                }
            }
            self.locked_lanes.insert(id);
            batch.lanes.push(change);
        }
        if self.situation.has_peers {
            batch.notices = notice.payloads(self.situation.lease);
        }
        batch.lane_ids = self.locked_lanes.into_iter().collect();
        batch.pools = self.pools.into_values().collect();
        batch.caps = self.caps;
        batch.claim_orders = self.claim_orders;
        holds.keys = self.keys.into_iter().collect();
        (batch, holds)
    }
}

/// How long to leave a deployment alone, if this outcome shows that it is not answering.
fn pause_after(outcome: &Outcome) -> Option<Duration> {
    match outcome {
        Outcome::NotSent {
            delay,
            fault: Some(_),
        } => Some(*delay),
        Outcome::UpFailed {
            fault, retry_after, ..
        } if fault.code.may_be_cold_start() => Some(retry_after.unwrap_or_default()),
        Outcome::Overdue(_) => Some(Duration::ZERO),
        _ => None,
    }
}

/// Whether a caller of another process may be waiting for this change.
fn is_awaited_change(before: &Instance, after: &Instance) -> bool {
    let up_has_ended = before.status == Status::Requested && after.status != Status::Requested;
    let teardown_has_ended = before.is_tearing_down() && !after.is_tearing_down();
    up_has_ended || teardown_has_ended
}

/// About how many jobs this change makes ready to be claimed.
fn jobs_left_to_others(lane: &Lane, change: &LaneChange, now: Timestamp) -> i64 {
    let added = change.counters.gauges;
    let has_woken = added.waking < 0;
    if has_woken {
        return lane.counters.gauges.queued() + added.queued();
    }
    if change.due_at.iter().flatten().any(|due_at| *due_at <= now) {
        return added.queued().max(1);
    }
    // A call that has ended makes room for one that was waiting.
    i64::min(-added.running, lane.counters.gauges.queued())
}
