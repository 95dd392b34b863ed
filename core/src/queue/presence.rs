//! This process's lease, and how long it has been in touch with the database.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::Work;
use crate::Result;
use crate::clock::{self, Millis, SECOND};
use crate::store::entity::process;
use crate::store::{LEASE, Store, Survey};

pub const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A longer gap between two renewals means that the others may not have got through either.
const BREAK: Millis = 3 * SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Server,
    Worker,
    Scheduler,
    /// A command that runs the API and a worker in its own process, for its own jobs.
    Command,
    /// A command that works everyone's teardowns.
    Sweep,
}

pub struct Presence {
    pub role: Role,
    work: Work,
    state: Mutex<State>,
}

struct State {
    lease: Uuid,
    /// Its claims under these are still running here, and will be reported.
    former_leases: Vec<Uuid>,
    renewed: Instant,
    in_touch: std::ops::Range<Millis>,
    has_company: bool,
    lane_count: usize,
}

impl Presence {
    pub async fn announce(store: &Store, role: Role, work: Work) -> Result<Self> {
        let now = store.now();
        let state = State {
            lease: Uuid::new_v4(),
            former_leases: Vec::new(),
            renewed: Instant::now(),
            in_touch: now..now,
            has_company: true,
            lane_count: 0,
        };
        let presence = Self {
            role,
            work,
            state: Mutex::new(state),
        };
        presence.register(store, presence.lease()).await?;
        Ok(presence)
    }

    async fn register(&self, store: &Store, id: Uuid) -> Result<()> {
        let is_shared = self.role != Role::Command;
        let process = process::Model {
            id,
            role: format!("{:?}", self.role).to_lowercase(),
            host: nix::unistd::gethostname()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            pid: std::process::id().into(),
            works_ups: is_shared && self.work.ups,
            works_downs: is_shared && self.work.downs,
            concurrency: self.work.concurrency.try_into().unwrap_or(i32::MAX),
            key_ids: store.vault.key_ids().join(" "),
            started_at: store.now(),
            renewed_at: 0,
        };
        store.register(process).await
    }

    pub async fn renew(&self, store: &Store) -> Result<Survey> {
        let mut asked = Instant::now();
        let mut lease = self.lease();
        let (now, is_held) = store.renew(lease).await?;
        if !is_held {
            tracing::warn!("this process was taken for dead; it carries on under a new lease");
            (asked, lease) = (Instant::now(), Uuid::new_v4());
            self.register(store, lease).await?;
        }
        {
            let mut state = self.state();
            let former = std::mem::replace(&mut state.lease, lease);
            state
                .former_leases
                .extend((former != lease).then_some(former));
            state.renewed = asked;
            let is_unbroken = (0..BREAK).contains(&(now - state.in_touch.end));
            state.in_touch = if is_unbroken {
                state.in_touch.start
            } else {
                now
            }..now;
        }
        let survey = store
            .survey((self.in_touch_for(store) >= LEASE).then_some(now - LEASE))
            .await?;
        let mut state = self.state();
        (state.has_company, state.lane_count) = (survey.processes.len() > 1, survey.lane_count);
        Ok(survey)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lease(&self) -> Uuid {
        self.state().lease
    }

    /// The lease, unless it may have lapsed.
    pub fn held_lease(&self) -> Option<Uuid> {
        let state = self.state();
        (state.renewed.elapsed() < clock::duration(LEASE)).then_some(state.lease)
    }

    pub fn was_mine(&self, lease: Uuid) -> bool {
        self.state().former_leases.contains(&lease)
    }

    /// An outage is not a death: no one is judged for a silence that this process shared.
    pub fn in_touch_for(&self, store: &Store) -> Millis {
        let in_touch = self.state().in_touch.clone();
        if store.now() - in_touch.end < BREAK {
            in_touch.end - in_touch.start
        } else {
            0
        }
    }

    pub fn has_company(&self) -> bool {
        self.state().has_company
    }

    pub fn note_company(&self) {
        self.state().has_company = true;
    }

    pub fn lane_count(&self) -> usize {
        self.state().lane_count
    }
}
