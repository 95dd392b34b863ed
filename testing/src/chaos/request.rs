//! Sending a request to a cluster that is partly down.

use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::Api;
use crate::api::body_text;

/// A frozen server never answers, so callers move on to the other.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(4);

/// Tries any server until one gives an answer. A request that has been lost shows as a 404.
pub async fn send_until_answered(
    apis: &[Api],
    rng: &mut ChaCha8Rng,
    method: &str,
    path: &str,
    key: &str,
    body: Value,
) -> Value {
    let started = Instant::now();
    loop {
        let headers = [("idempotency-key", key)];
        let api = apis.choose(rng).unwrap();
        let sending = api.try_send(method, path, &headers, body_text(&body));
        match timeout(CALL_TIMEOUT, sending).await {
            Ok(Ok(reply)) if reply.status == 404 && method != "POST" => {
                return json!({ "id": "lost" });
            }
            Ok(Ok(reply)) if reply.status != 503 => return reply.ok(),
            _ => sleep(Duration::from_millis(100)).await,
        }
        assert!(
            started.elapsed() < 2 * crate::PATIENCE,
            "no server has answered {method} {path} for minutes"
        );
    }
}
