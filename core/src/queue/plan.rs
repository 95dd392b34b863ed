//! The queue's rules: what one batch of commands changes, and which jobs are claimed with it.
//! No I/O: it works on the book, and the committer stores the result or throws it away.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

use super::book::{Book, Front, Lane};
use super::command::{Intent, PoolUse, Request};
use super::slots::Slots;
use crate::clock::{Millis, SECOND};
use crate::lifecycle::{Event, Instance, Job, Line};
use crate::store::instances::instance_not_found;
use crate::{Error, InstanceId, Refusal, Result, limits};

/// Downs go first, but an `up` that has waited this long gets one claim in `UP_SHARE`.
const UP_PATIENCE: Millis = 5 * SECOND;
const UP_SHARE: u32 = 4;

pub struct Plan<'a> {
    pub book: &'a mut Book,
    pub now: Millis,
    pub changes: Changes,
}

#[derive(Default)]
pub struct Changes {
    /// Each changed instance, and whether it is new.
    pub instances: HashMap<InstanceId, bool>,
    pub lanes: BTreeSet<Uuid>,
    pub claims: Vec<InstanceId>,
}

pub fn stale() -> Error {
    Refusal::Conflict.because(
        super::STALE,
        "the app was changed while the request was being made; try again",
    )
}

impl Plan<'_> {
    /// Returns the instance that the command is about.
    pub fn apply(&mut self, intent: &mut Intent) -> Result<InstanceId> {
        match intent {
            Intent::Request { request, placed } => {
                let stored = placed.and_then(|id| self.book.instance(id));
                if let Some(stored) = stored.filter(|stored| {
                    stored.id == request.instance.id || stored.attempt == request.instance.attempt
                }) {
                    return Ok(stored.id);
                }
                self.admit(request).inspect(|id| *placed = Some(*id))
            }
            Intent::Event {
                id, app_id, event, ..
            } => {
                let known = self
                    .book
                    .instance(*id)
                    .filter(|instance| app_id.is_none_or(|app_id| app_id == instance.app_id));
                let known = known.ok_or_else(|| instance_not_found(*id))?;
                let mut instance = Instance::clone(known);
                instance.apply(event, self.now);
                if instance != **known {
                    if let (Event::Report { outcome, .. }, Some(lane)) =
                        (event, self.book.lane_mut(instance.deployment_id))
                    {
                        lane.tally.hear(outcome, self.now);
                    }
                    self.store(instance);
                }
                Ok(*id)
            }
        }
    }

    fn admit(&mut self, request: &Request) -> Result<InstanceId> {
        let new = &request.instance;
        let lane = self
            .book
            .lane(new.deployment_id)
            .filter(|lane| lane.row.revision == request.revision)
            .ok_or_else(stale)?;
        if let Some((cap, lanes)) = &request.cap
            && lanes
                .iter()
                .filter_map(|id| self.book.lane(*id))
                .map(|lane| lane.tally.live)
                .sum::<i64>()
                >= i64::from(*cap)
        {
            return Err(Refusal::TooMany.because(
                "too_many_instances",
                format!("the app is at its cap of {cap} live instances; tear some down, or raise `--max-live`"),
            ));
        }
        let ready = match &request.pool {
            PoolUse::None => None,
            PoolUse::Take { targets } => lane
                .places(Line::Ready)
                .filter_map(|id| self.book.instance(id))
                .find(|ready| {
                    ready.recipe_id == new.recipe_id
                        && targets.contains(&ready.target)
                        && ready.expires_at.is_some_and(|end| end > self.now)
                }),
            PoolUse::Refill { size }
                if lane
                    .tally
                    .pools
                    .get(&new.scenario)
                    .is_some_and(|pool| pool.room(*size, self.now) == 0) =>
            {
                return Err(Refusal::TooMany.because("pool_full", "the pool needs no refill now"));
            }
            PoolUse::Refill { .. } => None,
        };
        let instance = match ready {
            Some(ready) => {
                let mut instance = Instance::clone(ready);
                instance.hand_over(new, self.now);
                instance
            }
            None if lane.tally.waiting_in(Line::Ups) >= limits::QUEUE_DEPTH => {
                return Err(Refusal::TooMany.because(
                    "queue_full",
                    format!(
                        "{} ups are waiting for this deployment already; try again later",
                        limits::QUEUE_DEPTH
                    ),
                ));
            }
            None => new.clone(),
        };
        let id = instance.id;
        self.store(instance);
        Ok(id)
    }

    fn store(&mut self, instance: Instance) {
        let instance = Arc::new(instance);
        let before = self.book.put(instance.clone());
        if let Some(lane) = self.book.lane_mut(instance.deployment_id) {
            lane.tally.record(before.as_deref(), &instance, self.now);
        }
        self.changes
            .instances
            .entry(instance.id)
            .or_insert(before.is_none());
        self.changes.lanes.insert(instance.deployment_id);
    }

    /// Hands out this process's free slots one at a time, each to the lane that has the fewest.
    pub fn claim(&mut self, lanes: &[Uuid], slots: &mut Slots, lease: Uuid) {
        let mut turns: BinaryHeap<_> = lanes
            .iter()
            .map(|id| Reverse((slots.taken_by(*id), rand::random::<u16>(), *id)))
            .collect();
        while let Some(Reverse((taken, draw, id))) = turns.pop() {
            let Some(Next::Claim(instance_id, is_awake)) =
                self.book.lane(id).map(|lane| next(lane, slots, self.now))
            else {
                continue;
            };
            let Some(mut instance) = self
                .book
                .instance(instance_id)
                .map(|instance| Instance::clone(instance))
            else {
                continue;
            };
            let job = instance
                .job
                .filter(|job| is_awake || *job == Job::Down)
                .unwrap_or(Job::Wake);
            instance.claim(job, lease, rand::random(), self.now);
            self.store(instance);
            self.changes.claims.push(instance_id);
            slots.take(id);
            turns.push(Reverse((taken + 1, draw, id)));
        }
    }
}

pub enum Next {
    /// With whether the deployment is awake.
    Claim(InstanceId, bool),
    /// The front of a line has to be read first.
    Read,
    Nothing,
}

/// How many more jobs of this lane this process may start.
pub fn room(lane: &Lane, slots: &Slots) -> usize {
    usize::try_from(i64::from(lane.row.max_concurrent) - lane.tally.running)
        .unwrap_or(0)
        .min(slots.free_for(lane.row.id))
}

pub fn next(lane: &Lane, slots: &Slots, now: Millis) -> Next {
    if room(lane, slots) == 0 {
        return Next::Nothing;
    }
    // One `discover` at a time wakes a deployment for all of its ups.
    let is_awake = lane.tally.is_awake(now);
    let may_start_up = is_awake || (lane.tally.waking == 0 && lane.tally.wake_after <= now);
    let is_ups_turn = slots.turn().is_multiple_of(UP_SHARE)
        && matches!(lane.front(Line::Ups, now), Front::Due((since, _)) if now - since > UP_PATIENCE);
    let order = if is_ups_turn {
        [Line::Ups, Line::Downs, Line::Refills]
    } else {
        [Line::Downs, Line::Ups, Line::Refills]
    };
    for line in order
        .into_iter()
        .filter(|line| slots.works(*line) && (may_start_up || *line == Line::Downs))
    {
        match lane.front(line, now) {
            Front::Due((_, id)) => return Next::Claim(id, is_awake),
            Front::Unknown => return Next::Read,
            Front::NothingDue => {}
        }
    }
    Next::Nothing
}
