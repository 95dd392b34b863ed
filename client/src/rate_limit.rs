//! Waiting out an endpoint's 429. A call that got one has made nothing, so it is safe to ask again.

use std::time::Duration;

use tokio::time::sleep;

use crate::api::Client;

/// These can be short, since the queue itself holds an `up` back for the endpoint's `Retry-After`.
const PAUSE_SECONDS: [u64; 4] = [1, 2, 4, 8];

/// Counts the tries of one request.
#[derive(Default)]
pub struct RateLimitRetries {
    used: usize,
}

impl RateLimitRetries {
    /// Waits until the next try is due. Returns false at once if there is to be none.
    pub async fn wait_for_next(&mut self, client: &Client) -> bool {
        let Some(&seconds) = PAUSE_SECONDS.get(self.used) else {
            return false;
        };
        self.used += 1;
        client.reporter().warn(&format!(
            "the endpoint limits the rate of calls (429). Asking again in {seconds} s"
        ));
        sleep(Duration::from_secs(seconds)).await;
        true
    }
}
