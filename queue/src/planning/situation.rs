//! All that the planner is told about the world outside it.

use std::time::Instant;

use setpiece_core::{LeaseId, Timestamp};

#[derive(Clone, Copy)]
pub struct Situation {
    /// The database's time, which goes into rows.
    pub now: Timestamp,
    /// This machine's steady clock, which measures waits.
    pub instant: Instant,
    pub lease: LeaseId,
    /// Nothing is claimed under a lease that may have lapsed.
    pub holds_lease: bool,
    /// Set in an embedded command, which claims only its own jobs.
    pub owner: Option<LeaseId>,
    /// Whether other processes are running, which may change rows and want to hear of changes.
    pub has_peers: bool,
    /// How many deployments there are.
    pub lane_count: usize,
    /// How many commands a batch may have.
    pub batch_size: usize,
}
