//! Setpiece from the outside: real binaries, both databases, and the real SDKs.

mod access;
mod app_database;
mod catalog;
mod clock;
mod commands;
mod connections;
mod contracts;
mod description;
mod endpoints;
mod failover;
mod faults;
mod killed;
mod lasting_errors;
mod lifecycle;
mod limits;
mod live_runs;
mod memory;
mod neighbours;
mod pools;
mod postgres_tls;
mod previews;
mod programs;
mod real_sdks;
mod recipes;
mod secrets;
mod signals;
mod slow_database;
mod stories;
mod stuck_work;
mod team;
mod teardowns;
mod upgrade;
mod waiting;
mod wrapper;

use serde_json::Value;
use setpiece_testing::site::Server;
use setpiece_testing::{Endpoint, Engine, Site};

/// A server with the app `shop`.
async fn serving(engine: Engine, settings: &[(&str, &str)]) -> (Site, Endpoint, Server) {
    let (mut site, endpoint) = Site::with_app(engine).await;
    for (name, value) in settings {
        site.set(name, value);
    }
    let server = site.serve("").await;
    (site, endpoint, server)
}

/// An instance's status, error code and `possibleLeak`.
fn state(instance: &Value) -> (&str, Option<&str>, bool) {
    (
        instance["status"].as_str().unwrap(),
        instance["lastError"]["code"].as_str(),
        instance["possibleLeak"] == true,
    )
}

const UP: (&str, Option<&str>, bool) = ("UP_SUCCESS", None, false);
const DOWN: (&str, Option<&str>, bool) = ("DOWN_SUCCESS", None, false);
