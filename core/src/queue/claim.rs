//! A job that this process holds.

use std::sync::Arc;

use super::command::Command;
use super::{Message, Queue};
use crate::clock::Millis;
use crate::lifecycle::{Event, Instance, Outcome};
use crate::sdk::Reply;
use crate::store::calls::CallLog;
use crate::store::catalog::Deployment;

/// One attempt at a job. If it is dropped with no outcome, as in a panic, it is reported as lost.
pub struct Claim {
    pub instance: Arc<Instance>,
    /// The app's revision when it was claimed.
    pub revision: i64,
    /// Since when the deployment has not been answering.
    pub unanswered_since: Option<Millis>,
    pub(super) queue: Option<Queue>,
}

/// What it takes to send `down` from memory, should a reply never reach the database.
pub struct Salvage {
    pub instance: Arc<Instance>,
    pub deployment: Arc<Deployment>,
    pub reply: Arc<Reply>,
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Claim({})", self.instance.id)
    }
}

impl Claim {
    /// Whether the lease behind it is known to be good. If not, others may have taken over.
    pub fn is_held(&self) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| queue.presence.held_lease() == self.instance.worker)
    }

    /// Tells of progress, and keeps the claim.
    pub fn note(&self, outcome: Outcome) {
        self.queue
            .iter()
            .for_each(|queue| queue.send(Message::Command(self.command(outcome.clone()))));
    }

    /// Returns at once. The queue goes on trying to store the outcome for as long as it takes.
    pub fn finish(mut self, outcome: Outcome, calls: CallLog, salvage: Option<Salvage>) {
        self.end(Command {
            calls: calls.rows,
            salvage,
            ..self.command(outcome)
        });
    }

    fn end(&mut self, command: Command) {
        if let Some(queue) = self.queue.take() {
            queue.send(Message::Finished(self.instance.deployment_id, command));
        }
    }

    fn command(&self, outcome: Outcome) -> Command {
        Command::about(
            &self.instance,
            Event::Report {
                attempt: self.instance.attempt,
                outcome,
            },
        )
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.queue.is_some() {
            self.end(self.command(Outcome::Lost));
        }
    }
}
