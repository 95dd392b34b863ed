//! `watch`: the hidden command of the process that cleans up after a killed one.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use setpiece_client::{Client, Leftovers, request_teardown, tear_down};
use setpiece_core::InstanceId;
use setpiece_queue::Role;
use tokio::time::timeout;

use crate::context::Context;
use crate::exit::{self, Code};
use crate::globals::Globals;

/// A server that cannot be told by then notices by itself that the heartbeats have stopped.
const SERVER_PATIENCE: Duration = Duration::from_secs(10);

pub async fn watch(globals: &Globals) -> Result<Code> {
    // Nothing else runs yet, so it does no harm that this blocks.
    let leftovers = Leftovers::wait_for(std::io::stdin().lock());
    for file in &leftovers.files {
        // The caller may have removed it just before it died.
        _ = std::fs::remove_file(file);
    }
    if leftovers.instances.is_empty() {
        return Ok(exit::DONE);
    }

    let tear_down_all = async |context: &Context| {
        let ids = leftovers.instances.iter();
        join_all(ids.map(|id| give_back(&context.client, *id))).await;
        Ok(exit::DONE)
    };
    // Only a sweep takes over a `down` that the caller had in flight.
    globals.connect(Role::Sweep, tear_down_all).await
}

/// No one is left to tell of a failure. It is stored with the instance.
async fn give_back(client: &Client, id: InstanceId) {
    if client.is_embedded() {
        _ = tear_down(client, id).await;
    } else {
        _ = timeout(
            SERVER_PATIENCE,
            request_teardown(client, id, Duration::ZERO),
        )
        .await;
    }
}
