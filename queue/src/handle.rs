//! The handle through which the rest of a process uses the queue.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use setpiece_core::lifecycle::{Event, Instance};
use setpiece_core::{AppId, DeploymentId, Error, InstanceId, LeaseId, Refusal, Result};
use setpiece_store::{Selection, Store};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::command::{Answer, Command, Intent, Wait};
use crate::health::Health;
use crate::lease::Lease;
use crate::notice::Notice;
use crate::role::Role;

/// How many instances are read at a time to apply an event to each.
const PAGE: usize = 1_000;

/// This process's side of the queue. Cloning it is cheap.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

/// What the clones of a [`Queue`] share.
pub struct Shared {
    /// The database that the queue lives in.
    pub store: Store,
    pub(crate) lease: Lease,
    pub(crate) health: Health,
    pub(crate) pools_changed: Notify,
    pub(crate) stopped_claiming: CancellationToken,
    pub(crate) closed: CancellationToken,
    to_committer: mpsc::UnboundedSender<Message>,
}

/// What the committer is sent.
pub enum Message {
    Command(Command),
    /// A command, with a copy of its instance that has just been read.
    CommandWithCopy(Command, Arc<Instance>),
    /// The report of a call to this deployment that has ended.
    CallEnded(DeploymentId, Command),
    Notice(Notice),
    StopClaiming,
    ReleaseCallers,
    /// Is answered once every earlier command is stored.
    Flush(oneshot::Sender<()>),
    Close,
}

impl Deref for Queue {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Queue {
    pub(crate) fn new(
        store: Store,
        lease: Lease,
        to_committer: mpsc::UnboundedSender<Message>,
    ) -> Self {
        let closed = CancellationToken::new();
        Self(Arc::new(Shared {
            store,
            lease,
            health: Health::new(),
            pools_changed: Notify::new(),
            stopped_claiming: closed.child_token(),
            closed,
            to_committer,
        }))
    }

    /// Which kind of process this is.
    pub fn role(&self) -> Role {
        self.lease.role
    }

    /// The owner of the job that a caller is about to wait for. An embedded command works such a
    /// job itself, and leaves one that it does not wait for to the workers.
    pub(crate) fn owner_for(&self, wait: Wait) -> Option<LeaseId> {
        if self.role() == Role::Command && !wait.limit.is_zero() {
            Some(self.lease.id())
        } else {
            None
        }
    }

    /// Fails unless a request that came now would be stored.
    pub fn check_ready(&self) -> Result<()> {
        let can_write = self.health.working_for().is_some() && self.lease.standing().is_held;
        if !can_write || self.closed.is_cancelled() {
            return Err(Error::unavailable("its last write did not go through"));
        }
        Ok(())
    }

    /// Applies an event to an instance, and returns the instance once that is stored and the wait
    /// is over. With `app_id`, another app's instance is not found.
    pub async fn apply_event(
        &self,
        id: InstanceId,
        app_id: Option<AppId>,
        event: Event,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        self.send_and_wait(Intent::Apply { id, app_id, event }, wait, Message::Command)
            .await
    }

    /// Applies to each selected instance the event that `event_for` gives for it, if any. Returns
    /// the instances that had one.
    pub async fn apply_to_each(
        &self,
        selection: Selection,
        mut event_for: impl FnMut(&Instance) -> Option<Event>,
    ) -> Result<Vec<Arc<Instance>>> {
        let mut changed = Vec::new();
        let mut cursor = None;
        loop {
            let page = self
                .store
                .instances(selection.clone().before(cursor), PAGE as u64)
                .await?;
            cursor = page.get(PAGE - 1).map(|last| last.id);
            let mut answers = Vec::new();
            for instance in page {
                if let Some(event) = event_for(&instance) {
                    let intent = Intent::Apply {
                        id: instance.id,
                        app_id: None,
                        event,
                    };
                    let message = |command| Message::CommandWithCopy(command, Arc::new(instance));
                    answers.push(self.send_and_wait(intent, Wait::NO, message));
                }
            }
            for answer in answers {
                match answer.await {
                    Ok(instance) => changed.push(instance),
                    // Retention has removed it in the meantime.
                    Err(error) if error.is(Refusal::NotFound) => {}
                    Err(error) => return Err(error),
                }
            }
            if cursor.is_none() {
                return Ok(changed);
            }
        }
    }

    /// Reads an instance, and returns it once the wait is over. With `app_id`, another app's
    /// instance is not found.
    pub async fn watch(
        &self,
        id: InstanceId,
        app_id: Option<AppId>,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        self.send_and_wait(Intent::Watch { id, app_id }, wait, Message::Command)
            .await
    }

    /// Sends at once, and not only when the answer is awaited, so that many can share a commit.
    pub(crate) fn send_and_wait<M: FnOnce(Command) -> Message>(
        &self,
        intent: Intent,
        wait: Wait,
        message: M,
    ) -> impl Future<Output = Result<Arc<Instance>>> + use<M> {
        let (sender, answer) = oneshot::channel();
        self.send(message(Command::new(
            intent,
            Some(Answer { sender, wait }),
            Instant::now(),
        )));
        async {
            let shutting_down = || {
                Refusal::Unavailable
                    .because("shutting_down", "this process is shutting down; try again")
            };
            answer.await.unwrap_or_else(|_| Err(shutting_down()))
        }
    }

    pub(crate) fn send(&self, message: Message) {
        // After closing, the answer's sender is dropped with the message, which tells the caller.
        _ = self.to_committer.send(message);
    }

    /// From now on, callers get their instance as it stands, without waiting.
    pub fn release_callers(&self) {
        self.send(Message::ReleaseCallers);
    }

    /// This process claims no more jobs. Those that it has are seen through.
    pub fn stop_claiming(&self) {
        self.stopped_claiming.cancel();
        self.send(Message::StopClaiming);
    }

    /// Resolves if the queue has failed for good, after which the process should end.
    pub async fn failed(&self) {
        self.closed.cancelled().await;
    }
}
