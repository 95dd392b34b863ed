//! Giving an instance back, so that its data is removed.

use std::time::{Duration, Instant};

use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Status;
use setpiece_queue::use_cases::view::Instance;
use tokio::time::timeout;

use crate::api::{Answer, Client, RESTART_PATIENCE};
use crate::error::Result;
use crate::instance::{FIRST_WAIT, POLL_WAIT, WAIT_AFTER_INTERRUPT, poll};
use crate::interrupt::{Interrupt, unless_interrupted};
use crate::no_worker::{Job, warning_of_no_worker};

/// How long a caller waits for data to be removed. A teardown that takes longer stays queued.
pub const TEARDOWN_WAIT: Duration = Duration::from_secs(30);

/// Has an instance's data removed at the end of its use, and returns whether it is gone. A failure
/// is reported as a warning, so that it does not hide the result of the work that used the data.
///
/// With a server, an interrupt ends the wait, since the server goes on by itself.
pub async fn release(client: &Client, id: InstanceId, interrupt: &mut impl Interrupt) -> bool {
    let waiting = client.reporter().start_waiting("Tearing down");
    let teardown = tear_down_unless_interrupted(client, id, interrupt);
    let outcome = warning_of_no_worker(client, Job::Down, teardown).await;
    drop(waiting);

    let not_asked_for = |cause: &str| {
        format!(
            "the teardown of instance {id} could not be asked for, so it is left to expire: {cause}"
        )
    };
    let warning = match outcome {
        Some(Ok(instance)) => teardown_failure(&instance.value),
        Some(Err(error)) => Some(not_asked_for(&error.to_string())),
        None => Some(not_asked_for("the server is not answering")),
    };
    if let Some(warning) = &warning {
        client.reporter().warn(warning);
    }
    warning.is_none()
}

/// Returns `None` if an interrupt came, and the server did not answer soon after it.
async fn tear_down_unless_interrupted(
    client: &Client,
    id: InstanceId,
    interrupt: &mut impl Interrupt,
) -> Option<Result<Answer<Instance>>> {
    if client.is_embedded() {
        return Some(tear_down_with_no_server(client, id).await);
    }
    if let Some(result) = unless_interrupted(interrupt, tear_down(client, id)).await {
        return Some(result);
    }
    // The interrupt may have come before the first request was sent.
    let request = request_teardown(client, id, Duration::ZERO);
    timeout(WAIT_AFTER_INTERRUPT, request).await.ok()
}

/// No one else would finish this teardown. So one that has not failed, and is only held up by a slow
/// endpoint or by other commands in the same home, is waited for longer.
async fn tear_down_with_no_server(client: &Client, id: InstanceId) -> Result<Answer<Instance>> {
    let deadline = Instant::now() + RESTART_PATIENCE;
    let mut instance = tear_down(client, id).await?;
    while instance.value.tearing_down
        && instance.value.last_error.is_none()
        && Instant::now() < deadline
    {
        instance = poll(client, id, FIRST_WAIT).await?;
    }
    Ok(instance)
}

/// Queues the removal of an instance's data, and returns the instance as it stands after at most
/// `wait`.
pub async fn request_teardown(
    client: &Client,
    id: InstanceId,
    wait: Duration,
) -> Result<Answer<Instance>> {
    client
        .delete(&[&"instances", &id])
        .wait_with_timeout(wait)
        .retry_for(RESTART_PATIENCE)
        .send()
        .await
}

/// Has an instance's data removed, and returns the instance when that has ended or after
/// [`TEARDOWN_WAIT`]. [`teardown_failure`] says whether it worked.
pub async fn tear_down(client: &Client, id: InstanceId) -> Result<Answer<Instance>> {
    let mut deadline = Instant::now() + TEARDOWN_WAIT;
    let mut instance = request_teardown(client, id, FIRST_WAIT).await?;
    while instance.value.tearing_down && Instant::now() < deadline {
        // With no server, no one else would remove what an `up` in flight is making. So the time
        // only begins to count when that `up` has ended.
        if client.is_embedded() && instance.value.status == Status::Requested {
            deadline = Instant::now() + POLL_WAIT + TEARDOWN_WAIT;
        }
        let time_left = deadline.saturating_duration_since(Instant::now());
        instance = poll(client, id, POLL_WAIT.min(time_left)).await?;
    }
    Ok(instance)
}

/// For an instance whose teardown was asked for: a message that says why its data is still there
/// and what to do about it, or `None` if the data is gone.
pub fn teardown_failure(instance: &Instance) -> Option<String> {
    if instance.status == Status::DownSuccess {
        return None;
    }
    let id = instance.id;
    let cause = match &instance.last_error {
        Some(error) => format!(": {}", error.message),
        None => String::new(),
    };
    let message = if instance.tearing_down {
        format!("the teardown of instance {id} has not succeeded yet, and stays queued{cause}")
    } else if instance.possible_leak {
        format!(
            "instance {id} has no teardown token, since its `up` failed. Remove any rows by hand (see `setpiece leaks`), then run `setpiece leaks dismiss {id}`"
        )
    } else {
        format!("instance {id} could not be torn down, and `setpiece leaks` lists it{cause}")
    };
    Some(message)
}
