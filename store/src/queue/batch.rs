//! One commit's worth of changes, with the conditions under which they may be stored.

use std::sync::Arc;

use setpiece_core::lifecycle::{Instance, JobKind, QueueName};
use setpiece_core::{AppId, DeploymentId, InstanceId, LeaseId, Timestamp};

use super::lane::{Lane, LaneChange};
use super::pool::PoolChange;
use crate::call_log::CallRecord;

/// Changes that are stored together, or not at all. An empty batch tests that writing works.
#[derive(Debug, Default, Clone)]
pub struct Batch {
    /// Every lane that the batch depends on. They are locked while it is written.
    pub lane_ids: Vec<DeploymentId>,
    /// What it does to those of them that change.
    pub lanes: Vec<LaneChange>,
    /// What it does to warm pools.
    pub pools: Vec<PoolChange>,
    /// The caps that must still hold afterwards.
    pub caps: Vec<Cap>,
    /// New instances.
    pub added: Vec<Arc<Instance>>,
    /// Changed instances. Each replaces the version before its own, and no other.
    pub changed: Vec<Arc<Instance>>,
    /// Instances that were looked at and left alone. Each must still have this version.
    pub unchanged: Vec<(InstanceId, i64)>,
    /// New rows of the call log.
    pub calls: Vec<Arc<CallRecord>>,
    /// Waiting jobs to claim, once all the rest is written.
    pub claim_orders: Vec<ClaimOrder>,
    /// Who claims them. It is needed if there are orders.
    pub claimant: Option<Claimant>,
    /// Messages for other processes, which are sent with the commit.
    pub notices: Vec<String>,
}

/// An app's cap on live instances.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cap {
    /// The app. All of its lanes must be among the batch's.
    pub app_id: AppId,
    /// How many live instances it may have.
    pub max_live: i32,
}

/// The process that claims jobs with a batch.
#[derive(Debug, Clone, Copy)]
pub struct Claimant {
    /// The lease that the claims belong to.
    pub lease: LeaseId,
    /// An embedded command claims only the jobs that it owns, and others only those with no owner.
    pub owner: Option<LeaseId>,
    /// The id that this batch's claims get.
    pub attempt: i64,
}

/// Claims jobs from the front of one lane's queues, as far as the deployment's limit allows.
#[derive(Debug, Clone)]
pub struct ClaimOrder {
    /// Which lane.
    pub lane_id: DeploymentId,
    /// How many jobs to claim at most, from all queues together.
    pub most: i64,
    /// The queues to claim from, in this order.
    pub queues: Vec<QueueOrder>,
}

/// One queue's part of a [`ClaimOrder`].
#[derive(Debug, Clone, Copy)]
pub struct QueueOrder {
    /// Which queue.
    pub queue: QueueName,
    /// Only jobs that are due by this time are claimed.
    pub due_by: Timestamp,
    /// How many jobs to claim from it at most.
    pub most: i64,
    /// Set for a deployment that is asleep, to the time at which it last answered. The job is
    /// then claimed as a wake, unless a wake is in flight or the deployment has answered since.
    pub asleep_since: Option<Timestamp>,
}

impl QueueOrder {
    /// Whether the lane, as it is now, lets this order claim anything.
    pub fn applies_to(&self, lane: &Lane) -> bool {
        self.asleep_since.is_none_or(|answered_at| {
            lane.counters.gauges.waking == 0 && lane.reachability.answered_at == answered_at
        })
    }

    /// The next version of a waiting instance that this order has selected, counted in its lane.
    /// `write_batch.sql` does the same on PostgreSQL.
    pub fn claim(&self, waiting: &Instance, claimant: Claimant, lane: &mut Lane) -> Instance {
        let kind = match (self.asleep_since, waiting.job_kind()) {
            (None, Some(kind)) => kind,
            _ => JobKind::Wake,
        };
        let mut claimed = waiting.clone();
        claimed.version += 1;
        claimed.claim(kind, claimant.lease, claimant.attempt);
        lane.counters.gauges.count(waiting, -1);
        lane.counters.gauges.count(&claimed, 1);
        claimed
    }
}

/// What became of a batch that the database answered.
#[derive(Debug)]
pub enum Written {
    /// All of it was stored.
    Stored {
        /// The batch's lanes as they are now.
        lanes: Vec<Lane>,
        /// The jobs that its orders claimed.
        claimed: Vec<Instance>,
    },
    /// Nothing was stored, because something that it assumed no longer holds.
    Conflict {
        /// The batch's lanes as they are now. One that is missing has been removed.
        lanes: Vec<Lane>,
        /// The instances that are no longer at the version that was assumed.
        stale: Vec<InstanceId>,
    },
}

impl Batch {
    /// Each stored instance that it depends on, with the version that it must have.
    pub fn expected_versions(&self) -> impl Iterator<Item = (InstanceId, i64)> {
        let replaced = self
            .changed
            .iter()
            .map(|instance| (instance.id, instance.version - 1));
        replaced.chain(self.unchanged.iter().copied())
    }

    /// About how many bytes it takes to send.
    pub fn bytes(&self) -> usize {
        let of_calls: usize = self.calls.iter().map(|call| call.bytes()).sum();
        let of_new: usize = self
            .added
            .iter()
            .filter_map(|new| new.origin.sealed_variables.as_ref())
            .map(Vec::len)
            .sum();
        of_calls + of_new
    }
}

impl Cap {
    /// Whether the app's lanes among these keep to the cap.
    pub fn holds_for(&self, lanes: &[Lane]) -> bool {
        let counters = Lane::sum(lanes.iter().filter(|lane| lane.app_id == self.app_id));
        counters.gauges.live <= i64::from(self.max_live)
    }
}
