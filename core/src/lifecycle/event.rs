//! What can happen to an instance.

use uuid::Uuid;

use crate::InstanceId;
use crate::clock::Millis;
use crate::vault::{Sealed, Vault};

/// An instance's `lastError`.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub code: &'static str,
    /// Sealed, since it may quote the endpoint.
    pub message: Option<Vec<u8>>,
}

impl Fault {
    pub const CANCELLED: Self = Self {
        code: "cancelled",
        message: None,
    };
    pub const WORKER_LOST: Self = Self {
        code: "worker_lost",
        message: None,
    };

    pub fn new(vault: &Vault, id: InstanceId, code: &'static str, message: &str) -> Self {
        Self {
            code,
            message: Some(vault.seal(Sealed::ERROR.of(id.key()), message.as_bytes())),
        }
    }

    /// For the faults that carry no message of their own.
    pub fn standard_message(code: &str) -> &'static str {
        if code == Self::CANCELLED.code {
            "teardown was asked for before `up` was sent"
        } else {
            "the worker stopped while `up` was in flight. It is not sent again, since that could create the data twice"
        }
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    /// `owner` is the embedded command that is going to work the job.
    DownAsked {
        owner: Option<Uuid>,
    },
    Heartbeat,
    /// Tears it down if its time is over, or if its last heartbeat came before `silent_since`.
    Expire {
        silent_since: Option<Millis>,
    },
    /// Takes a pooled instance out of its pool, unless it was handed over.
    Retire,
    /// Fails an `up` that is still waiting.
    NotStarted(Fault),
    OwnerLeft(Uuid),
    Dismiss,
    /// News of one claim. All of it but a reply is ignored once the claim has passed on.
    Report {
        attempt: i64,
        outcome: Outcome,
    },
}

#[derive(Debug, Clone)]
pub enum Outcome {
    /// The deployment answered `discover`, and knows the recipe's models.
    Awake,
    /// Nothing reached the endpoint. The job waits for `delay`, and an `up` then needs a wake.
    NotSent {
        delay: Millis,
        fault: Option<Fault>,
    },
    /// The deployment has a newer target, which is stored before `up` goes there.
    Retargeted(i32),
    /// The claim was never acted on.
    Unused,
    /// The caller's time is over, but the worker is still listening.
    UpOverdue(Fault),
    /// `fault` is set for a reply that holds a token but is no success.
    UpReplied {
        call: i64,
        lifetime: Option<Millis>,
        fault: Option<Fault>,
    },
    UpFailed {
        fault: Fault,
        may_have_created: bool,
    },
    DownSucceeded,
    /// With no `retry_in`, the teardown is given up.
    DownFailed {
        fault: Fault,
        retry_in: Option<Millis>,
    },
    /// The worker died or panicked, at an unknown point.
    Lost,
}
