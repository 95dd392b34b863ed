//! After the last fault: waiting for Setpiece to clean up by itself.

use std::collections::HashSet;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::request::send_until_answered;
use crate::Api;
use crate::api::id;
use crate::clock::Clock;

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Abandons one instance with a lifetime and one with heartbeats, and waits until both have gone.
/// So whatever the faults have left of expiry is put to work at least once.
pub async fn until_expiry_works(apis: &[Api]) {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut paths = Vec::new();
    for (field, value) in [("ttlSeconds", json!(1)), ("heartbeat", json!(true))] {
        let body = json!({ "scenario": "standard", "deployment": "wide", field: value });
        let path = "/v1/apps/shop/instances?wait=0";
        let instance = send_until_answered(apis, &mut rng, "POST", path, field, body).await;
        paths.push(format!("/v1/instances/{}", id(&instance)));
    }
    for path in paths {
        loop {
            let instance = apis[0].try_get(&path).await.unwrap_or_default();
            if !instance["finishedAt"].is_null() {
                break;
            }
            sleep(POLL_EVERY).await;
        }
    }
}

/// Empties the pool, and waits until all work has ended.
pub async fn until_idle(api: &Api, clock: &Clock, left_to_expire: &HashSet<String>) {
    loop {
        remove_those_not_due(api, clock, left_to_expire).await;
        if is_idle(api).await {
            return;
        }
        sleep(POLL_EVERY).await;
    }
}

/// A lifetime ends by the database's clock, so a step back puts it off. Such an instance is not
/// overdue, and is the only kind whose teardown the suite asks for at the end.
async fn remove_those_not_due(api: &Api, clock: &Clock, left_to_expire: &HashSet<String>) {
    let listed = api.try_get("/v1/instances?status=UP_SUCCESS&limit=1000");
    let Some(Value::Array(instances)) = listed.await else {
        return;
    };
    for instance in &instances {
        if left_to_expire.contains(id(instance)) && clock.seconds_until(&instance["expiresAt"]) > 2
        {
            let path = format!("/v1/instances/{}?wait=0", id(instance));
            _ = api.try_send("DELETE", &path, &[], String::new()).await;
        }
    }
}

async fn is_idle(api: &Api) -> bool {
    let no_pool = json!({ "size": 0, "deployment": "middle" }).to_string();
    let emptied = api
        .try_send("PUT", "/v1/apps/shop/pools/standard", &[], no_pool)
        .await;
    if !emptied.is_ok_and(|reply| reply.status == 200) {
        return false;
    }
    for status in ["REQUESTED", "UP_SUCCESS"] {
        let instances = api.try_get(&format!("/v1/instances?status={status}")).await;
        if instances != Some(json!([])) {
            return false;
        }
    }
    match api.try_get("/v1/status").await {
        Some(status) => status["teardowns"] == 0 && status["runningCalls"] == 0,
        None => false,
    }
}
