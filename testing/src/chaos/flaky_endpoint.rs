//! How the endpoint misbehaves.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::plan::BEHIND_NGINX;
use crate::{Act, Endpoint, nginx};

/// How many of the next calls through nginx are to outlast its time-out.
#[derive(Clone, Default)]
pub struct Stalls(Arc<AtomicUsize>);

impl Stalls {
    pub fn add(&self, calls: usize) {
        self.0.fetch_add(calls, Relaxed);
    }

    fn take_one(&self) -> bool {
        let one_less = |left: usize| left.checked_sub(1);
        self.0.fetch_update(Relaxed, Relaxed, one_less).is_ok()
    }
}

pub fn misbehave(endpoint: &Endpoint, seed: u64, stalls: Stalls) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    endpoint.rule(move |call| {
        if call.path.ends_with(BEHIND_NGINX) && stalls.take_one() {
            return Act::Delay(2 * nginx::TIMEOUT);
        }
        draw_act(&mut rng)
    });
}

/// About one call in a hundred goes wrong.
fn draw_act(rng: &mut ChaCha8Rng) -> Act {
    match rng.random_range(0..5_000) {
        0..1 => Act::Hold,
        1..5 => Act::Delay(Duration::from_millis(rng.random_range(2_000..4_000))),
        5..15 => Act::Reset,
        15..23 => Act::error(500, "INTERNAL_ERROR", "a factory threw"),
        23..29 => Act::Refuse(503, "<html>Service Unavailable</html>".into()),
        29..35 => Act::Reply(502, "<html>Bad Gateway</html>".into()),
        35..43 => Act::Reply(200, "\u{0}garbage".into()),
        43..50 => Act::Reply(200, r#"{"refsToken":"$TOKEN","refs":{"cut off"#.into()),
        50..150 => Act::Delay(Duration::from_millis(rng.random_range(50..400))),
        _ => Act::Delay(Duration::from_millis(rng.random_range(0..6))),
    }
}
