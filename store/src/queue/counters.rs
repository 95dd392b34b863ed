//! What a lane counts about its instances. The counters change in the same commit as the
//! instances do, so limits and metrics never have to count rows.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use setpiece_core::Timestamp;
use setpiece_core::lifecycle::{Instance, JobKind, QueueName, Status};
use setpiece_core::time::millis;

/// Upper bounds, in milliseconds, of the time from a request to its credentials.
pub const LATENCY_BUCKETS: [i64; 12] = [
    5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 15_000, 60_000,
];

/// Declares a struct of counters, each of which is stored in the lane's column of the same name.
macro_rules! counters {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $field:ident,)* } $($rest:tt)*) => {
        $(#[$meta])*
        pub struct $name {
            $($(#[$doc])* pub $field: i64,)*
            $($rest)*
        }

        impl $name {
            const COLUMNS: &[&str] = &[$(stringify!($field)),*];
        }
    };
}

counters! {
    /// How many instances are in each state now.
    #[derive(Debug, Default, Clone, Copy, PartialEq)]
    pub struct Gauges {
        /// Those with data in use or with a job.
        open,
        /// Those that a caller has asked for and that are not torn down.
        live,
        /// Those that `setpiece leaks` lists.
        leaks,
        /// Those whose teardown was asked for and has not ended.
        tearing_down,
        /// Teardowns that wait for a worker or for their next try.
        queued_downs,
        /// Callers' ups that wait for a worker.
        queued_ups,
        /// Warm pools' ups that wait for a worker.
        queued_refills,
        /// Calls in flight.
        running,
        /// The calls in flight that are a `discover`.
        waking,
    }
}

counters! {
    /// How often things have happened so far.
    #[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Totals {
        /// Ups that succeeded.
        ups,
        /// Ups that failed.
        failed_ups,
        /// Teardowns that succeeded.
        downs,
        /// Teardowns that were given up.
        failed_downs,
        /// Teardowns whose first try failed, whatever came of the next.
        downs_with_errors,
        /// Instances that were torn down because their time was over.
        expired,
        /// Requests that a warm pool served.
        pool_hits,
        /// The sum of the times from a request to its credentials.
        latency_ms,
    }
    /// How many of those times fell into each of the [`LATENCY_BUCKETS`], and then above them.
    pub latencies: [i64; LATENCY_BUCKETS.len() + 1],
}

/// All of a lane's counters, or a change to them.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct LaneCounters {
    /// The present state.
    pub gauges: Gauges,
    /// The history.
    pub totals: Totals,
}

impl Gauges {
    /// In the order of `COLUMNS`.
    fn values_mut(&mut self) -> [&mut i64; Self::COLUMNS.len()] {
        [
            &mut self.open,
            &mut self.live,
            &mut self.leaks,
            &mut self.tearing_down,
            &mut self.queued_downs,
            &mut self.queued_ups,
            &mut self.queued_refills,
            &mut self.running,
            &mut self.waking,
        ]
    }

    /// Each gauge with the name of its column.
    pub(crate) fn by_column(mut self) -> impl Iterator<Item = (&'static str, i64)> {
        let values = self.values_mut().map(|value| *value);
        Self::COLUMNS.iter().copied().zip(values)
    }

    /// How many jobs wait in this queue.
    pub fn queued_in(&self, queue: QueueName) -> i64 {
        match queue {
            QueueName::Downs => self.queued_downs,
            QueueName::Ups => self.queued_ups,
            QueueName::Refills => self.queued_refills,
            QueueName::Ready => 0,
        }
    }

    /// How many jobs wait in all queues.
    pub fn queued(&self) -> i64 {
        self.queued_downs + self.queued_ups + self.queued_refills
    }

    /// Counts an instance `times` times. A negative number takes it away.
    pub fn count(&mut self, instance: &Instance, times: i64) {
        let when = |condition: bool| if condition { times } else { 0 };
        let is_running = instance.claimed_by().is_some();
        let queue = instance.queue();
        self.open += when(instance.finished_at.is_none());
        self.live += when(instance.is_live() && !instance.request.pooled);
        self.leaks += when(instance.leak.listed_at.is_some());
        self.tearing_down += when(instance.is_tearing_down());
        self.queued_downs += when(queue == Some(QueueName::Downs));
        self.queued_ups += when(queue == Some(QueueName::Ups));
        self.queued_refills += when(queue == Some(QueueName::Refills));
        self.running += when(is_running);
        self.waking += when(is_running && instance.job_kind() == Some(JobKind::Wake));
    }
}

impl Totals {
    /// In the order of `COLUMNS`, and then the latencies.
    fn values_mut(&mut self) -> impl Iterator<Item = &mut i64> {
        let named: [_; Self::COLUMNS.len()] = [
            &mut self.ups,
            &mut self.failed_ups,
            &mut self.downs,
            &mut self.failed_downs,
            &mut self.downs_with_errors,
            &mut self.expired,
            &mut self.pool_hits,
            &mut self.latency_ms,
        ];
        named.into_iter().chain(&mut self.latencies)
    }

    /// What has been added since the totals were `earlier`.
    pub fn since(mut self, mut earlier: Self) -> Self {
        for (own, earlier) in self.values_mut().zip(earlier.values_mut()) {
            // Removing a deployment takes its totals away.
            *own = (*own - *earlier).max(0);
        }
        self
    }

    fn count_step(&mut self, before: &Instance, after: &Instance, now: Timestamp) {
        let became = |status| before.status != status && after.status == status;
        let is_pool_hit = before.request.pooled && !after.request.pooled;
        self.ups += i64::from(became(Status::UpSuccess));
        // The status does not tell, since a teardown that was waiting moves it on in the same step.
        self.failed_ups += i64::from(before.up_error.is_none() && after.up_error.is_some());
        self.downs += i64::from(became(Status::DownSuccess));
        // With no token no `down` is sent, and that failure has been counted as the `up`'s.
        let was_down = before.job_kind() == Some(JobKind::Down);
        self.failed_downs += i64::from(was_down && became(Status::DownFailed));
        self.downs_with_errors += i64::from(was_down && before.failures == 0 && after.failures > 0);
        self.expired += i64::from(before.expired_at != after.expired_at);
        self.pool_hits += i64::from(is_pool_hit);
        if is_pool_hit || (became(Status::UpSuccess) && !after.request.pooled) {
            let latency = millis(now.since(after.request.at));
            let bucket = LATENCY_BUCKETS.partition_point(|bound| *bound < latency);
            self.latency_ms += latency;
            self.latencies[bucket] += 1;
        }
    }
}

impl LaneCounters {
    /// The lane's columns that hold the counters, in the order of `values`.
    pub(crate) fn columns() -> &'static [String] {
        static COLUMNS: LazyLock<Vec<String>> = LazyLock::new(|| {
            let named = Gauges::COLUMNS
                .iter()
                .chain(Totals::COLUMNS)
                .map(ToString::to_string);
            let buckets = (0..=LATENCY_BUCKETS.len()).map(|bucket| format!("latency_{bucket}"));
            named.chain(buckets).collect()
        });
        &COLUMNS
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut i64> {
        self.gauges
            .values_mut()
            .into_iter()
            .chain(self.totals.values_mut())
    }

    pub(crate) fn values(mut self) -> Vec<i64> {
        self.values_mut().map(|value| *value).collect()
    }

    /// Adds each of the other's counters to its own.
    pub fn add(&mut self, mut other: Self) {
        for (own, other) in self.values_mut().zip(other.values_mut()) {
            *own += *other;
        }
    }

    /// Counts one change to an instance. A new instance has no `before`.
    pub fn record(&mut self, before: Option<&Instance>, after: &Instance, now: Timestamp) {
        self.gauges.count(after, 1);
        if let Some(before) = before {
            self.gauges.count(before, -1);
            self.totals.count_step(before, after, now);
        }
    }
}
