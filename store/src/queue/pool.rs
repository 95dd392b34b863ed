//! How a warm pool is doing, and how many instances it may ask for.

use std::time::Duration;

use setpiece_core::lifecycle::{Instance, QueueName, Status};
use setpiece_core::{DeploymentId, Timestamp};

use crate::entity::pool_counters::Model;

/// A pool stops refilling at this many open leaks of its own.
pub const POOL_LEAKS: i64 = 3;

/// One pool's counters, or a change to them.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct PoolCounters {
    /// Instances that wait for a caller.
    pub ready: i64,
    /// Instances whose `up` has not ended.
    pub filling: i64,
    /// Its open leaks.
    pub leaks: i64,
    /// How many instances it has ever asked for.
    pub refills: i64,
    /// How many refills in a row have succeeded or, if negative, failed.
    pub streak: i64,
    /// When a refill last failed.
    pub failed_at: Option<Timestamp>,
}

/// What one batch does to a pool.
#[derive(Debug, Clone)]
pub struct PoolChange {
    /// The pool's deployment.
    pub lane_id: DeploymentId,
    /// The pool's scenario.
    pub scenario: String,
    /// For a refill: how many the pool had asked for when it was planned. That keeps two
    /// processes from filling the same gap.
    pub expected_refills: Option<i64>,
    /// What is added to its counters.
    pub counters: PoolCounters,
}

impl PoolCounters {
    /// How many more refills a pool of this size may start now.
    pub fn room(&self, size: i32, now: Timestamp) -> i64 {
        if self.leaks >= POOL_LEAKS || self.is_backing_off(now) {
            return 0;
        }
        // One more may be under way after each success, so an endpoint that is broken from the
        // start costs one leak at a time.
        let at_once = 1 + self.streak.max(0);
        let missing = i64::from(size) - self.ready;
        (at_once.min(missing) - self.filling).max(0)
    }

    fn is_backing_off(&self, now: Timestamp) -> bool {
        let failures = -self.streak;
        match self.failed_at {
            Some(failed_at) if failures > 0 => {
                let pause = Duration::from_secs(1 << (failures - 1).min(9));
                // A failure that lies ahead means that the clock has stepped back.
                (failed_at - pause..failed_at + pause).contains(&now)
            }
            _ => false,
        }
    }

    /// Counts a pooled instance `times` times. A negative number takes it away.
    pub fn count(&mut self, instance: &Instance, times: i64) {
        let when = |condition: bool| {
            if condition && instance.request.pooled {
                times
            } else {
                0
            }
        };
        self.ready += when(instance.queue() == Some(QueueName::Ready));
        self.filling += when(instance.status == Status::Requested);
        self.leaks += when(instance.leak.listed_at.is_some());
    }

    /// Counts one change to an instance that is or was pooled. A new instance has no `before`.
    pub fn record(&mut self, before: Option<&Instance>, after: &Instance, now: Timestamp) {
        self.count(after, 1);
        let Some(before) = before else {
            self.refills += 1;
            return;
        };
        self.count(before, -1);
        if before.status != Status::Requested {
            return;
        }
        // Within one batch, a failure outweighs any success.
        if after.status == Status::UpFailed {
            self.streak = self.streak.min(0) - 1;
            self.failed_at = Some(now);
        } else if after.status == Status::UpSuccess && self.streak >= 0 {
            self.streak += 1;
        }
    }

    /// The counters after the change, or `None` if another refill came first.
    /// `write_batch.sql` does the same on PostgreSQL.
    pub fn after(&self, change: &PoolChange) -> Option<Self> {
        if change
            .expected_refills
            .is_some_and(|refills| refills != self.refills)
        {
            return None;
        }
        let added = &change.counters;
        let streak_has_ended = self.streak.signum() * added.streak.signum() < 0;
        Some(Self {
            ready: self.ready + added.ready,
            filling: self.filling + added.filling,
            leaks: self.leaks + added.leaks,
            refills: self.refills + added.refills,
            streak: if streak_has_ended {
                added.streak
            } else {
                self.streak + added.streak
            },
            failed_at: added.failed_at.or(self.failed_at),
        })
    }

    pub(crate) fn from_row(row: &Model) -> Self {
        Self {
            ready: row.ready,
            filling: row.filling,
            leaks: row.leaks,
            refills: row.refills,
            streak: row.streak,
            failed_at: row.failed_at.map(Timestamp::from_millis),
        }
    }

    pub(crate) fn to_row(self, lane_id: DeploymentId, scenario: &str) -> Model {
        Model {
            lane_id: lane_id.0,
            scenario: scenario.to_owned(),
            ready: self.ready,
            filling: self.filling,
            leaks: self.leaks,
            refills: self.refills,
            streak: self.streak,
            failed_at: self.failed_at.map(Timestamp::as_millis),
        }
    }
}
