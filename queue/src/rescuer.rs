//! Deals with whoever has gone silent: dead workers, runs with no heartbeat, and ups that no one
//! starts. It runs once a second in every process, so that none of them is special.

use std::time::Duration;

use foldhash::HashMap;
use setpiece_core::lifecycle::{Event, Fault, Instance, Outcome};
use setpiece_core::sdk::FailureCode;
use setpiece_core::settings::QUIET_AFTER;
use setpiece_core::{DeploymentId, LeaseId, Result, Timestamp};
use setpiece_store::queue::Lane;
use setpiece_store::{LEASE, Lapsed, Selection};

use crate::handle::Queue;
use crate::lease::RENEW_EVERY;
use crate::role::Role;

/// Workers that are being restarted are back by then.
const NO_WORKER_TIMEOUT: Duration = Duration::from_mins(1);
/// The chores that read every open instance are done on one pass in this many.
const SCAN_EVERY: u32 = 3;
/// This long after an outage or a step of the clock, every live process has noticed it.
const SETTLED_AFTER: Duration = Duration::from_secs(15);

struct Rescuer {
    queue: Queue,
    passes: u32,
    /// The leases that the last pass found.
    leases: Vec<LeaseId>,
    worker_seen_at: Timestamp,
}

pub async fn run(queue: Queue) {
    // Most embedded commands have ended before they would need a pass.
    if queue.role() == Role::Command {
        tokio::time::sleep(RENEW_EVERY).await;
    }
    let mut rescuer = Rescuer {
        worker_seen_at: queue.store.now(),
        queue,
        passes: 0,
        leases: Vec::new(),
    };
    let mut is_failing = false;
    loop {
        let result = rescuer.pass().await;
        if let Err(error) = &result
            && !is_failing
        {
            tracing::warn!(%error, "recovery will be tried again");
        }
        is_failing = result.is_err();
        rescuer.passes = rescuer.passes.wrapping_add(1);
        tokio::time::sleep(rescuer.pause()).await;
    }
}

impl Rescuer {
    /// Many embedded commands on one machine need not each look every second.
    fn pause(&self) -> Duration {
        if self.queue.role() != Role::Command {
            return RENEW_EVERY;
        }
        RENEW_EVERY * (1 + self.leases.len() as u32 / 8)
    }

    async fn pass(&mut self) -> Result<()> {
        let store = self.queue.store.clone();
        // This is where a dead worker is noticed: its lease has lapsed, and is ended.
        let lapsed = if self.queue.lease.in_touch_for() >= LEASE {
            Lapsed::End
        } else {
            Lapsed::Keep
        };
        let processes = store.survey_leases(lapsed).await?;
        self.queue
            .lease
            .note_survey(&processes, store.lane_count().await?);
        if processes.iter().any(|process| process.works_ups) {
            self.worker_seen_at = store.now();
        }
        let leases: Vec<_> = processes.iter().map(|process| process.lease).collect();
        let one_has_gone = self.leases.iter().any(|lease| !leases.contains(lease));
        self.leases = leases;
        // A load balancer sends a draining server no more heartbeats, so it must not judge them.
        if self.queue.stopped_claiming.is_cancelled() {
            return Ok(());
        }

        let is_time_to_scan = self.passes.is_multiple_of(SCAN_EVERY);
        let busy_lanes = store.busy_lanes().await?;
        if !busy_lanes.is_empty() && (one_has_gone || is_time_to_scan) {
            rescue_jobs_of_the_dead(&self.queue).await?;
        }
        self.fail_unstarted_ups(busy_lanes).await?;
        if is_time_to_scan {
            self.follow_clock_steps().await?;
            self.expire_silent_runs().await?;
        }
        Ok(())
    }

    /// For how long this process has been able both to renew its lease and to write instances.
    fn working_for(&self) -> Duration {
        let in_touch = self.queue.lease.in_touch_for();
        if self.queue.role() == Role::Command {
            // It makes no test writes, so only its lease can tell.
            return in_touch;
        }
        in_touch.min(self.queue.health.working_for().unwrap_or_default())
    }

    async fn fail_unstarted_ups(&self, busy_lanes: Vec<Lane>) -> Result<()> {
        let store = &self.queue.store;
        let now = store.now();
        let mut limit = store.timings.start_timeout;
        let without_worker = now.since(self.worker_seen_at);
        let has_no_worker =
            self.queue.role() == Role::Server && without_worker > NO_WORKER_TIMEOUT.min(limit / 2);
        if has_no_worker {
            limit = limit.min(NO_WORKER_TIMEOUT);
        }
        let mut lanes: HashMap<DeploymentId, Lane> =
            busy_lanes.into_iter().map(|lane| (lane.id, lane)).collect();
        lanes.retain(|_, lane| lane.counters.gauges.queued_ups > 0);
        if lanes.is_empty() || self.working_for() < limit {
            return Ok(());
        }

        let not_started = |instance: &Instance| {
            let lane = lanes.get(&instance.origin.deployment_id)?;
            let (code, cause) = if has_no_worker && instance.owner.is_none() {
                let cause = "no worker is alive. Start `setpiece-worker`, or `setpiece serve` without `--no-worker`";
                (FailureCode::NoWorker, cause.to_owned())
            } else {
                (FailureCode::StartTimeout, why_ups_wait(lane))
            };
            let message = format!("`up` could not start within {} s: {cause}", limit.as_secs());
            Some(Event::NotStarted(Fault::new(
                &store.vault,
                instance.id,
                code,
                &message,
            )))
        };
        self.queue
            .apply_to_each(Selection::waiting_ups(now - limit), not_started)
            .await?;
        Ok(())
    }

    /// A step of the clock looks like a gap in the renewals, as does the start of a process.
    async fn follow_clock_steps(&self) -> Result<()> {
        if self.queue.lease.in_touch_for() > SETTLED_AFTER {
            return Ok(());
        }
        let store = &self.queue.store;
        store.set_clock().await?;
        let ahead = Selection::ahead_of(store.now() + SETTLED_AFTER);
        self.queue
            .apply_to_each(ahead, |_| Some(Event::ClockSteppedBack))
            .await?;
        Ok(())
    }

    async fn expire_silent_runs(&self) -> Result<()> {
        let store = &self.queue.store;
        let timeout = store.timings.heartbeat_timeout;
        if self.queue.role() == Role::Command {
            return Ok(());
        }
        // Heartbeats through a server stop when it does, so only a server judges those, and only
        // once the runs have had time to find it again.
        if self.queue.role() == Role::Server && self.working_for() >= timeout / 2 {
            self.expire_runs_silent_for(timeout, Selection::silent)
                .await?;
        }
        let embedded = |since| Selection::silent(since).embedded();
        if store.life_marks.are_used() {
            self.expire_runs_silent_for(QUIET_AFTER, embedded).await?;
        } else if self.working_for() >= SETTLED_AFTER.min(timeout / 2) {
            self.expire_runs_silent_for(timeout, embedded).await?;
        }
        Ok(())
    }

    async fn expire_runs_silent_for(
        &self,
        span: Duration,
        select: fn(Timestamp) -> Selection,
    ) -> Result<()> {
        let store = &self.queue.store;
        let since = store.now() - span;
        let expire = |instance: &Instance| {
            if store.life_marks.is_marked_alive(instance.id.key()) {
                return None;
            }
            tracing::info!(instance = %instance.id, "the run of instance {} has gone silent", instance.id);
            Some(Event::Expire {
                silent_since: Some(since),
            })
        };
        self.queue.apply_to_each(select(since), expire).await?;
        Ok(())
    }
}

/// Takes back the claims and the own jobs of processes that have no lease any more.
pub async fn rescue_jobs_of_the_dead(queue: &Queue) -> Result<()> {
    let owner_left = |instance: &Instance| instance.owner.map(Event::OwnerLeft);
    queue
        .apply_to_each(Selection::owned_by_the_dead(), owner_left)
        .await?;

    let lost = |instance: &Instance| {
        if queue.lease.was_mine(instance.claimed_by()?) {
            return None;
        }
        tracing::warn!(instance = %instance.id, job = ?instance.job_kind(), "the worker of instance {} is gone", instance.id);
        Some(Event::Report {
            attempt: instance.attempt,
            outcome: Outcome::Lost,
        })
    };
    queue
        .apply_to_each(Selection::claimed_by_the_dead(), lost)
        .await?;
    Ok(())
}

fn why_ups_wait(lane: &Lane) -> String {
    if lane.reachability.unanswered_since.is_some() || lane.counters.gauges.waking > 0 {
        return "the deployment is not answering `discover`. Check that it is running".into();
    }
    if lane.room() <= 0 {
        let limit = lane.max_concurrent;
        return format!(
            "the deployment is at its limit of {limit} calls at once. Raise `--max-concurrent` if it can take more"
        );
    }
    "every worker is busy. Add workers, or raise their `--concurrency`".into()
}
