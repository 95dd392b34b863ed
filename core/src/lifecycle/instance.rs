//! What is known about an instance. `transitions.rs` has the rules that change it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::FromRepr;
use uuid::Uuid;

use super::fault::Fault;
use crate::ids::{AppId, DeploymentId, InstanceId, LeaseId, RecipeId};
use crate::time::Timestamp;

/// One provisioning of a scenario, from the request to the teardown.
#[derive(Debug, Clone, PartialEq)]
pub struct Instance {
    /// Also the `testRunId` that the endpoint sees.
    pub id: InstanceId,
    /// Goes up with each stored change. A write takes effect only on the version that it was based on.
    pub version: i64,
    /// What it is made from, and where.
    pub origin: Arc<Origin>,
    /// Who asked for it, and on what terms.
    pub request: Arc<Request>,
    /// How far it has come.
    pub status: Status,
    /// The call that is waiting or in flight. An instance has at most one.
    pub job: Option<Job>,
    /// The embedded command that alone may claim the job.
    pub owner: Option<LeaseId>,
    /// The id of the last claim.
    pub attempt: i64,
    /// How many tries at the present job have failed.
    pub failures: i32,
    /// The number of the deployment's target that `up` goes to.
    pub target: i32,
    /// The endpoint's reply to `up`, once there is one.
    pub reply: Option<StoredReply>,
    /// When the last heartbeat came. Set only if the caller sends them.
    pub heartbeat_at: Option<Timestamp>,
    /// When `up` ended, well or not.
    pub up_at: Option<Timestamp>,
    /// When its lifetime ends.
    pub expires_at: Option<Timestamp>,
    /// When it was found to have expired.
    pub expired_at: Option<Timestamp>,
    /// When its teardown was asked for.
    pub down_asked_at: Option<Timestamp>,
    /// The name of the token that first asked for that, unless Setpiece began it by itself.
    pub down_asked_by: Option<String>,
    /// Set while it has neither data in use nor a job.
    pub finished_at: Option<Timestamp>,
    /// Whether it may have left data behind.
    pub leak: Leak,
    /// The last thing that went wrong.
    pub error: Option<Fault>,
    /// Why its `up` failed, if it did. Nothing that follows changes this.
    pub up_error: Option<Fault>,
}

/// The facts about an instance that never change.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    /// The app that it belongs to.
    pub app_id: AppId,
    /// The deployment that makes its data.
    pub deployment_id: DeploymentId,
    /// The version of the recipe that it is pinned to.
    pub recipe_id: RecipeId,
    /// The scenario's name.
    pub scenario: String,
    /// Its variables' values, encrypted. Stored only where they cannot be worked out again.
    pub sealed_variables: Option<Vec<u8>>,
    /// Its endpoint can remove its rows with no token, so an `up` that gave none is no leak.
    pub down_by_id: bool,
}

/// The terms on which an instance was asked for. A pooled one gets new terms when it is handed over.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Request {
    /// When it was asked for.
    pub at: Timestamp,
    /// The name of the token that asked, if one did.
    pub by: Option<String>,
    /// The snapshot that the recipe came from, unless the request brought its own.
    pub snapshot: Option<String>,
    /// What it is for, as `kind:id`.
    pub subject: Option<String>,
    /// The test that uses it, within that subject.
    pub test: Option<String>,
    /// What lets the same request be sent twice.
    pub idempotency: Option<Idempotency>,
    /// The caller's trace context, which is passed on to the endpoint.
    pub traceparent: Option<String>,
    /// The longest that it may live after `up`.
    pub ttl: Option<Duration>,
    /// It was asked for by a command that runs its own worker.
    pub embedded: bool,
    /// It was made for a warm pool, and no caller has it yet.
    pub pooled: bool,
}

/// A request's `Idempotency-Key`, which no other instance of the app may have.
#[derive(Debug, Clone, PartialEq)]
pub struct Idempotency {
    /// The header's value.
    pub key: String,
    /// A digest of the request's body, to notice a key that is used for another request.
    pub digest: Uuid,
}

/// How far an instance has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, FromRepr)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[repr(i16)]
pub enum Status {
    /// `up` has not ended.
    Requested = 0,
    /// Its data is there.
    UpSuccess = 1,
    /// `up` failed.
    UpFailed = 2,
    /// Nothing of it is left at the endpoint.
    DownSuccess = 3,
    /// Its teardown was given up.
    DownFailed = 4,
}

/// A call to the endpoint that has to be made for an instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Job {
    /// Which call.
    pub kind: JobKind,
    /// Whether a worker has it.
    pub state: JobState,
}

/// The calls that a job can stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromRepr)]
#[repr(i16)]
pub enum JobKind {
    /// A `discover` ahead of `up`, to wake a deployment. Unlike `up`, it is safe to repeat.
    Wake = 0,
    /// The one `up`.
    Up = 1,
    /// A `down`.
    Down = 2,
}

/// Whether a job waits or is being worked on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobState {
    /// It may be claimed from this time on.
    DueAt(Timestamp),
    /// The process with this lease is working on it.
    ClaimedBy(LeaseId),
}

/// The queues in which a deployment's instances wait, most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
#[repr(i16)]
pub enum QueueName {
    /// Teardowns.
    Downs = 0,
    /// Ups that a caller has asked for.
    Ups = 1,
    /// Ups that fill a warm pool.
    Refills = 2,
    /// Pooled instances, which wait for a caller and not for a worker.
    Ready = 3,
}

impl QueueName {
    /// The queues that workers claim from, most urgent first.
    pub const OF_JOBS: [Self; 3] = [Self::Downs, Self::Ups, Self::Refills];
}

/// Where the reply to `up` is stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StoredReply {
    /// Its number in the instance's call log.
    pub call: i64,
    /// How long the endpoint said that the credentials last.
    pub lifetime: Option<Duration>,
}

/// Whether an instance may have left data at the endpoint.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Leak {
    /// Its `up` may have made rows, and there is no token to remove them with.
    pub is_possible: bool,
    /// Set while `setpiece leaks` lists it.
    pub listed_at: Option<Timestamp>,
    /// When a person said that it has been dealt with.
    pub dismissed_at: Option<Timestamp>,
}

impl Instance {
    /// A new instance whose `up` is waiting for a worker. It is not stored yet.
    pub fn new(id: InstanceId, origin: Origin, request: Request) -> Self {
        let (_, random_half) = id.key().as_u64_pair();
        Self {
            id,
            version: 0,
            status: Status::Requested,
            job: Some(Job {
                kind: JobKind::Up,
                state: JobState::DueAt(request.at),
            }),
            origin: Arc::new(origin),
            request: Arc::new(request),
            owner: None,
            // A pooled instance takes this number over when it is handed to this request. That shows
            // who got it, after a commit whose result was not seen.
            attempt: random_half as i64,
            failures: 0,
            target: 0,
            reply: None,
            heartbeat_at: None,
            up_at: None,
            expires_at: None,
            expired_at: None,
            down_asked_at: None,
            down_asked_by: None,
            finished_at: None,
            leak: Leak::default(),
            error: None,
            up_error: None,
        }
    }

    /// Whether it has data in use, or is about to.
    pub fn is_live(&self) -> bool {
        matches!(self.status, Status::Requested | Status::UpSuccess)
    }

    /// Whether its data is there, and no teardown has been asked for.
    pub fn is_up(&self) -> bool {
        self.status == Status::UpSuccess && self.down_asked_at.is_none()
    }

    /// Whether its `up` may have made rows that no `down` can remove.
    pub fn is_possible_leak(&self) -> bool {
        self.leak.is_possible && !self.origin.down_by_id
    }

    /// Whether a teardown was asked for and has not ended.
    pub fn is_tearing_down(&self) -> bool {
        self.down_asked_at.is_some() && self.job.is_some() && self.status != Status::DownSuccess
    }

    /// Which call is waiting or in flight, if any.
    pub fn job_kind(&self) -> Option<JobKind> {
        self.job.map(|job| job.kind)
    }

    /// The lease of the process that is working on its job, if one is.
    pub fn claimed_by(&self) -> Option<LeaseId> {
        match self.job?.state {
            JobState::ClaimedBy(lease) => Some(lease),
            JobState::DueAt(_) => None,
        }
    }

    /// The queue that it waits in, and the time that decides its place there.
    pub fn place_in_queue(&self) -> Option<(QueueName, Timestamp)> {
        let Some(job) = self.job else {
            if self.request.pooled && self.status == Status::UpSuccess {
                return Some((QueueName::Ready, self.up_at?));
            }
            return None;
        };
        let JobState::DueAt(due_at) = job.state else {
            return None;
        };
        let queue = if job.kind == JobKind::Down {
            QueueName::Downs
        } else if self.request.pooled {
            QueueName::Refills
        } else {
            QueueName::Ups
        };
        Some((queue, due_at))
    }

    /// The queue that it waits in, if any.
    pub fn queue(&self) -> Option<QueueName> {
        self.place_in_queue().map(|(queue, _)| queue)
    }

    /// The `Idempotency-Key` that it was asked for with.
    pub fn idempotency_key(&self) -> Option<&str> {
        let idempotency = self.request.idempotency.as_ref()?;
        Some(&idempotency.key)
    }
}
