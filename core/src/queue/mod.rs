//! The durable queue.
//!
//! Each deployment has a *lane*: one row with a version and a tally. Every change to an instance is
//! committed together with its lane's next version, which puts all changes to a deployment in one
//! order. That alone holds its limit across processes, and lets a process plan from memory.

mod book;
mod claim;
mod command;
mod committer;
mod hints;
mod keeper;
mod plan;
mod presence;
mod round;
mod slots;
mod tally;
mod waiters;
mod watch;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use claim::{Claim, Salvage};
pub use command::{Goal, PoolUse, Request, Wait};
pub(crate) use plan::stale;
pub use presence::Role;
pub use slots::Work;
pub use tally::{LATENCY_BUCKETS, POOL_LEAKS, PoolTally, Tally, Totals};

use crate::lifecycle::{Event, Instance};
use crate::store::Store;
use crate::store::instances::Selection;
use crate::{InstanceId, Refusal, Result};
use command::{Answer, Command, Intent};
use committer::{Committer, within};
use presence::Presence;

/// The code of a refusal that a fresh look at the app may cure.
pub const STALE: &str = "concurrent_change";
/// How long a process that is ending waits for a database that is down.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Queue(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    presence: Presence,
    outbox: mpsc::UnboundedSender<Message>,
    pools_changed: Notify,
    stopped_claiming: CancellationToken,
    closed: CancellationToken,
}

impl Deref for Queue {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// The jobs that this process has claimed. Both end after `stop_claiming`.
pub struct Claims {
    pub ups: mpsc::UnboundedReceiver<Claim>,
    pub downs: mpsc::UnboundedReceiver<Claim>,
}

enum Message {
    Command(Command),
    /// Also frees a slot of this lane.
    Finished(Uuid, Command),
    Watch(Arc<Instance>, Answer),
    Hint(hints::Hint),
    StopClaiming,
    ReleaseCallers,
    Flush(oneshot::Sender<()>),
    Close(oneshot::Sender<Vec<Salvage>>),
}

impl Queue {
    /// Takes a lease and starts this process's part of the queue.
    pub async fn start(store: Store, role: Role, work: Work) -> Result<(Self, Claims)> {
        let (outbox, inbox) = mpsc::unbounded_channel();
        let ((to_ups, ups), (to_downs, downs)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let presence = Presence::announce(&store, role, work).await?;
        let closed = CancellationToken::new();
        let queue = Self(Arc::new(Shared {
            store,
            presence,
            outbox,
            pools_changed: Notify::new(),
            stopped_claiming: closed.child_token(),
            closed,
        }));

        let committer =
            tokio::spawn(Committer::new(queue.clone(), work, inbox, [to_ups, to_downs]).run());
        let closed = queue.closed.clone();
        tokio::spawn(async move {
            // Without its committer, a process must not go on renewing a lease on its claims.
            _ = committer.await.map_err(|_| closed.cancel());
        });
        let (surveys, surveyed) = tokio::sync::watch::channel(None);
        tokio::spawn(
            queue
                .closed
                .clone()
                .run_until_cancelled_owned(watch::renew(queue.clone(), surveys)),
        );
        // A server that drains takes no more heartbeats, so it must not judge them either.
        tokio::spawn(
            queue
                .stopped_claiming
                .clone()
                .run_until_cancelled_owned(watch::judge(queue.clone(), surveyed)),
        );
        if queue.store.can_listen() {
            tokio::spawn(
                queue
                    .closed
                    .clone()
                    .run_until_cancelled_owned(hints::listen(queue.clone())),
            );
        }
        if work.ups && role != Role::Command {
            tokio::spawn(
                queue
                    .stopped_claiming
                    .clone()
                    .run_until_cancelled_owned(keeper::keep(queue.clone())),
            );
        }
        Ok((queue, Claims { ups, downs }))
    }

    pub fn role(&self) -> Role {
        self.presence.role
    }

    /// What marks a job as this process's own, in an embedded command.
    pub fn owner(&self) -> Option<Uuid> {
        (self.presence.role == Role::Command).then(|| self.presence.lease())
    }

    /// Whether the last renewal of the lease, a flushed write, went through.
    pub fn is_in_touch(&self) -> bool {
        self.presence.held_lease().is_some() && !self.closed.is_cancelled()
    }

    /// Stores a new instance with its job. It is not acknowledged before it is committed.
    pub async fn request(&self, request: Request, wait: Wait) -> Result<Arc<Instance>> {
        self.ask(wait, |answer| {
            Message::Command(Command::new(
                Intent::Request {
                    request: Box::new(request),
                    placed: None,
                },
                Some(answer),
            ))
        })
        .await
    }

    /// With `app_id`, another app's instance is not found.
    pub async fn tell(
        &self,
        id: InstanceId,
        app_id: Option<Uuid>,
        event: Event,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        self.ask(wait, |answer| {
            Message::Command(Command::new(
                Intent::Event {
                    id,
                    lane: None,
                    app_id,
                    event,
                },
                Some(answer),
            ))
        })
        .await
    }

    /// Tells each selected instance its event, if it has one, a page at a time. Returns them.
    pub async fn tell_all(
        &self,
        selection: Selection,
        mut event: impl FnMut(&Instance) -> Option<Event>,
    ) -> Result<Vec<Arc<Instance>>> {
        const PAGE: usize = 1_000;
        let (mut told, mut cursor) = (Vec::new(), None);
        loop {
            let page = self
                .store
                .instances(selection.clone().before(cursor), PAGE as u64)
                .await?;
            let tell = |(instance, event)| {
                self.ask(Wait::NO, move |answer| {
                    Message::Command(Command {
                        answer: Some(answer),
                        ..Command::about(instance, event)
                    })
                })
            };
            let answers: Vec<_> = page
                .iter()
                .filter_map(|instance| Some((instance, event(instance)?)))
                .map(tell)
                .collect();
            for answer in answers {
                match answer.await {
                    Err(error) if error.is(Refusal::NotFound) => {}
                    answer => told.push(answer?),
                }
            }
            cursor = page.get(PAGE - 1).map(|last| last.id);
            if cursor.is_none() {
                return Ok(told);
            }
        }
    }

    /// Asks for the teardown of every instance whose time is over. Returns how many.
    pub async fn expire(&self) -> Result<usize> {
        let expire = |instance: &Instance| {
            tracing::debug!(instance = %instance.id, "instance {} has expired", instance.id);
            Some(Event::Expire { silent_since: None })
        };
        self.tell_all(Selection::expired(self.store.now()), expire)
            .await
            .map(|told| told.len())
    }

    /// Every chore of the scheduler, once. Returns how many instances were expired and pruned.
    pub async fn sweep(&self) -> Result<(usize, usize)> {
        let expired = self.expire().await?;
        self.store.sample().await?;
        let pruned = self.store.prune_instances().await?;
        self.store.prune_catalog().await?;
        Ok((expired, pruned))
    }

    pub async fn watch(
        &self,
        instance: impl Into<Arc<Instance>>,
        wait: Wait,
    ) -> Result<Arc<Instance>> {
        let instance = instance.into();
        if wait.limit.is_zero() || wait.goal.is_met(&instance) {
            return Ok(instance);
        }
        self.ask(wait, |answer| Message::Watch(instance, answer))
            .await
    }

    /// Sends at once, and not only when the answer is awaited, so that many can share a commit.
    fn ask<M: FnOnce(Answer) -> Message>(
        &self,
        wait: Wait,
        message: M,
    ) -> impl Future<Output = Result<Arc<Instance>>> + use<M> {
        let (sender, answer) = oneshot::channel();
        self.send(message(Answer { sender, wait }));
        async {
            answer.await.unwrap_or_else(|_| {
                Err(Refusal::Unavailable
                    .because("shutting_down", "this process is shutting down; try again"))
            })
        }
    }

    fn send(&self, message: Message) {
        // After closing, the answer's sender is dropped with the message, which tells the caller.
        _ = self.outbox.send(message);
    }

    /// From now on, callers get their instance as it stands without waiting.
    pub fn release_callers(&self) {
        self.send(Message::ReleaseCallers);
    }

    pub fn stop_claiming(&self) {
        self.stopped_claiming.cancel();
        self.send(Message::StopClaiming);
    }

    /// Resolves if the queue has failed for good, after which the process should end.
    pub async fn failed(&self) {
        self.closed.cancelled().await;
    }

    /// Gives up the lease, once the workers have ended. Returns the replies that could not be stored.
    pub async fn close(&self) -> Vec<Salvage> {
        // Outcomes first: the claims of a process with no lease count as lost.
        let is_flushed = self.flush().await;
        self.closed.cancel();
        let leave = async {
            self.store.deregister(self.presence.lease()).await?;
            self.recover(&self.store.survey(None).await?).await
        };
        if is_flushed && let Err(error) = within(CLOSING_PATIENCE / 2, leave).await {
            tracing::warn!(%error, "the lease could not be given up, and will lapse");
        }
        let (done, salvage) = oneshot::channel();
        self.send(Message::Close(done));
        salvage.await.unwrap_or_default()
    }

    /// Whether all that was sent so far is stored, within the patience of a process that is ending.
    async fn flush(&self) -> bool {
        let (done, flushed) = oneshot::channel();
        self.send(Message::Flush(done));
        matches!(
            tokio::time::timeout(CLOSING_PATIENCE, flushed).await,
            Ok(Ok(()))
        )
    }
}
