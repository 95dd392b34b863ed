//! Whether this process's commits succeed. Being ready, and judging others, both depend on it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use setpiece_store::{Error, Trouble};

/// An idle committer makes a test write this often.
pub const TEST_EVERY: Duration = Duration::from_secs(1);
/// With no commit for this long, writes are stuck, even if none has failed yet.
const STUCK_AFTER: Duration = Duration::from_secs(4);
/// An error that only an operator can mend counts as lasting once it has gone on for this long.
const LASTING_AFTER: Duration = Duration::from_secs(5);

pub struct Health(Mutex<State>);

struct State {
    /// From the first to the last commit since anything went wrong.
    working_since: Instant,
    last_commit: Instant,
    failure: Option<Failure>,
}

struct Failure {
    cause: String,
    /// Set while the errors are of a kind that does not pass by itself.
    lasting_since: Option<Instant>,
}

impl Health {
    /// A process that has just stored its lease starts as healthy.
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State {
            working_since: now,
            last_commit: now,
            failure: None,
        }))
    }

    pub fn note_commit(&self) {
        let mut state = self.state();
        let now = Instant::now();
        if state.failure.is_some() {
            tracing::info!("the database is answering again");
        }
        if state.failure.take().is_some() || now.duration_since(state.last_commit) > STUCK_AFTER {
            state.working_since = now;
        }
        state.last_commit = now;
    }

    pub fn note_failure(&self, error: &Error) {
        let mut state = self.state();
        let earlier = state.failure.take();
        if earlier.is_none() {
            tracing::warn!(%error, "the database is not answering; results are kept in memory until it does");
        }
        let mut lasting_since = None;
        if error.trouble() != Trouble::Outage {
            lasting_since = earlier
                .and_then(|failure| failure.lasting_since)
                .or(Some(Instant::now()));
        }
        state.failure = Some(Failure {
            cause: error.to_string(),
            lasting_since,
        });
    }

    /// For how long commits have succeeded without a break, or `None` if they do not now.
    pub fn working_for(&self) -> Option<Duration> {
        let state = self.state();
        if state.failure.is_some() || state.last_commit.elapsed() > STUCK_AFTER {
            return None;
        }
        Some(state.last_commit.duration_since(state.working_since))
    }

    /// The cause, if commits keep failing in a way that will not pass by itself.
    pub fn lasting_error(&self) -> Option<String> {
        let state = self.state();
        let failure = state.failure.as_ref()?;
        if failure.lasting_since?.elapsed() < LASTING_AFTER {
            return None;
        }
        Some(failure.cause.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
