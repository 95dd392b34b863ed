//! A job that this process has claimed, as a worker sees it.

use std::sync::Arc;
use std::time::Instant;

use setpiece_core::Timestamp;
use setpiece_core::lifecycle::{Instance, Outcome};
use setpiece_store::CallLog;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::command::{Command, Salvage};
use crate::handle::{Message, Queue};
use crate::planning::ClaimedJob;

/// The work that the queue hands to a process's workers.
pub struct Jobs {
    /// Claimed ups and wakes. It ends when the process stops claiming.
    pub ups: UnboundedReceiver<Claim>,
    /// Claimed downs. It ends when the process stops claiming.
    pub downs: UnboundedReceiver<Claim>,
    /// Replies that could not be stored, whose data has to be torn down from memory. It ends when
    /// the queue is closed.
    pub salvage: UnboundedReceiver<Salvage>,
}

/// One attempt at a job. If it is dropped with no outcome, as in a panic, it is reported as lost.
pub struct Claim {
    /// The instance as it was stored with this claim.
    pub instance: Arc<Instance>,
    /// The app's revision at that time.
    pub revision: i64,
    /// Since when the deployment has not been answering.
    pub unanswered_since: Option<Timestamp>,
    queue: Queue,
    has_ended: bool,
}

impl Claim {
    pub(crate) fn new(job: ClaimedJob, queue: Queue) -> Self {
        Self {
            instance: job.instance,
            revision: job.revision,
            unanswered_since: job.unanswered_since,
            queue,
            has_ended: false,
        }
    }

    /// Whether the lease behind it is known to be good. If not, others may have taken the job over.
    pub fn is_held(&self) -> bool {
        let lease = self.queue.lease.standing();
        lease.is_held && self.instance.claimed_by() == Some(lease.id)
    }

    /// Resolves once this process has been told to stop.
    pub async fn process_is_stopping(&self) {
        self.queue.stopped_claiming.cancelled().await;
    }

    /// Reports on a call that is still in flight, and keeps the claim.
    pub fn report_progress(&self, outcome: Outcome) {
        self.queue.send(Message::Command(self.report(outcome)));
    }

    /// Ends the claim. It returns at once, and the queue goes on trying to store the outcome and
    /// the calls for as long as it takes.
    pub fn finish(mut self, outcome: Outcome, calls: CallLog, salvage: Option<Salvage>) {
        let mut command = self.report(outcome);
        command.calls = calls.into_records();
        command.salvage = salvage.map(Box::new);
        self.end(command);
    }

    /// Ends a claim that no worker has seen.
    pub(crate) fn give_back(mut self) {
        self.end(self.report(Outcome::Unused));
    }

    fn report(&self, outcome: Outcome) -> Command {
        Command::report(&self.instance, outcome, Instant::now())
    }

    fn end(&mut self, command: Command) {
        self.has_ended = true;
        self.queue.send(Message::CallEnded(
            self.instance.origin.deployment_id,
            command,
        ));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end(self.report(Outcome::Lost));
        }
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Claim({})", self.instance.id)
    }
}
