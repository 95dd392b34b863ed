//! Saying so when a wait is for a worker, and none is alive.

use std::pin::pin;
use std::time::Duration;

use setpiece_queue::use_cases::operations::Status;
use tokio::time::sleep;

use crate::api::Client;

/// Most waits are shorter than this, and so cost no extra call.
const CHECK_EVERY: Duration = Duration::from_secs(3);

/// The work that is waited for. A worker may do only one kind.
#[derive(Clone, Copy)]
pub enum Job {
    Up,
    Down,
}

/// Runs `wait`, and warns once if it is slow while no worker does this kind of job.
pub async fn warning_of_no_worker<T>(
    client: &Client,
    job: Job,
    wait: impl Future<Output = T>,
) -> T {
    // An embedded service has a worker of its own.
    if client.is_embedded() {
        return wait.await;
    }
    let mut wait = pin!(wait);
    tokio::select! {
        result = &mut wait => return result,
        () = until_no_worker(client, job) => {}
    }
    let call = match job {
        Job::Up => "up",
        Job::Down => "down",
    };
    client.reporter().warn(&format!(
        "no worker is alive to send `{call}`, so it waits in the queue. Start `setpiece-worker`, or `setpiece serve` without `--no-worker`"
    ));
    wait.await
}

async fn until_no_worker(client: &Client, job: Job) {
    loop {
        sleep(CHECK_EVERY).await;
        let call = client.get(&[&"status"]).retry_for(Duration::ZERO);
        // If the server is away, the wait's own calls say so.
        let Ok(status) = call.value::<Status>().await else {
            continue;
        };
        let workers = match job {
            Job::Up => status.up_workers,
            Job::Down => status.down_workers,
        };
        if workers == 0 {
            return;
        }
    }
}
