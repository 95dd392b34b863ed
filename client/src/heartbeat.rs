//! Telling Setpiece that the caller is alive, so that its instance is kept.

use std::time::Duration;

use setpiece_core::InstanceId;
use setpiece_core::settings::HEARTBEAT_INTERVAL;
use setpiece_queue::use_cases::view::Instance;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::api::Client;

/// Sends an instance's heartbeats in the background until it is dropped.
pub struct Heartbeats {
    _task: AbortOnDropHandle<()>,
}

impl Heartbeats {
    pub fn start(client: &Client, id: InstanceId) -> Self {
        let task = tokio::spawn(send_until_expired(client.clone(), id));
        Self {
            _task: AbortOnDropHandle::new(task),
        }
    }
}

async fn send_until_expired(client: Client, id: InstanceId) {
    let interval = HEARTBEAT_INTERVAL;
    loop {
        sleep(interval).await;
        // A heartbeat that fails is not sent again, since the next one follows soon.
        let heartbeat = client
            .post(&[&"instances", &id, &"heartbeat"])
            .retry_for(Duration::ZERO)
            .value::<Instance>();
        let Ok(Ok(instance)) = timeout(2 * interval, heartbeat).await else {
            continue;
        };
        if instance.expired_at.is_some() {
            let warning = format!("instance {id} has expired, and its data is being removed");
            client.reporter().warn(&warning);
            return;
        }
    }
}
