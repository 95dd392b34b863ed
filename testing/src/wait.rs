//! Waiting for something to happen.

use std::time::{Duration, Instant};

/// Far above what anything here takes, so that only a hang fails a test.
pub const PATIENCE: Duration = Duration::from_secs(90);

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Polls until `probe` gives something.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "timed out waiting until {what}"
        );
        // Most waits are short, so the pauses begin short.
        let pause = (started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}

pub async fn until_true(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    until(what, async || if probe().await { Some(()) } else { None }).await;
}
