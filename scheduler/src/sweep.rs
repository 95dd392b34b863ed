//! The sweep: it queues the teardowns that are due, and removes what is past retention.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use setpiece_core::Result;
use setpiece_core::lifecycle::{Event, Instance};
use setpiece_queue::Queue;
use setpiece_store::Selection;
use utoipa::ToSchema;

/// A single sweep is taken to be one of a series that cron starts, at least this often.
const SINGLE_SWEEPS_EVERY: Duration = Duration::from_hours(1);

/// What a sweep has done.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Sweep {
    /// Instances whose teardown was asked for because their time was over.
    pub expired: usize,
    /// Teardowns that were waiting after a failure, and are now due.
    pub retried: usize,
    /// Finished instances that were past retention.
    pub pruned: usize,
}

/// Sweeps again and again, and does the costly chores only now and then.
pub struct Sweeper {
    queue: Queue,
    sampled: LastDone,
    recounted: LastDone,
    tidied: LastDone,
    pruning: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct LastDone(Mutex<Option<Instant>>);

/// Does every chore once, in place of a scheduler that keeps running.
pub async fn sweep(queue: &Queue) -> Result<Sweep> {
    let store = &queue.store;
    let done = Sweeper::new(queue.clone()).sweep().await?;
    store
        .expect_sweep_at(store.now() + SINGLE_SWEEPS_EVERY)
        .await?;
    Ok(done)
}

/// Does every chore once for a person who asks. Teardowns that wait for their next try are tried now too.
pub async fn sweep_with_retries(queue: &Queue) -> Result<Sweep> {
    let now = queue.store.now();
    let make_due = |instance: &Instance| {
        let (_, due_at) = instance.place_in_queue()?;
        if due_at <= now {
            return None;
        }
        Some(Event::DownAsked {
            owner: instance.owner,
            by: None,
        })
    };
    let retried = queue
        .apply_to_each(Selection::waiting_teardowns(), make_due)
        .await?;
    Ok(Sweep {
        retried: retried.len(),
        ..Sweeper::new(queue.clone()).sweep().await?
    })
}

impl Sweeper {
    pub fn new(queue: Queue) -> Self {
        Self {
            queue,
            sampled: LastDone::default(),
            recounted: LastDone::default(),
            tidied: LastDone::default(),
            pruning: Default::default(),
        }
    }

    /// Two sweeps may overlap, so that expiry goes on while an earlier one is still pruning.
    pub async fn sweep(&self) -> Result<Sweep> {
        let store = &self.queue.store;
        let mut done = Sweep {
            expired: self.expire().await?,
            ..Sweep::default()
        };
        // Only the first sample of each minute is kept, and it should come early in that minute.
        if self.sampled.is_due(Duration::from_secs(9)) {
            store.sample().await?;
        }
        if self.recounted.is_due(Duration::from_secs(14)) {
            store.mend_counters().await?;
        }
        if let Ok(_pruning) = self.pruning.try_lock() {
            done.pruned = store.prune_instances().await?;
            if self
                .tidied
                .is_due((store.timings.retention / 4).min(Duration::from_mins(10)))
            {
                store.prune_catalog().await?;
            }
        }
        Ok(done)
    }

    async fn expire(&self) -> Result<usize> {
        let expire = |instance: &Instance| {
            tracing::debug!(instance = %instance.id, "instance {} has expired", instance.id);
            Some(Event::Expire { silent_since: None })
        };
        let overdue = Selection::expired(self.queue.store.now());
        Ok(self.queue.apply_to_each(overdue, expire).await?.len())
    }
}

impl LastDone {
    /// Whether the chore is to be done now, in which case it counts as done.
    fn is_due(&self, every: Duration) -> bool {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_some_and(|time| time.elapsed() < every) {
            return false;
        }
        *last = Some(Instant::now());
        true
    }
}
