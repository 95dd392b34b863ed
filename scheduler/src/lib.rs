//! Expiry and retention, on a schedule. Any number of schedulers may run at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use apalis::prelude::*;
use apalis_cron::{CronScheduler, Tick};
use cron::Schedule;
use futures_util::FutureExt;
use setpiece_core::Result;
use setpiece_core::clock::{MINUTE, Millis};
use setpiece_core::queue::Queue;
use tokio_util::sync::CancellationToken;

pub const DEFAULT_SCHEDULE: &str = "*/5 * * * * *";

/// Takes crontab's five fields, or six with the seconds first.
pub fn parse_schedule(expression: &str) -> Result<Schedule, String> {
    let expression = if expression.split_whitespace().count() == 5 {
        format!("0 {expression}")
    } else {
        expression.to_owned()
    };
    expression
        .parse()
        .map_err(|error| format!("not a cron expression such as `{DEFAULT_SCHEDULE}`: {error}"))
}

pub async fn run(queue: Queue, schedule: Schedule, stop: CancellationToken) {
    let chores = Arc::new(Chores {
        queue,
        sampled_at: 0.into(),
        tidied_at: 0.into(),
        pruning: Default::default(),
    });
    let tick = move |_: Tick| {
        let chores = chores.clone();
        async move {
            if let Err(error) = chores.run().await {
                tracing::warn!(%error, "the sweep will be tried again");
            }
        }
    };
    // Two at once, so that expiry goes on while an earlier tick is still pruning.
    let scheduler = WorkerBuilder::new("sweep")
        .backend(CronScheduler::new(schedule))
        .concurrency(2)
        .catch_panic()
        .build(tick)
        .run()
        .boxed();
    // Each chore is safe to cut off anywhere.
    if let Some(Err(error)) = stop.run_until_cancelled(scheduler).await {
        tracing::error!(%error, "the scheduler has stopped");
    }
}

struct Chores {
    queue: Queue,
    sampled_at: AtomicI64,
    tidied_at: AtomicI64,
    pruning: tokio::sync::Mutex<()>,
}

impl Chores {
    async fn run(&self) -> Result<()> {
        let store = &self.queue.store;
        let is_due = |last: &AtomicI64, every: Millis| {
            last.swap(store.now() / every, Relaxed) != store.now() / every
        };
        self.queue.expire().await?;
        if is_due(&self.sampled_at, MINUTE) {
            store.sample().await?;
        }
        if let Ok(_pruning) = self.pruning.try_lock() {
            store.prune_instances().await?;
            if is_due(
                &self.tidied_at,
                (store.timings.retention / 4).min(10 * MINUTE),
            ) {
                store.prune_catalog().await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_fields_mean_what_they_do_in_a_crontab() {
        assert_eq!(
            parse_schedule("*/2 * * * *"),
            parse_schedule("0 */2 * * * *")
        );
        assert!(parse_schedule("every minute").is_err());
    }
}
