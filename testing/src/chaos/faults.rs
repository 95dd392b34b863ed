//! The kinds of fault, and what each does to the cluster.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use tokio::sync::MutexGuard;
use tokio::time::sleep;

use super::cluster::{Cluster, Member};
use super::plan::HEARTBEAT_TIMEOUT;
use crate::process::{Process, Signal};
use crate::{Engine, sqlite};

/// Half of a round trip of 100 ms.
const SLOW_LINK_DELAY: Duration = Duration::from_millis(50);
const CAPPED_BYTES_PER_SECOND: u32 = 256_000;
const STALLED_CALLS: usize = 12;
/// A step is shorter than a lease, longer than a heartbeat's time-out, or far longer than both.
const CLOCK_STEP_SECONDS: [i64; 3] = [4, 90, 1_800];
/// Each of these holds up the writes of instances, and lets the leases be renewed.
const LONG_LOCKS: [&str; 2] = ["instance IN SHARE MODE", "instance"];
const SHORT_LOCKS: [&str; 5] = ["instance", "lane", "call", "process", "token"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Kill,
    Freeze,
    Terminate,
    /// A table lock on PostgreSQL, and the write lock on SQLite.
    Lock,
    ClockBack,
    ClockForward,
    ErrorPages,
    CutConnections,
    SilenceConnections,
    CrashPostgres,
    SlowLink,
    CappedLink,
    Standby,
}

impl Kind {
    /// Every kind that applies to this database. The most common ones are there twice.
    pub fn deck(engine: Engine) -> Vec<Self> {
        let mut kinds = vec![
            Self::Kill,
            Self::Kill,
            Self::Freeze,
            Self::Freeze,
            Self::Terminate,
            Self::Lock,
            Self::ClockBack,
            Self::ClockForward,
            Self::ErrorPages,
        ];
        if engine == Engine::Postgres {
            kinds.extend([
                Self::CutConnections,
                Self::SilenceConnections,
                Self::CrashPostgres,
                Self::SlowLink,
                Self::CappedLink,
                Self::Standby,
            ]);
        }
        kinds
    }
}

/// One fault. Each kind uses only some of the fields.
pub struct Fault<'a> {
    kind: Kind,
    span: Duration,
    member: &'a Member,
    table_lock: &'static str,
    clock_step_seconds: i64,
    cluster: &'a Cluster<'a>,
}

impl<'a> Fault<'a> {
    /// `round` is how many times the deck has been gone through.
    pub fn draw(kind: Kind, round: usize, cluster: &'a Cluster<'a>, rng: &mut ChaCha8Rng) -> Self {
        let mut fault = Self {
            kind,
            span: draw_span(rng),
            member: cluster.members.choose(rng).unwrap(),
            table_lock: SHORT_LOCKS.choose(rng).unwrap(),
            clock_step_seconds: *CLOCK_STEP_SECONDS.choose(rng).unwrap(),
            cluster,
        };
        if kind == Kind::Lock && round.is_multiple_of(4) {
            // Only a lock that outlasts the heartbeats' time-out makes live runs look dead. It stops
            // all work for that long, so it is rare, but even the shortest run has one.
            fault.span = HEARTBEAT_TIMEOUT + Duration::from_secs(4);
            fault.table_lock = LONG_LOCKS[round / 4 % LONG_LOCKS.len()];
        } else if kind == Kind::Lock {
            fault.span /= 2;
        }
        fault
    }

    pub async fn inflict(self) {
        let cluster = self.cluster;
        let name = format!("{:?}", self.kind);
        *cluster.record.borrow_mut().faults.entry(name).or_default() += 1;
        match self.kind {
            Kind::Kill => self.end_process(Signal::SIGKILL).await,
            Kind::Terminate => self.end_process(Signal::SIGTERM).await,
            Kind::Freeze => self.freeze().await,
            Kind::Lock => self.lock().await,
            Kind::ClockBack => cluster.clock.step(-self.clock_step_seconds),
            Kind::ClockForward => cluster.clock.step(self.clock_step_seconds),
            Kind::ErrorPages => cluster.stalls.add(STALLED_CALLS),
            Kind::CutConnections => self.cut_connections().await,
            Kind::SilenceConnections => self.silence_connections().await,
            Kind::CrashPostgres => self.crash_postgres().await,
            Kind::SlowLink => self.limit_links(SLOW_LINK_DELAY, None).await,
            Kind::CappedLink => {
                let cap = Some(CAPPED_BYTES_PER_SECOND);
                self.limit_links(Duration::ZERO, cap).await
            }
            Kind::Standby => self.put_standby_in_place().await,
        }
    }

    /// Waits until the member's other faults are over, and makes sure that it runs.
    async fn take_process(&self) -> MutexGuard<'a, Process> {
        let mut process = self.member.process.lock().await;
        self.cluster.restart_if_ended(self.member, &mut process);
        process
    }

    fn excuse_calls_in_flight(&self) {
        self.cluster.record.borrow_mut().excuse_calls_in_flight();
    }

    async fn end_process(&self, signal: Signal) {
        let mut process = self.take_process().await;
        process.end_with(signal).await;
        sleep(self.span / 4).await;
        *process = self.cluster.launch(self.member);
    }

    async fn freeze(&self) {
        let mut process = self.take_process().await;
        process.signal(Signal::SIGSTOP);
        self.excuse_calls_in_flight();
        sleep(self.span).await;
        self.excuse_calls_in_flight();
        process.signal(Signal::SIGCONT);
    }

    async fn cut_connections(&self) {
        let _process = self.take_process().await;
        let proxy = self.member.proxy.as_ref().unwrap();
        proxy.cut();
        self.excuse_calls_in_flight();
        sleep(self.span).await;
        proxy.mend();
    }

    async fn silence_connections(&self) {
        let _process = self.take_process().await;
        self.member.proxy.as_ref().unwrap().silence();
        self.excuse_calls_in_flight();
    }

    async fn lock(&self) {
        let database = self.cluster.database.lock().await;
        let _holder = match database.as_ref() {
            Some(postgres) => postgres.lock(self.table_lock).await,
            None => sqlite::lock(self.cluster.site).await,
        };
        sleep(self.span).await;
    }

    async fn crash_postgres(&self) {
        let mut database = self.cluster.database.lock().await;
        let postgres = database.as_mut().unwrap();
        postgres.crash();
        sleep(self.span / 2).await;
        postgres.restart().await;
    }

    async fn limit_links(&self, delay: Duration, cap: Option<u32>) {
        let _network = self.cluster.network.lock().await;
        for proxy in self.cluster.proxies() {
            proxy.delay(delay);
            proxy.cap(cap);
        }
        // In less than a second, too few statements would meet the slow link.
        sleep(self.span.max(Duration::from_secs(1))).await;
        for proxy in self.cluster.proxies() {
            proxy.delay(Duration::ZERO);
            proxy.cap(None);
        }
    }

    async fn put_standby_in_place(&self) {
        let database = self.cluster.database.lock().await;
        let primary = database.as_ref().unwrap();
        let standby = self.cluster.standby.as_ref().unwrap();
        for proxy in self.cluster.proxies() {
            proxy.point_at(standby.port);
            proxy.close_connections();
        }
        sleep(self.span / 2).await;
        // The connections to the standby stay open, so Setpiece has to drop them by itself.
        for proxy in self.cluster.proxies() {
            proxy.point_at(primary.port);
        }
    }
}

/// Some faults are over before a lease would lapse, and some after.
fn draw_span(rng: &mut ChaCha8Rng) -> Duration {
    if rng.random_bool(0.3) {
        Duration::from_millis(rng.random_range(6_000..8_000))
    } else {
        Duration::from_millis(rng.random_range(50..1_500))
    }
}
