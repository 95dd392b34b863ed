//! A lane: the one row that the queue keeps for each deployment.

use std::time::Duration;

use sea_orm::{DbErr, FromQueryResult, IdenStatic, Iterable, ModelTrait, QueryResult, Value};
use setpiece_core::lifecycle::{Instance, QueueName};
use setpiece_core::{AppId, DeploymentId, Timestamp};

use super::counters::LaneCounters;
use crate::entity::lane::{Column, Model};

/// A deployment that has not answered for this long may have gone to sleep.
const AWAKE_FOR: Duration = Duration::from_mins(1);

/// A deployment's limit, counters and state, as they were when the row was read.
#[derive(Debug, Clone, PartialEq)]
pub struct Lane {
    /// The deployment's id.
    pub id: DeploymentId,
    /// The app that the deployment belongs to.
    pub app_id: AppId,
    /// Goes up when plans that were made earlier must not be stored any more: when the app changes,
    /// when the deployment stops answering, and after a commit whose result was not seen.
    pub version: i64,
    /// Goes up with each write, so that the newer of two copies can be told.
    pub sequence: i64,
    /// The app's revision.
    pub revision: i64,
    /// How many calls the deployment may get at once.
    pub max_concurrent: i32,
    /// For each of the [`QueueName::OF_JOBS`], a time before which none of its jobs is due. It is
    /// `None` only if the queue is empty.
    pub due_at: [Option<Timestamp>; 3],
    /// When one of its instances last changed.
    pub used_at: Timestamp,
    /// Whether the deployment answers.
    pub reachability: Reachability,
    /// How many instances it has in each state, and has had.
    pub counters: LaneCounters,
}

/// What the last calls have shown about a deployment.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Reachability {
    /// When it last answered.
    pub answered_at: Timestamp,
    /// Since when it has not been answering.
    pub unanswered_since: Option<Timestamp>,
    /// No `up` or `discover` is started before this time.
    pub wake_after: Timestamp,
}

/// What one batch does to a lane.
#[derive(Debug, Clone)]
pub struct LaneChange {
    /// Which lane.
    pub id: DeploymentId,
    /// The version that the batch was planned on. With `None`, any will do.
    pub expected_version: Option<i64>,
    /// Whether the version goes up, so that earlier plans are no longer stored.
    pub raises_version: bool,
    /// Set if the batch stores jobs that are claimed already. They must fit under the limit.
    pub checks_limit: bool,
    /// For each queue, the earliest time at which a job that the batch leaves there is due.
    pub due_at: [Option<Timestamp>; 3],
    /// Set if an instance changes.
    pub used_at: Option<Timestamp>,
    /// Set if a call has shown something new.
    pub reachability: Option<Reachability>,
    /// What is added to the counters.
    pub counters: LaneCounters,
}

impl Reachability {
    /// Whether an `up` may go there without a `discover` first.
    pub fn is_awake(&self, now: Timestamp) -> bool {
        self.unanswered_since.is_none() && now.since(self.answered_at) < AWAKE_FOR
    }
}

impl LaneChange {
    /// A change that does nothing yet.
    pub fn new(id: DeploymentId, expected_version: Option<i64>) -> Self {
        Self {
            id,
            expected_version,
            raises_version: false,
            checks_limit: false,
            due_at: [None; 3],
            used_at: None,
            reachability: None,
            counters: LaneCounters::default(),
        }
    }

    /// Notes when the instance's job is due, if the batch leaves it waiting.
    pub fn note_waiting(&mut self, instance: &Instance) {
        if let Some((queue, due_at)) = instance.place_in_queue()
            && queue != QueueName::Ready
        {
            let earliest = &mut self.due_at[queue as usize];
            *earliest = earlier(*earliest, Some(due_at));
        }
    }
}

impl Lane {
    /// The counters of all these lanes, added up.
    pub fn sum<'a>(lanes: impl IntoIterator<Item = &'a Self>) -> LaneCounters {
        let mut sum = LaneCounters::default();
        for lane in lanes {
            sum.add(lane.counters);
        }
        sum
    }

    /// How many more calls the deployment may get now.
    pub fn room(&self) -> i64 {
        i64::from(self.max_concurrent) - self.counters.gauges.running
    }

    /// The lane after the change, or `None` if what the change assumed does not hold.
    /// `write_batch.sql` does the same on PostgreSQL.
    pub fn after(&self, change: &LaneChange) -> Option<Self> {
        if change
            .expected_version
            .is_some_and(|version| version != self.version)
        {
            return None;
        }
        let mut lane = self.clone();
        lane.counters.add(change.counters);
        if change.checks_limit && lane.room() < 0 {
            return None;
        }
        lane.version += i64::from(change.raises_version);
        lane.sequence += 1;
        for (due_at, added) in lane.due_at.iter_mut().zip(change.due_at) {
            *due_at = earlier(*due_at, added);
        }
        lane.used_at = change.used_at.unwrap_or(lane.used_at);
        lane.reachability = change.reachability.unwrap_or(lane.reachability);
        Some(lane)
    }

    /// Every column of the table, in the order of `values`.
    pub(crate) fn columns() -> impl Iterator<Item = &'static str> {
        let counters = LaneCounters::columns().iter().map(String::as_str);
        Column::iter().map(|column| column.as_str()).chain(counters)
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        let [downs_due_at, ups_due_at, refills_due_at] =
            self.due_at.map(|time| time.map(Timestamp::as_millis));
        let row = Model {
            id: self.id.0,
            app_id: self.app_id.0,
            version: self.version,
            sequence: self.sequence,
            revision: self.revision,
            max_concurrent: self.max_concurrent,
            downs_due_at,
            ups_due_at,
            refills_due_at,
            used_at: self.used_at.as_millis(),
            answered_at: self.reachability.answered_at.as_millis(),
            unanswered_since: self.reachability.unanswered_since.map(Timestamp::as_millis),
            wake_after: self.reachability.wake_after.as_millis(),
        };
        let counters = self.counters.values().into_iter().map(Value::from);
        Column::iter()
            .map(|column| row.get(column))
            .chain(counters)
            .collect()
    }
}

impl FromQueryResult for Lane {
    fn from_query_result(result: &QueryResult, prefix: &str) -> Result<Self, DbErr> {
        let row = Model::from_query_result(result, prefix)?;
        let mut counters = LaneCounters::default();
        for (column, value) in LaneCounters::columns().iter().zip(counters.values_mut()) {
            *value = result.try_get(prefix, column)?;
        }
        let due_at = [row.downs_due_at, row.ups_due_at, row.refills_due_at];
        Ok(Self {
            id: DeploymentId(row.id),
            app_id: AppId(row.app_id),
            version: row.version,
            sequence: row.sequence,
            revision: row.revision,
            max_concurrent: row.max_concurrent,
            due_at: due_at.map(|time| time.map(Timestamp::from_millis)),
            used_at: Timestamp::from_millis(row.used_at),
            reachability: Reachability {
                answered_at: Timestamp::from_millis(row.answered_at),
                unanswered_since: row.unanswered_since.map(Timestamp::from_millis),
                wake_after: Timestamp::from_millis(row.wake_after),
            },
            counters,
        })
    }
}

fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}
