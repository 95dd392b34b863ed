//! What the queue can ask to read, all in one go.

use setpiece_core::lifecycle::Instance;
use setpiece_core::{AppId, DeploymentId, InstanceId, RecipeId};

use super::lane::Lane;
use crate::call_log::CallRecord;

/// The rows to read. Each part that is not empty costs one round trip.
#[derive(Debug, Default, Clone)]
pub struct Lookup {
    /// These lanes.
    pub lanes: Vec<DeploymentId>,
    /// Every lane that has jobs waiting.
    pub lanes_with_work: bool,
    /// These instances.
    pub instances: Vec<InstanceId>,
    /// The instances that have these idempotency keys.
    pub keys: Vec<(AppId, String)>,
    /// The oldest instances that wait in these pools.
    pub pools: Vec<ReadyLookup>,
    /// The instances whose last claim has one of these ids, if they are open or listed as leaks.
    pub attempts: Vec<i64>,
}

/// Asks for instances that wait in a warm pool.
#[derive(Debug, Clone, Copy)]
pub struct ReadyLookup {
    /// The pool's deployment.
    pub lane_id: DeploymentId,
    /// Only those made from this version of the recipe.
    pub recipe_id: RecipeId,
    /// How many to read at most.
    pub most: usize,
}

/// The rows that a [`Lookup`] found.
#[derive(Debug, Default)]
pub struct Found {
    /// The lanes.
    pub lanes: Vec<Lane>,
    /// The instances, for whichever reason they were asked for.
    pub instances: Vec<Instance>,
    /// Replies of those instances that came along for free.
    pub(crate) replies: Vec<CallRecord>,
}

impl Found {
    /// A result with these rows.
    pub fn new(lanes: Vec<Lane>, instances: Vec<Instance>) -> Self {
        Self {
            lanes,
            instances,
            replies: Vec::new(),
        }
    }
}
