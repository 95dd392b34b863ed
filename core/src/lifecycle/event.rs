//! What can happen to an instance.

use std::time::Duration;

use super::fault::Fault;
use super::instance::StoredReply;
use crate::ids::LeaseId;
use crate::time::Timestamp;

/// Something that happens to an instance. Each event is safe to apply twice.
#[derive(Debug, Clone)]
pub enum Event {
    /// Someone wants the instance torn down.
    DownAsked {
        /// The embedded command that is going to send the `down` itself, if any.
        owner: Option<LeaseId>,
        /// The name of their token, if they have one.
        by: Option<String>,
    },
    /// The run that uses the instance says that it is alive.
    Heartbeat,
    /// Tears the instance down if its lifetime is over, or if its run has gone silent.
    Expire {
        /// A run whose last heartbeat came before this time counts as silent.
        silent_since: Option<Timestamp>,
    },
    /// Tears a pooled instance down, unless it has been handed to a caller.
    Retire,
    /// Fails an `up` that is still waiting for a worker.
    NotStarted(Fault),
    /// The embedded command with this lease has ended, so its job is anyone's.
    OwnerLeft(LeaseId),
    /// A person has dealt with the instance's leak.
    Dismiss,
    /// The deployment's database was wiped, so the instance ends with no `down`.
    Forget,
    /// Moves the end of the lifetime of an instance that is up.
    Extend {
        /// The new end.
        until: Timestamp,
        /// Whether it is to outlive the run that has been sending its heartbeats.
        ends_heartbeats: bool,
    },
    /// A test has taken an instance that was made ahead of it.
    TakenBy(String),
    /// The clock has stepped back, so the times that now lie ahead are moved to the present.
    ClockSteppedBack,
    /// A worker says what has become of a job that it claimed.
    Report {
        /// The claim's id. A report on an older claim is ignored, unless it tells of the `up`.
        attempt: i64,
        /// What happened.
        outcome: Outcome,
    },
}

/// What has become of a claimed job.
#[derive(Debug, Clone)]
pub enum Outcome {
    /// The deployment answered `discover`, and knows the recipe's models.
    Awake,
    /// Nothing reached the endpoint, so the job is queued again. An `up` then needs a wake first.
    NotSent {
        /// How long the job waits before its next try.
        delay: Duration,
        /// Set if the cause was the endpoint's.
        fault: Option<Fault>,
    },
    /// The deployment has a newer target, whose number is stored before `up` goes there.
    Retargeted(i32),
    /// The claim was never acted on.
    Unused,
    /// The `up` or `down` has passed its time-out, but the worker keeps the claim and is still listening.
    Overdue(Fault),
    /// The endpoint answered `up` with something that a `down` can be made from.
    UpReplied {
        /// Where the reply is stored.
        reply: StoredReply,
        /// Set for a reply that holds a token but is no success.
        fault: Option<Fault>,
    },
    /// The `up` failed, and gave no token.
    UpFailed {
        /// Why it failed.
        fault: Fault,
        /// Whether the endpoint may have made rows before it failed.
        may_have_created: bool,
        /// How long the endpoint has asked to be left alone, if it has.
        retry_after: Option<Duration>,
    },
    /// The endpoint confirmed the teardown.
    DownSucceeded,
    /// The `down` failed.
    DownFailed {
        /// Why it failed.
        fault: Fault,
        /// When to try again. With `None`, the teardown is given up.
        retry_in: Option<Duration>,
    },
    /// The worker died or panicked, at an unknown point.
    Lost,
}
