//! What the batches that are on their way to the database have a hold on.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use setpiece_core::lifecycle::Instance;
use setpiece_core::{DeploymentId, InstanceId};

/// What one batch has a hold on until its answer comes.
#[derive(Default)]
pub struct Holds {
    pub instances: Vec<InstanceId>,
    pub keys: Vec<KeyHash>,
    pub lanes: Vec<(DeploymentId, Reserved)>,
}

/// How much of a lane's limits batches may take up, once they are stored. What they give back is
/// not counted, since a later batch may be stored before them.
#[derive(Default, Clone, Copy)]
pub struct Reserved {
    pub running: i64,
    pub live: i64,
    /// How many waiting jobs they are to claim.
    pub ordered: i64,
}

/// Stands for an app's idempotency key. Two keys with one hash would only take turns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash(u64);

#[derive(Default)]
pub struct InFlight {
    instances: HashSet<InstanceId>,
    keys: HashSet<KeyHash>,
    lanes: HashMap<DeploymentId, Reserved>,
}

impl KeyHash {
    pub fn of(instance: &Instance) -> Option<Self> {
        let key = (instance.origin.app_id, instance.idempotency_key()?);
        Some(Self(foldhash::quality::FixedState::default().hash_one(key)))
    }
}

impl InFlight {
    pub fn has_instance(&self, id: InstanceId) -> bool {
        self.instances.contains(&id)
    }

    pub fn has_key(&self, key: KeyHash) -> bool {
        self.keys.contains(&key)
    }

    pub fn reserved(&self, lane_id: DeploymentId) -> Reserved {
        self.lanes.get(&lane_id).copied().unwrap_or_default()
    }

    pub fn add(&mut self, holds: &Holds) {
        self.instances.extend(&holds.instances);
        self.keys.extend(&holds.keys);
        self.reserve(holds, 1);
    }

    pub fn remove(&mut self, holds: &Holds) {
        for id in &holds.instances {
            self.instances.remove(id);
        }
        for key in &holds.keys {
            self.keys.remove(key);
        }
        self.reserve(holds, -1);
    }

    fn reserve(&mut self, holds: &Holds, times: i64) {
        for (id, added) in &holds.lanes {
            let sum = self.lanes.entry(*id).or_default();
            sum.running += times * added.running;
            sum.live += times * added.live;
            sum.ordered += times * added.ordered;
            if sum.running == 0 && sum.live == 0 && sum.ordered == 0 {
                self.lanes.remove(id);
            }
        }
    }
}
