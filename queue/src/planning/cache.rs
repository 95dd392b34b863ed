//! This process's copies of lanes and instances, so that a write seldom needs a read first.
//! Any of them may be stale. The write that is planned on one finds that out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use setpiece_core::lifecycle::Instance;
use setpiece_core::{DeploymentId, InstanceId, LeaseId, RecipeId};
use setpiece_store::queue::Lane;

/// Beyond this many instances that no one is working on or waiting for, all are forgotten.
const IDLE_INSTANCES: usize = 20_000;

#[derive(Default)]
pub struct Cache {
    lanes: HashMap<DeploymentId, CachedLane>,
    instances: HashMap<InstanceId, CachedInstance>,
    pools: HashMap<(DeploymentId, RecipeId), CachedPool>,
    /// The lanes that may have jobs waiting.
    backlog: BTreeSet<DeploymentId>,
}

/// The span in which the database made a copy: from the start of the statement to its answer.
#[derive(Clone, Copy)]
pub struct Seen {
    pub asked: Instant,
    pub answered: Instant,
}

pub struct CachedLane {
    pub lane: Lane,
    seen_at: Instant,
    /// How many jobs other processes have announced since the copy was made, and when they last did.
    announced: Option<(i64, Instant)>,
    /// Until then, others are known to compete for the limit, so jobs are not stored claimed.
    pub contended_until: Option<Instant>,
    /// Until then, the jobs that are due are known to be someone else's own.
    pub passed_over_until: Option<Instant>,
    /// How many claims this process has ordered here, which decides when it is the ups' turn.
    pub claims_ordered: i64,
}

pub struct CachedInstance {
    pub instance: Arc<Instance>,
    pub seen_at: Instant,
}

/// The oldest instances that wait in a warm pool.
pub struct CachedPool {
    pub ready: Vec<InstanceId>,
    /// The pool had no more than these.
    pub is_whole: bool,
}

impl CachedLane {
    pub fn announced_jobs(&self) -> i64 {
        self.announced.map_or(0, |(count, _)| count)
    }

    pub fn forget_announced_jobs(&mut self) {
        self.announced = None;
    }
}

impl Cache {
    pub fn lane(&self, id: DeploymentId) -> Option<&CachedLane> {
        self.lanes.get(&id)
    }

    pub fn lane_mut(&mut self, id: DeploymentId) -> Option<&mut CachedLane> {
        self.lanes.get_mut(&id)
    }

    pub fn backlog(&self) -> &BTreeSet<DeploymentId> {
        &self.backlog
    }

    /// Keeps this copy, unless a newer one is here. Answers can overtake each other.
    pub fn insert_lane(&mut self, lane: Lane, seen: Seen) {
        let id = lane.id;
        let cached = self.lanes.entry(id).or_insert_with(|| CachedLane {
            lane: lane.clone(),
            seen_at: seen.answered,
            announced: None,
            contended_until: None,
            passed_over_until: None,
            claims_ordered: 0,
        });
        let is_newer = (lane.version, lane.sequence) > (cached.lane.version, cached.lane.sequence);
        if is_newer || seen.asked > cached.seen_at {
            cached.lane = lane;
            cached.seen_at = seen.answered;
        }
        if cached.announced.is_some_and(|(_, time)| time < seen.asked) {
            cached.announced = None;
        }
        if cached.announced.is_some() || cached.lane.due_at.iter().any(Option::is_some) {
            self.backlog.insert(id);
        } else {
            self.backlog.remove(&id);
        }
    }

    /// Notes that another process has left jobs in a lane that is cached.
    pub fn announce(&mut self, id: DeploymentId, jobs: i64, now: Instant) {
        if let Some(cached) = self.lanes.get_mut(&id) {
            cached.announced = Some((cached.announced_jobs() + jobs, now));
            cached.passed_over_until = None;
            self.backlog.insert(id);
        }
    }

    pub fn forget_lane(&mut self, id: DeploymentId) {
        self.lanes.remove(&id);
        self.backlog.remove(&id);
    }

    pub fn instance(&self, id: InstanceId) -> Option<&CachedInstance> {
        self.instances.get(&id)
    }

    /// Keeps this copy, unless a newer one is here.
    pub fn insert_instance(&mut self, instance: Arc<Instance>, seen: Seen) {
        if let Some(cached) = self.instances.get(&instance.id)
            && cached.instance.version > instance.version
            && seen.asked <= cached.seen_at
        {
            return;
        }
        let cached = CachedInstance {
            instance,
            seen_at: seen.answered,
        };
        self.instances.insert(cached.instance.id, cached);
    }

    /// Whether a job that this embedded command owns is known to wait in the lane.
    pub fn has_waiting_job_of(&self, owner: LeaseId, lane_id: DeploymentId) -> bool {
        self.instances.values().any(|cached| {
            let instance = &cached.instance;
            instance.owner == Some(owner)
                && instance.origin.deployment_id == lane_id
                && instance.place_in_queue().is_some()
        })
    }

    pub fn forget_instance(&mut self, id: InstanceId) {
        self.instances.remove(&id);
    }

    /// Forgets an instance that another process has changed. If it was pooled, that process has
    /// probably taken its neighbours too.
    pub fn forget_stale_instance(&mut self, id: InstanceId) {
        if let Some(cached) = self.instances.remove(&id) {
            let origin = &cached.instance.origin;
            if cached.instance.request.pooled {
                self.pools.remove(&(origin.deployment_id, origin.recipe_id));
            }
        }
    }

    pub fn pool(&self, lane_id: DeploymentId, recipe_id: RecipeId) -> Option<&CachedPool> {
        self.pools.get(&(lane_id, recipe_id))
    }

    pub fn insert_pool(&mut self, lane_id: DeploymentId, recipe_id: RecipeId, pool: CachedPool) {
        self.pools.insert((lane_id, recipe_id), pool);
    }

    /// Bounds the memory that it takes. `busy` instances are being worked on or waited for.
    pub fn keep_small(&mut self, busy: usize) {
        if self.instances.len() > IDLE_INSTANCES + busy {
            self.instances = HashMap::default();
            self.pools.clear();
        }
    }
}
