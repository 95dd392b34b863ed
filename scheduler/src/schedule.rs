//! Sweeping on a schedule.

use std::sync::Arc;
use std::time::Duration;

use apalis::prelude::*;
use apalis_cron::{CronScheduler, Tick};
use cron::Schedule;
use futures_util::FutureExt;
use setpiece_queue::Queue;
use tokio_util::sync::CancellationToken;

use crate::sweep::Sweeper;

pub const DEFAULT_SCHEDULE: &str = "*/5 * * * * *";

/// Takes crontab's five fields, or six with the seconds first.
pub fn parse_schedule(expression: &str) -> Result<Schedule, String> {
    let mut expression = expression.to_owned();
    if expression.split_whitespace().count() == 5 {
        expression.insert_str(0, "0 ");
    }
    expression
        .parse()
        .map_err(|error| format!("not a cron expression such as `{DEFAULT_SCHEDULE}`: {error}"))
}

/// Sweeps in the background until `stop` is cancelled. Each chore is safe to cut off anywhere.
pub fn start(queue: &Queue, schedule: Schedule, stop: &CancellationToken) {
    let sweeper = Arc::new(Sweeper::new(queue.clone()));
    queue.spawn_until("scheduler", stop, async move {
        // apalis ends a worker that has missed a tick, as one does while the database is slow.
        while let Err(error) = run(sweeper.clone(), schedule.clone()).await {
            tracing::warn!(%error, "the scheduler has fallen behind, and starts afresh");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
}

async fn run(sweeper: Arc<Sweeper>, schedule: Schedule) -> Result<(), WorkerError> {
    let on_tick = move |_: Tick| {
        let sweeper = sweeper.clone();
        async move {
            if let Err(error) = sweeper.sweep().await {
                tracing::warn!(%error, "the sweep will be tried again");
            }
        }
    };
    let worker = WorkerBuilder::new("sweep")
        .backend(CronScheduler::new(schedule))
        .concurrency(2)
        .catch_panic();
    worker.build(on_tick).run().boxed().await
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
