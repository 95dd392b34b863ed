//! Sweeping on a schedule.

use std::sync::Arc;
use std::time::Duration;

use apalis::prelude::*;
use apalis_cron::{CronScheduler, Tick};
use chrono::{DateTime, Utc};
use cron::Schedule;
use futures_util::FutureExt;
use setpiece_core::{Result, Timestamp};
use setpiece_queue::Queue;
use setpiece_store::Store;
use tokio_util::sync::CancellationToken;

use crate::sweep::Sweeper;

/// Sweeps in the background until `stop` is cancelled. Each chore is safe to cut off anywhere.
pub async fn start(queue: &Queue, schedule: Schedule, stop: &CancellationToken) -> Result<()> {
    let scheduler = Arc::new(Scheduler {
        store: queue.store.clone(),
        sweeper: Sweeper::new(queue.clone()),
        schedule,
    });
    scheduler.announce_next_sweep().await?;
    queue.spawn_until("scheduler", stop, async move {
        // apalis ends a worker that has missed a tick, as one does while the database is slow.
        while let Err(error) = scheduler.clone().run().await {
            tracing::warn!(%error, "the scheduler has fallen behind, and starts afresh");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
    Ok(())
}

struct Scheduler {
    store: Store,
    sweeper: Sweeper,
    schedule: Schedule,
}

impl Scheduler {
    async fn run(self: Arc<Self>) -> Result<(), WorkerError> {
        let worker = WorkerBuilder::new("sweep")
            .backend(CronScheduler::new(self.schedule.clone()))
            .concurrency(2)
            .catch_panic();
        let on_tick = move |_: Tick| {
            let scheduler = self.clone();
            async move {
                if let Err(error) = scheduler.sweep().await {
                    tracing::warn!(%error, "the sweep will be tried again");
                }
            }
        };
        worker.build(on_tick).run().boxed().await
    }

    /// A scheduler whose sweeps fail announces none, so it is missed like one that has died.
    async fn sweep(&self) -> Result<()> {
        self.sweeper.sweep().await?;
        self.announce_next_sweep().await
    }

    async fn announce_next_sweep(&self) -> Result<()> {
        let now = DateTime::<Utc>::from(self.store.now());
        if let Some(next) = self.schedule.after(&now).next() {
            self.store
                .expect_sweep_at(Timestamp::from_millis(next.timestamp_millis()))
                .await?;
        }
        Ok(())
    }
}
