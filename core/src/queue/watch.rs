//! Once a second, in every process: renew the lease, and deal with whoever has gone silent.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::watch;

use super::committer::within;
use super::presence::RENEW_EVERY;
use super::{Queue, Role, Tally};
use crate::Result;
use crate::clock::{MINUTE, SECOND};
use crate::lifecycle::{Event, Fault, Instance, Line, Outcome};
use crate::store::Survey;
use crate::store::instances::Selection;

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
const JUDGING_TIMEOUT: Duration = Duration::from_secs(60);
/// Workers that are being restarted are back by then.
const NO_WORKER_TIMEOUT: i64 = MINUTE;

/// A task of its own, so that nothing else can make the lease lapse.
pub async fn renew(queue: Queue, surveys: watch::Sender<Option<std::sync::Arc<Survey>>>) {
    let mut ticks = tokio::time::interval(RENEW_EVERY);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    // Most embedded commands have ended before they would need a renewal.
    if queue.presence.role == Role::Command {
        ticks.reset();
    }
    loop {
        ticks.tick().await;
        match within(RENEWAL_TIMEOUT, queue.presence.renew(&queue.store)).await {
            Ok(survey) => _ = surveys.send(Some(survey.into())),
            Err(error) => tracing::debug!(%error, "the lease could not be renewed"),
        }
    }
}

pub async fn judge(queue: Queue, mut surveys: watch::Receiver<Option<std::sync::Arc<Survey>>>) {
    let mut worker_seen_at = queue.store.now();
    let mut passes = 0_u32;
    while surveys.changed().await.is_ok() {
        let Some(survey) = surveys.borrow_and_update().clone() else {
            continue;
        };
        if survey.processes.iter().any(|process| process.works_ups) {
            worker_seen_at = queue.store.now();
        }
        passes = passes.wrapping_add(1);
        let pass = async {
            queue.recover(&survey).await?;
            queue.fail_unstarted(&survey, worker_seen_at).await?;
            // This one reads every open instance.
            if passes.is_multiple_of(3) {
                queue.expire_silent().await?;
            }
            Ok(())
        };
        if let Err(error) = within(JUDGING_TIMEOUT, pass).await {
            tracing::warn!(%error, "recovery will be tried again");
        }
    }
}

impl Queue {
    /// Takes back the claims and the own jobs of processes that hold no lease.
    pub(super) async fn recover(&self, survey: &Survey) -> Result<()> {
        let mut gone = BTreeSet::new();
        for lane in &survey.busy_lanes {
            gone.extend(
                Tally::of(lane)?
                    .holders
                    .into_keys()
                    .filter(|holder| survey.processes.iter().all(|process| process.id != *holder)),
            );
        }
        if gone.is_empty() {
            return Ok(());
        }
        let held = Selection::held_by(&gone.iter().copied().collect::<Vec<_>>());
        let owner_left = |instance: &Instance| {
            instance
                .owner
                .filter(|owner| gone.contains(owner))
                .map(Event::OwnerLeft)
        };
        self.tell_all(held.clone(), owner_left).await?;
        let lost = |instance: &Instance| {
            instance
                .worker
                .filter(|worker| gone.contains(worker) && !self.presence.was_mine(*worker))?;
            tracing::warn!(instance = %instance.id, job = ?instance.job, "the worker of instance {} is gone", instance.id);
            Some(Event::Report {
                attempt: instance.attempt,
                outcome: Outcome::Lost,
            })
        };
        self.tell_all(held, lost).await.map(drop)
    }

    async fn fail_unstarted(&self, survey: &Survey, worker_seen_at: i64) -> Result<()> {
        let now = self.store.now();
        let has_no_worker = now - worker_seen_at
            > NO_WORKER_TIMEOUT.min(self.store.timings.start_timeout / 2)
            && self.presence.role == Role::Server;
        let limit = if has_no_worker {
            self.store.timings.start_timeout.min(NO_WORKER_TIMEOUT)
        } else {
            self.store.timings.start_timeout
        };
        let mut waiting = foldhash::HashMap::default();
        for lane in &survey.busy_lanes {
            waiting.extend(
                Some(Tally::of(lane)?)
                    .filter(|tally| tally.waiting_in(Line::Ups) > 0)
                    .map(|tally| (lane.id, (lane.max_concurrent, tally))),
            );
        }
        if waiting.is_empty() || self.presence.in_touch_for(&self.store) < limit {
            return Ok(());
        }
        let not_started = |instance: &Instance| {
            let (max_concurrent, tally) = waiting.get(&instance.deployment_id)?;
            let (code, cause) = match instance.owner {
                None if has_no_worker => (
                    "no_worker",
                    "no worker is alive. Start `setpiece-worker`, or `setpiece serve` without `--no-worker`".into(),
                ),
                _ if tally.unanswered_since.is_some() || tally.waking > 0 => {
                    ("start_timeout", "the deployment is not answering `discover`. Check that it is running".into())
                }
                _ if tally.running >= i64::from(*max_concurrent) => (
                    "start_timeout",
                    format!(
                        "the deployment is at its limit of {max_concurrent} calls at once. Raise `--max-concurrent` if it can take more"
                    ),
                ),
                _ => ("start_timeout", "every worker is busy. Add workers, or raise their `--concurrency`".into()),
            };
            Some(Event::NotStarted(Fault::new(
                &self.store.vault,
                instance.id,
                code,
                &format!("`up` could not start within {} s: {cause}", limit / SECOND),
            )))
        };
        self.tell_all(Selection::waiting_ups(now - limit), not_started)
            .await
            .map(drop)
    }

    /// Heartbeats through a server stop when it does, so only a server judges those.
    async fn expire_silent(&self) -> Result<()> {
        let timeout = self.store.timings.heartbeat_timeout;
        if self.role() == Role::Command || self.presence.in_touch_for(&self.store) < timeout / 2 {
            return Ok(());
        }
        let since = self.store.now() - timeout;
        let silent = Selection::silent(since, self.role() != Role::Server);
        let expire = |instance: &Instance| {
            tracing::info!(instance = %instance.id, "the run of instance {} has gone silent", instance.id);
            Some(Event::Expire {
                silent_since: Some(since),
            })
        };
        self.tell_all(silent, expire).await.map(drop)
    }
}
