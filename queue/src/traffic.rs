//! Decides when the committer may start another statement.

use std::time::{Duration, Instant};

use setpiece_store::Store;

/// A connection that is cut without a word shows itself only by its silence.
const STATEMENT_LIMIT: Duration = Duration::from_secs(6);
const RETRY_STEP: Duration = Duration::from_millis(25);
/// A database with a shorter round trip is on the same machine, or next to it.
const NEARBY: Duration = Duration::from_millis(1);
/// A statement to a nearby database that takes longer than this is not waited for.
const NEARBY_SPACING: Duration = Duration::from_millis(10);
/// The longest that a batch is held back for commands that are expected.
const GATHER_FOR: Duration = Duration::from_millis(1);

/// How many commands a batch may have. With larger batches, this process and the database take turns
/// instead of working side by side. A distant database needs more batches on their way at once.
pub fn batch_size(round_trip: Duration) -> usize {
    if round_trip < NEARBY { 128 } else { 64 }
}

/// How many statements of one kind are in flight, and how the last ones have fared.
pub struct Traffic {
    in_flight: usize,
    most: usize,
    failures: u32,
    retry_at: Instant,
    last_start: Instant,
    round_trip: Duration,
}

impl Traffic {
    pub fn new(most: usize, round_trip: Duration) -> Self {
        Self {
            in_flight: 0,
            most,
            failures: 0,
            retry_at: Instant::now(),
            last_start: Instant::now(),
            round_trip,
        }
    }

    pub fn may_start(&self) -> bool {
        if self.is_failing() {
            // One at a time is enough to find out when they work again.
            return self.in_flight == 0 && self.retry_at <= Instant::now();
        }
        self.in_flight < self.most
    }

    /// Whether a statement that is not full should wait for one in flight. `peers` is how many other
    /// processes use the database.
    ///
    /// Parallel statements keep the database busy during a round trip. If there is none to speak of,
    /// or if other processes fill it, then fewer and larger statements cost less.
    pub fn should_wait(&self, peers: usize, now: Instant) -> bool {
        let spacing = if self.round_trip < NEARBY {
            NEARBY_SPACING
        } else if peers > 1 {
            2 * self.round_trip
        } else {
            Duration::ZERO
        };
        self.in_flight > 0 && now.duration_since(self.last_start) < spacing
    }

    pub fn since_last_start(&self) -> Duration {
        self.last_start.elapsed()
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn note_start(&mut self) {
        self.in_flight += 1;
        self.last_start = Instant::now();
    }

    pub fn note_end(&mut self) {
        self.in_flight -= 1;
    }

    /// The statement that has just ended has worked.
    pub fn note_success(&mut self) {
        self.failures = 0;
    }

    /// The statement that has just ended has failed.
    pub fn note_failure(&mut self) {
        self.retry_at = Instant::now() + RETRY_STEP * self.failures.min(20);
        self.failures += 1;
    }

    /// It grows after each failure, so that a database which is merely far away is reached in the end.
    pub fn time_limit(&self, bytes_in_flight: usize) -> Duration {
        STATEMENT_LIMIT * (1 + self.failures.min(4)) + Store::time_to_send(bytes_in_flight)
    }
}

/// A short wait for the commands that follow from a batch, such as the results of its calls.
///
/// They come back a moment apart. Without the wait, the first would take the free connection alone,
/// and the rest would lose up to a round trip. A caller who is alone never waits.
#[derive(Clone, Copy)]
pub struct Gathering {
    commands: usize,
    pub until: Instant,
}

impl Gathering {
    /// The wait after a batch of `stored` commands, while `waiting` others are ready to be planned.
    pub fn after(stored: usize, waiting: usize, now: Instant) -> Option<Self> {
        // Not every command leads to another at once.
        let expected = stored * 4 / 5;
        if expected < 2 {
            return None;
        }
        Some(Self {
            commands: waiting + expected,
            until: now + GATHER_FOR,
        })
    }

    pub fn is_over(self, waiting: usize, now: Instant) -> bool {
        waiting >= self.commands || now >= self.until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(round_trip_micros: u64, peers: usize, after_millis: u64) -> bool {
        let mut traffic = Traffic::new(4, Duration::from_micros(round_trip_micros));
        assert!(!traffic.should_wait(peers, Instant::now()));
        traffic.note_start();
        traffic.should_wait(
            peers,
            traffic.last_start + Duration::from_millis(after_millis),
        )
    }

    #[test]
    fn a_second_statement_starts_at_once_only_to_a_distant_database_with_few_users() {
        assert!(!waits(4_000, 1, 0));
        assert!(waits(4_000, 3, 1) && !waits(4_000, 3, 20));
        assert!(waits(300, 0, 1) && !waits(300, 0, 20));
    }

    #[test]
    fn only_a_crowd_is_waited_for_and_only_for_a_moment() {
        let now = Instant::now();
        assert!(Gathering::after(1, 0, now).is_none());
        let gathering = Gathering::after(10, 1, now).unwrap();
        assert!(!gathering.is_over(8, now));
        assert!(gathering.is_over(9, now));
        assert!(gathering.is_over(0, now + GATHER_FOR));
    }
}
