//! What the committer can be asked to do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use setpiece_core::lifecycle::{Event, Instance, Outcome, Status, StoredReply};
use setpiece_core::sdk::Reply;
use setpiece_core::{AppId, DeploymentId, Error, InstanceId, Result};
use setpiece_store::{CallRecord, Deployment};
use tokio::sync::oneshot;

/// How far an instance must have come for a caller to stop waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Its `up` has ended, well or not.
    UpEnded,
    /// Neither an `up` nor a `down` is pending.
    Settled,
}

impl Goal {
    /// Whether the instance has come this far.
    pub fn is_met(self, instance: &Instance) -> bool {
        let up_has_ended = instance.status != Status::Requested;
        match self {
            Self::UpEnded => up_has_ended,
            Self::Settled => up_has_ended && !instance.is_tearing_down(),
        }
    }
}

/// What a caller waits for. When the time is over, it gets the instance as it stands.
#[derive(Clone, Copy)]
pub struct Wait {
    /// What it waits for.
    pub goal: Goal,
    /// For how long.
    pub limit: Duration,
}

impl Wait {
    /// The caller is answered as soon as its command is stored.
    pub const NO: Self = Self {
        goal: Goal::UpEnded,
        limit: Duration::ZERO,
    };
}

/// What it takes to send `down` from memory, should a reply never reach the database.
pub struct Salvage {
    /// The instance as it was claimed.
    pub instance: Arc<Instance>,
    /// Where its `up` went.
    pub deployment: Arc<Deployment>,
    /// What the endpoint answered.
    pub reply: Arc<Reply>,
    /// Where the instance points at that reply, once it is stored.
    pub stored_as: StoredReply,
}

pub struct Command {
    pub intent: Intent,
    /// With no one to answer, the command is tried for as long as it takes.
    pub answer: Option<Answer>,
    /// Rows of the call log that are stored with it.
    pub calls: Vec<Arc<CallRecord>>,
    pub salvage: Option<Box<Salvage>>,
    pub received: Instant,
    pub tries: Tries,
}

pub struct Answer {
    pub sender: oneshot::Sender<Result<Arc<Instance>>>,
    pub wait: Wait,
}

pub enum Intent {
    /// Stores a caller's new instance, or hands over a pooled one in its place.
    Create(Box<NewInstance>),
    /// Stores new instances for a warm pool.
    Refill(Box<Refill>),
    /// Changes an instance. With `app_id`, another app's instance is not found.
    Apply {
        id: InstanceId,
        app_id: Option<AppId>,
        event: Event,
    },
    /// Only reads an instance, and waits for it.
    Watch {
        id: InstanceId,
        app_id: Option<AppId>,
    },
}

/// A caller's new instance, with what was assumed in making it.
pub struct NewInstance {
    pub instance: Instance,
    /// The app's revision that its recipe and deployment were chosen under.
    pub revision: i64,
    pub cap: Option<LiveCap>,
    /// Set if a warm pool may serve it: the targets whose pooled instances are still of use.
    pub pool_targets: Option<Vec<i32>>,
}

/// An app's cap on live instances.
pub struct LiveCap {
    pub max_live: i32,
    /// The lanes that count towards it.
    pub lanes: Vec<DeploymentId>,
}

/// New instances of one scenario at one deployment, which fill a gap in its pool.
pub struct Refill {
    pub instances: Vec<Instance>,
    pub revision: i64,
    /// How many refills the pool had had when the gap was seen.
    pub refills_so_far: i64,
}

/// What has been tried for a command so far.
#[derive(Default)]
pub struct Tries {
    /// How many reads were made for it since its last write.
    pub reads: u32,
    /// How many of its writes met a conflict.
    pub conflicts: u32,
    /// How many of its writes a unique index refused.
    pub duplicates: u32,
    /// How many commands may share its batch. It is halved after a failure, so that a command
    /// which keeps failing ends up alone.
    pub batch_limit: Option<usize>,
    /// It may be stored already, under its idempotency key or by a commit whose result was not seen.
    pub may_be_stored: bool,
    /// The instance that its last write was about.
    pub instance: Option<InstanceId>,
}

impl Command {
    pub fn new(intent: Intent, answer: Option<Answer>, received: Instant) -> Self {
        Self {
            intent,
            answer,
            calls: Vec::new(),
            salvage: None,
            received,
            tries: Tries::default(),
        }
    }

    /// A report on the claim that this copy of the instance shows.
    pub fn report(claimed: &Instance, outcome: Outcome, received: Instant) -> Self {
        let event = Event::Report {
            attempt: claimed.attempt,
            outcome,
        };
        Self::new(
            Intent::Apply {
                id: claimed.id,
                app_id: None,
                event,
            },
            None,
            received,
        )
    }

    /// The stored instance that it is about, if it names one.
    pub fn instance_id(&self) -> Option<InstanceId> {
        match &self.intent {
            Intent::Apply { id, .. } | Intent::Watch { id, .. } => Some(*id),
            Intent::Create(_) | Intent::Refill(_) => None,
        }
    }

    /// About how many bytes it adds to a batch.
    pub fn bytes(&self) -> usize {
        let variables = |instance: &Instance| {
            instance
                .origin
                .sealed_variables
                .as_ref()
                .map_or(0, Vec::len)
        };
        match &self.intent {
            Intent::Create(new) => variables(&new.instance),
            Intent::Refill(refill) => refill.instances.iter().map(variables).sum(),
            Intent::Apply { .. } | Intent::Watch { .. } => {
                self.calls.iter().map(|call| call.bytes()).sum()
            }
        }
    }
}

impl Answer {
    pub fn refuse(self, error: Error) {
        // This fails only if the caller has hung up.
        _ = self.sender.send(Err(error));
    }
}
