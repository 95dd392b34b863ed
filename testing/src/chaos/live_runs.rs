//! CI's long jobs: callers who keep an instance for a while, and send heartbeats all along.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::plan::{HEARTBEAT_TIMEOUT, Plan, Progress};
use super::request::{CALL_TIMEOUT, send_until_answered};
use crate::api::id;
use crate::{Api, Endpoint};

const RUNS_AT_ONCE: u64 = 12;
/// As often as `setpiece run` sends them.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct LiveRuns {
    /// How many got their data, and had it for longer than the heartbeats' time-out.
    pub outlasted_the_timeout: usize,
    /// The ids of those whose instance expired, or whose rows went, before they had ended.
    pub lost_their_data: Vec<String>,
}

#[derive(PartialEq)]
enum Ending {
    OutlastedTheTimeout,
    LostItsData,
    /// Its `up` failed, or the suite ended soon after it.
    ProvesNothing,
}

/// Starts one run after another, until `progress` says that they are to end.
pub async fn run(apis: &[Api], endpoint: &Endpoint, plan: Plan, progress: &Progress) -> LiveRuns {
    let runs = RefCell::new(LiveRuns::default());
    let machine = async |number: u64| {
        let mut rng = ChaCha8Rng::seed_from_u64(!(plan.seed << 16 | number));
        while !progress.live_runs_end.is_cancelled() {
            one_run(apis, endpoint, progress, &mut rng, &runs).await;
        }
    };
    join_all((0..RUNS_AT_ONCE).map(machine)).await;
    runs.into_inner()
}

async fn one_run(
    apis: &[Api],
    endpoint: &Endpoint,
    progress: &Progress,
    rng: &mut ChaCha8Rng,
    runs: &RefCell<LiveRuns>,
) {
    let key = format!("{:032x}", rng.random::<u128>());
    let body = json!({ "scenario": "standard", "deployment": "wide", "heartbeat": true });
    let path = "/v1/apps/shop/instances?wait=0";
    let first = send_until_answered(apis, rng, "POST", path, &key, body).await;
    let path = format!("/v1/instances/{}", id(&first));

    // Each server gets heartbeats of its own, so that waiting for a frozen one delays no other's.
    let heartbeats = join_all(apis.iter().map(|api| send_heartbeats(api, &path)));
    let ending = tokio::select! {
        ending = hold(apis, endpoint, progress, rng, &path, &key) => ending,
        _ = heartbeats => unreachable!("heartbeats go on for ever"),
    };
    // A run that learns its id only after a long outage has had no chance to send a heartbeat.
    let had_a_chance = first["expiredAt"].is_null();
    if ending == Ending::LostItsData && had_a_chance {
        let id = id(&first).to_owned();
        runs.borrow_mut().lost_their_data.push(id);
    } else if ending == Ending::OutlastedTheTimeout {
        runs.borrow_mut().outlasted_the_timeout += 1;
    }
    send_until_answered(apis, rng, "DELETE", &path, &key, Value::Null).await;
}

async fn send_heartbeats(api: &Api, instance_path: &str) {
    let path = format!("{instance_path}/heartbeat");
    loop {
        let heartbeat = api.try_send("POST", &path, &[], String::new());
        _ = timeout(CALL_TIMEOUT, heartbeat).await;
        sleep(HEARTBEAT_EVERY).await;
    }
}

/// Waits for `up`, keeps the data for a while, and then looks whether it is still there.
async fn hold(
    apis: &[Api],
    endpoint: &Endpoint,
    progress: &Progress,
    rng: &mut ChaCha8Rng,
    path: &str,
    key: &str,
) -> Ending {
    let waiting = format!("{path}?wait=2");
    let mut instance = send_until_answered(apis, rng, "GET", &waiting, key, Value::Null).await;
    while instance["status"] == "REQUESTED" && !progress.live_runs_end.is_cancelled() {
        instance = send_until_answered(apis, rng, "GET", &waiting, key, Value::Null).await;
    }
    let got_data = instance["status"] == "UP_SUCCESS";
    let since = Instant::now();
    if got_data {
        let length = HEARTBEAT_TIMEOUT.mul_f64(rng.random_range(1.5..4.0));
        _ = timeout(length, progress.live_runs_end.cancelled()).await;
        instance = send_until_answered(apis, rng, "GET", path, key, Value::Null).await;
    }

    let has_expired = !instance["expiredAt"].is_null();
    if has_expired || (got_data && !endpoint.has_rows_of(id(&instance))) {
        Ending::LostItsData
    } else if got_data && since.elapsed() > HEARTBEAT_TIMEOUT {
        Ending::OutlastedTheTimeout
    } else {
        Ending::ProvesNothing
    }
}
