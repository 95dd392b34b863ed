//! What the committer is asked to do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use uuid::Uuid;

use super::claim::Salvage;
use crate::lifecycle::{Event, Instance, Status};
use crate::store::entity::call;
use crate::{InstanceId, Result};

/// A new instance, with what was assumed in making it.
pub struct Request {
    pub instance: Instance,
    /// The app's revision that its recipe and deployment were chosen under.
    pub revision: i64,
    /// The app's cap on live instances, and the lanes that count towards it.
    pub cap: Option<(i32, Vec<Uuid>)>,
    pub pool: PoolUse,
}

pub enum PoolUse {
    None,
    /// Takes a ready instance, if one went to one of these targets.
    Take {
        targets: Vec<i32>,
    },
    Refill {
        size: i32,
    },
}

/// How far an instance must have come for a caller to stop waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    UpEnded,
    /// Neither an `up` nor a `down` is pending.
    Settled,
}

impl Goal {
    pub fn is_met(self, instance: &Instance) -> bool {
        instance.status != Status::Requested
            && (self == Self::UpEnded || !instance.is_tearing_down())
    }
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub goal: Goal,
    pub limit: Duration,
}

impl Wait {
    pub const NO: Self = Self {
        goal: Goal::UpEnded,
        limit: Duration::ZERO,
    };
}

pub struct Answer {
    pub sender: oneshot::Sender<Result<Arc<Instance>>>,
    pub wait: Wait,
}

pub enum Intent {
    Request {
        request: Box<Request>,
        /// The row that an earlier try, which may or may not have been committed, gave it.
        placed: Option<InstanceId>,
    },
    Event {
        id: InstanceId,
        lane: Option<Uuid>,
        /// If set, an instance of another app is not found.
        app_id: Option<Uuid>,
        event: Event,
    },
}

pub struct Command {
    pub intent: Intent,
    /// With no one to answer, it is tried for as long as it takes.
    pub answer: Option<Answer>,
    pub calls: Vec<call::Model>,
    pub salvage: Option<Salvage>,
    pub received: Instant,
}

impl Command {
    pub fn new(intent: Intent, answer: Option<Answer>) -> Self {
        Self {
            intent,
            answer,
            calls: Vec::new(),
            salvage: None,
            received: Instant::now(),
        }
    }

    pub fn about(instance: &Instance, event: Event) -> Self {
        Self::new(
            Intent::Event {
                id: instance.id,
                lane: Some(instance.deployment_id),
                app_id: None,
                event,
            },
            None,
        )
    }

    /// The stored instance that it needs to see.
    pub fn needs(&self) -> Option<InstanceId> {
        match &self.intent {
            Intent::Request { placed, .. } => *placed,
            Intent::Event { id, .. } => Some(*id),
        }
    }

    pub fn bytes(&self) -> usize {
        self.calls.iter().map(|call| call.outcome.len()).sum()
    }

    pub fn refuse(self, error: crate::Error) {
        if let Some(answer) = self.answer {
            _ = answer.sender.send(Err(error));
        }
    }
}
