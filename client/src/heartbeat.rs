//! Telling Setpiece that the caller is alive, so that its instance is kept.

use std::time::Duration;

use setpiece_core::InstanceId;
use setpiece_core::settings::HEARTBEAT_INTERVAL;
use setpiece_queue::use_cases::view::Instance;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::api::Client;

/// On a slow link, a heartbeat needs several round trips just to connect.
const HEARTBEAT_PATIENCE: Duration = Duration::from_secs(15);

/// Sends an instance's heartbeats in the background until it is dropped.
pub struct Heartbeats {
    _task: AbortOnDropHandle<()>,
}

impl Heartbeats {
    pub fn start(client: &Client, id: InstanceId) -> Self {
        let client = client.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = send_until_expired(client.clone(), id) => {}
                () = renew_deadlines(&client, id) => {}
            }
        });
        Self {
            _task: AbortOnDropHandle::new(task),
        }
    }
}

async fn renew_deadlines(client: &Client, id: InstanceId) {
    let Some(deadlines) = &client.deadlines else {
        return std::future::pending().await;
    };
    loop {
        tokio::time::sleep(deadlines.interval()).await;
        client.renew_deadline(id).await;
    }
}

/// No heartbeat waits for the one before it. After a cut in the network, the first one to get
/// through is then not held up by one that was lost.
async fn send_until_expired(client: Client, id: InstanceId) {
    let mut ticks = interval(HEARTBEAT_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // The request for the instance counts as the first heartbeat.
    ticks.reset();

    let mut in_flight = JoinSet::new();
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                in_flight.spawn(send_one(client.clone(), id));
            }
            Some(answer) = in_flight.join_next() => {
                if let Ok(Some(instance)) = answer && instance.expired_at.is_some() {
                    break;
                }
            }
        }
    }
    let warning = format!("instance {id} has expired, and its data is being removed");
    client.reporter().warn(&warning);
}

/// A heartbeat that fails is not sent again, since the next one follows soon.
async fn send_one(client: Client, id: InstanceId) -> Option<Instance> {
    let heartbeat = client
        .post(&[&"instances", &id, &"heartbeat"])
        .retry_for(Duration::ZERO)
        .value();
    timeout(HEARTBEAT_PATIENCE, heartbeat).await.ok()?.ok()
}
