//! What a lane counts about its instances. It changes in the same commit as they do, so limits,
//! metrics and recovery never have to count rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::clock::{MINUTE, Millis, SECOND};
use crate::lifecycle::{Instance, Job, Line, Outcome, Status};
use crate::sdk::Failure;
use crate::store::entity::lane;

/// A deployment that has not answered for this long may have gone to sleep.
const AWAKE_FOR: Millis = MINUTE;
/// A pool stops refilling at this many open leaks of its own.
pub const POOL_LEAKS: i64 = 3;

/// Upper bounds of the time from a request to its credentials.
pub const LATENCY_BUCKETS: [Millis; 12] = [
    5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 15_000, 60_000,
];

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// With data in use or with a job.
    pub open: i64,
    /// Asked for by a caller and not yet torn down.
    pub live: i64,
    pub leaks: i64,
    pub tearing_down: i64,
    /// By `Line`.
    pub waiting: [i64; 4],
    pub running: i64,
    pub waking: i64,
    /// How many claims and own jobs each process has here.
    pub holders: BTreeMap<Uuid, i64>,
    /// By scenario.
    pub pools: BTreeMap<String, PoolTally>,
    pub totals: Totals,
    pub used_at: Millis,
    pub answered_at: Millis,
    pub unanswered_since: Option<Millis>,
    pub wake_after: Millis,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolTally {
    pub ready: i64,
    pub filling: i64,
    pub leaks: i64,
    /// Refills that have failed in a row.
    pub failures: u32,
    pub retry_at: Millis,
    /// How many refills may be under way. It grows with each success and is 1 after a failure,
    /// so an endpoint that is broken from the start costs one leak at a time.
    pub window: i64,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub ups: i64,
    pub failed_ups: i64,
    pub downs: i64,
    pub failed_downs: i64,
    pub expired: i64,
    pub pool_hits: i64,
    pub latency_ms: i64,
    /// By `LATENCY_BUCKETS`, and then the rest.
    pub latencies: [i64; LATENCY_BUCKETS.len() + 1],
}

impl Totals {
    fn add(&mut self, other: &Self, sign: i64) {
        let pairs = [
            (&mut self.ups, other.ups),
            (&mut self.failed_ups, other.failed_ups),
            (&mut self.downs, other.downs),
            (&mut self.failed_downs, other.failed_downs),
            (&mut self.expired, other.expired),
            (&mut self.pool_hits, other.pool_hits),
            (&mut self.latency_ms, other.latency_ms),
        ];
        for (own, other) in pairs
            .into_iter()
            .chain(self.latencies.iter_mut().zip(other.latencies))
        {
            // Removing a deployment takes its totals away.
            *own = (*own + sign * other).max(0);
        }
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        self.add(earlier, -1);
        self
    }
}

impl PoolTally {
    /// How many more refills may start now.
    pub fn room(&self, size: i32, now: Millis) -> i64 {
        let allowed = if self.leaks >= POOL_LEAKS || now < self.retry_at {
            0
        } else {
            self.window.max(1) - self.filling
        };
        allowed
            .min(i64::from(size) - self.ready - self.filling)
            .max(0)
    }
}

impl Tally {
    pub fn answering_at(now: Millis) -> Self {
        Self {
            answered_at: now,
            ..Self::default()
        }
    }

    pub fn of(lane: &lane::Model) -> Result<Self> {
        Ok(serde_json::from_str(&lane.tally)?)
    }

    pub fn sum<'a>(lanes: impl IntoIterator<Item = &'a lane::Model>) -> Result<Self> {
        let mut sum = Self::default();
        for lane in lanes {
            sum.merge(&Self::of(lane)?);
        }
        Ok(sum)
    }

    /// Adds up the counts. What only makes sense for one lane is left out.
    pub fn merge(&mut self, other: &Self) {
        let pairs = [
            (&mut self.open, other.open),
            (&mut self.live, other.live),
            (&mut self.leaks, other.leaks),
            (&mut self.tearing_down, other.tearing_down),
            (&mut self.running, other.running),
        ];
        pairs
            .into_iter()
            .chain(self.waiting.iter_mut().zip(other.waiting))
            .for_each(|(own, other)| *own += other);
        self.totals.add(&other.totals, 1);
        self.used_at = self.used_at.max(other.used_at);
    }

    pub fn waiting_in(&self, line: Line) -> i64 {
        self.waiting[line as usize]
    }

    /// Jobs that wait for a worker.
    pub fn queued(&self) -> i64 {
        self.waiting[..Line::Ready as usize].iter().sum()
    }

    pub(super) fn is_awake(&self, now: Millis) -> bool {
        self.unanswered_since.is_none() && now - self.answered_at < AWAKE_FOR
    }

    /// Learns from a call whether the deployment is awake.
    pub(super) fn hear(&mut self, outcome: &Outcome, now: Millis) {
        let delay = match outcome {
            Outcome::Awake | Outcome::UpReplied { .. } | Outcome::DownSucceeded => {
                (self.answered_at, self.unanswered_since) = (now, None);
                return;
            }
            Outcome::NotSent {
                delay,
                fault: Some(_),
            } => *delay,
            Outcome::UpFailed { fault, .. } | Outcome::UpOverdue(fault)
                if Failure::may_be_cold_start(fault.code) =>
            {
                0
            }
            _ => return,
        };
        self.unanswered_since.get_or_insert(now);
        self.wake_after = now + delay;
    }

    pub(super) fn record(&mut self, before: Option<&Instance>, after: &Instance, now: Millis) {
        self.count(after, 1);
        if let Some(before) = before {
            self.count(before, -1);
            self.count_step(before, after, now);
        }
        self.used_at = now;
    }

    fn count(&mut self, instance: &Instance, sign: i64) {
        let one_if = |condition: bool| sign * i64::from(condition);
        let is_leak = instance.leaked_at.is_some();
        self.open += one_if(instance.finished_at.is_none());
        self.live += one_if(instance.is_live() && !instance.pooled);
        self.leaks += one_if(is_leak);
        self.tearing_down += one_if(instance.is_tearing_down());
        self.running += one_if(instance.worker.is_some());
        self.waking += one_if(instance.worker.is_some() && instance.job == Some(Job::Wake));
        if let Some(line) = instance.line {
            self.waiting[line as usize] += sign;
        }
        for process in instance.worker.into_iter().chain(instance.owner) {
            let held = self.holders.entry(process).or_default();
            *held += sign;
            if *held == 0 {
                self.holders.remove(&process);
            }
        }
        if instance.pooled {
            let pool = self.pools.entry(instance.scenario.clone()).or_default();
            pool.ready += one_if(instance.line == Some(Line::Ready));
            pool.filling += one_if(instance.status == Status::Requested);
            pool.leaks += one_if(is_leak);
        }
    }

    fn count_step(&mut self, before: &Instance, after: &Instance, now: Millis) {
        let became = |status| before.status != status && after.status == status;
        let is_hit = before.pooled && !after.pooled;
        let totals = &mut self.totals;
        totals.ups += i64::from(became(Status::UpSuccess));
        totals.failed_ups += i64::from(became(Status::UpFailed));
        totals.downs += i64::from(became(Status::DownSuccess));
        totals.failed_downs += i64::from(became(Status::DownFailed));
        totals.expired += i64::from(before.expired_at != after.expired_at);
        totals.pool_hits += i64::from(is_hit);
        if is_hit || (became(Status::UpSuccess) && !after.pooled) {
            let latency = (now - after.requested_at).max(0);
            totals.latency_ms += latency;
            totals.latencies[LATENCY_BUCKETS.partition_point(|bound| *bound < latency)] += 1;
        }
        if let Some(pool) = self.pools.get_mut(&after.scenario).filter(|_| after.pooled) {
            if became(Status::UpSuccess) {
                (pool.failures, pool.window) = (
                    0,
                    (pool.window.max(1) + 1).min(crate::limits::POOL_SIZE.into()),
                );
            } else if became(Status::UpFailed) {
                pool.retry_at = now + (SECOND << pool.failures.min(9));
                (pool.failures, pool.window) = (pool.failures + 1, 1);
            }
        }
    }
}
