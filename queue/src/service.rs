//! Starting and closing a process's part of the queue.

use std::time::Duration;

use setpiece_core::Result;
use setpiece_store::Store;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::claim::Jobs;
use crate::committer::Committer;
use crate::handle::{Message, Queue};
use crate::lease::Lease;
use crate::notifications::Poster;
use crate::role::{Role, Work};
use crate::{notifier, pool_filler, rescuer};

/// How long a process that is ending waits for a database that is down.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

impl Queue {
    /// Takes a lease and starts the queue's background tasks. Returns the jobs for the workers too.
    pub async fn start(store: Store, role: Role, work: Work) -> Result<(Self, Jobs)> {
        let mut poster = None;
        if !role.is_embedded() {
            poster = Poster::from_env()?;
        }
        let (to_committer, inbox) = mpsc::unbounded_channel();
        let lease = Lease::take(store.clone(), role, work).await?;
        let queue = Self::new(store, lease, to_committer);

        let (committer, jobs) = Committer::new(queue.clone(), work, inbox);
        // The committer outlives `closed`, since it still has to store what closing brings.
        queue.spawn_vital("committer", &queue.closed, committer.run());
        let own = queue.clone();
        queue.spawn_until("lease", &queue.closed, async move {
            own.lease.keep_renewing(&own.health).await
        });
        queue.spawn_until("rescuer", &queue.closed, rescuer::run(queue.clone()));
        if queue.store.can_listen() {
            queue.spawn_until("notifier", &queue.closed, notifier::listen(queue.clone()));
        }
        if work.ups && role != Role::Command {
            queue.spawn_until(
                "pool filler",
                &queue.stopped_claiming,
                pool_filler::run(queue.clone()),
            );
        }
        if let Some(poster) = poster {
            let posting = poster.run(queue.store.clone());
            queue.spawn_until("poster of notifications", &queue.closed, posting);
        }
        Ok((queue, jobs))
    }

    /// Runs a task until `stop` is cancelled. Should it end sooner, the queue fails, so that the
    /// process ends and is started afresh.
    pub fn spawn_until(
        &self,
        name: &'static str,
        stop: &CancellationToken,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        let until_stopped = stop.clone().run_until_cancelled_owned(task);
        self.spawn_vital(name, stop, async move {
            until_stopped.await;
        });
    }

    /// Runs a task that ends by itself, but must not do so before `may_end` is cancelled.
    fn spawn_vital(
        &self,
        name: &'static str,
        may_end: &CancellationToken,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        let running = tokio::spawn(task);
        let may_end = may_end.clone();
        let queue = self.clone();
        tokio::spawn(async move {
            _ = running.await;
            if !may_end.is_cancelled() {
                queue.fail(name);
            }
        });
    }

    /// Fails the queue because a task that the process cannot do without has ended.
    pub fn fail(&self, task: &str) {
        tracing::error!("the {task} has ended, so this process has to end too");
        self.closed.cancel();
    }

    /// Stores the last outcomes and gives up the lease. Call it once the workers have ended.
    /// Replies that could not be stored go to [`Jobs::salvage`].
    pub async fn close(&self) {
        // Outcomes come first, because the claims of a process with no lease count as lost.
        let (done, flushed) = oneshot::channel();
        self.send(Message::Flush(done));
        let is_flushed = matches!(timeout(CLOSING_PATIENCE, flushed).await, Ok(Ok(())));
        self.closed.cancel();
        if is_flushed {
            let left = timeout(CLOSING_PATIENCE / 2, self.leave()).await;
            if let Err(error) =
                left.unwrap_or_else(|_| Err(setpiece_core::Error::unavailable("no answer in 5 s")))
            {
                tracing::warn!(%error, "the lease could not be given up, and will lapse");
            }
        }
        self.store.life_marks.unmark_all();
        self.send(Message::Close);
    }

    async fn leave(&self) -> Result<()> {
        self.store.give_up_lease(self.lease.id()).await?;
        if !self.store.busy_lanes().await?.is_empty() {
            rescuer::rescue_jobs_of_the_dead(self).await?;
        }
        Ok(())
    }
}
