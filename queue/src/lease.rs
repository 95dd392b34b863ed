//! This process's lease. Its claims count for as long as it renews the lease in time.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use setpiece_core::{LeaseId, Timestamp};
use setpiece_store::{LEASE, LeaseState, Process, Result, Store};
use uuid::Uuid;

use crate::health::Health;
use crate::role::{Role, Work};

pub const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A longer gap between two renewals means that the others may not have got through either.
const BREAK: Duration = Duration::from_secs(3);

pub struct Lease {
    store: Store,
    pub role: Role,
    work: Work,
    state: Mutex<State>,
}

struct State {
    id: LeaseId,
    /// Calls that were claimed under these may still be running here, and will be reported.
    former_ids: Vec<LeaseId>,
    /// When the last renewal that went through was sent. `None` once the lease is given up.
    renewed: Option<Instant>,
    /// From the first to the last renewal since there was a gap.
    in_touch: Range<Timestamp>,
    peers: usize,
    lane_count: usize,
}

/// What the lease and the last survey say, read together.
pub struct Standing {
    pub id: LeaseId,
    /// Whether the lease is known not to have lapsed.
    pub is_held: bool,
    /// How many other processes are running.
    pub peers: usize,
    pub lane_count: usize,
}

impl Lease {
    pub async fn take(store: Store, role: Role, work: Work) -> Result<Self> {
        let now = store.now();
        let state = State {
            id: LeaseId(Uuid::new_v4()),
            former_ids: Vec::new(),
            renewed: Some(Instant::now()),
            in_touch: now..now,
            // Until the first survey, it is safer to assume that there is one.
            peers: 1,
            lane_count: 0,
        };
        let lease = Self {
            store,
            role,
            work,
            state: Mutex::new(state),
        };
        if role == Role::Command {
            lease.store.life_marks.mark_alive(lease.id().0)?;
        }
        lease.store.take_lease(&lease.describe(lease.id())).await?;
        Ok(lease)
    }

    /// Runs in a task of its own, so that no other work can make the lease lapse.
    pub async fn keep_renewing(&self, health: &Health) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let result = match health.lasting_error() {
                Some(cause) => self.give_up_because(&cause).await,
                None => self.renew().await,
            };
            if let Err(error) = result {
                tracing::debug!(%error, "the lease could not be renewed");
            }
        }
    }

    async fn renew(&self) -> Result<()> {
        let mut asked = Instant::now();
        let mut id = self.id();
        if self.store.renew_lease(id).await? == LeaseState::Ended {
            tracing::warn!("this process was taken for dead; it carries on under a new lease");
            asked = Instant::now();
            id = LeaseId(Uuid::new_v4());
            self.store.take_lease(&self.describe(id)).await?;
        }
        let now = self.store.now();
        let mut state = self.state();
        if state.id != id {
            let former = std::mem::replace(&mut state.id, id);
            state.former_ids.push(former);
        }
        state.renewed = Some(asked);
        let is_unbroken = (state.in_touch.end..state.in_touch.end + BREAK).contains(&now);
        if !is_unbroken {
            state.in_touch.start = now;
        }
        state.in_touch.end = now;
        Ok(())
    }

    /// A process that cannot store results must not keep others from taking over its jobs.
    async fn give_up_because(&self, cause: &str) -> Result<()> {
        if self.state().renewed.take().is_some() {
            tracing::error!(
                "this process cannot write, so it gives up its lease until it can: {cause}"
            );
        }
        self.store.life_marks.unmark(self.id().0);
        self.store.give_up_lease(self.id()).await
    }

    fn describe(&self, lease: LeaseId) -> Process {
        let works_for_others = self.role != Role::Command;
        Process {
            lease,
            role: format!("{:?}", self.role).to_lowercase(),
            host: nix::unistd::gethostname()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            pid: std::process::id().into(),
            works_ups: works_for_others && self.work.ups,
            works_downs: works_for_others && self.work.downs,
            concurrency: self.work.concurrency.try_into().unwrap_or(i32::MAX),
            key_ids: self.store.vault.key_ids(),
            started_at: self.store.now(),
        }
    }

    pub fn id(&self) -> LeaseId {
        self.state().id
    }

    pub fn standing(&self) -> Standing {
        let state = self.state();
        Standing {
            id: state.id,
            is_held: state.renewed.is_some_and(|time| {
                time.elapsed() < LEASE || self.store.life_marks.has_marked(state.id.0)
            }),
            peers: state.peers,
            lane_count: state.lane_count,
        }
    }

    pub fn was_mine(&self, id: LeaseId) -> bool {
        self.state().former_ids.contains(&id)
    }

    /// For how long renewals have gone through without a gap. An outage is not a death, so no one
    /// is judged for a silence that this process has shared.
    pub fn in_touch_for(&self) -> Duration {
        let in_touch = self.state().in_touch.clone();
        if self.store.now().since(in_touch.end) >= BREAK {
            return Duration::ZERO;
        }
        in_touch.end.since(in_touch.start)
    }

    pub fn note_survey(&self, processes: &[Process], lane_count: usize) {
        let mut state = self.state();
        let others = processes.iter().filter(|process| process.lease != state.id);
        state.peers = others.count();
        state.lane_count = lane_count;
    }

    pub fn note_peer(&self) {
        let mut state = self.state();
        state.peers = state.peers.max(1);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
