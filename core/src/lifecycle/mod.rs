//! The instance state machine. It does no I/O, and the time is an argument.

mod event;
mod fault;
mod instance;
mod transitions;

#[cfg(test)]
mod tests;

pub use event::{Event, Outcome};
pub use fault::Fault;
pub use instance::{
    Idempotency, Instance, Job, JobKind, JobState, Leak, Origin, QueueName, Request, Status,
    StoredReply,
};
pub use transitions::{DEFAULT_LIFETIME, LONGEST_RETRY_PAUSE};
