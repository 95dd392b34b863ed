//! The one task in a process that writes instances. It feeds the planner, runs the statements that
//! the planner asks for, and passes on what follows from them.
//!
//! Commands that arrive while earlier batches are on their way share the next one. `traffic.rs`
//! decides when that may start.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use setpiece_core::lifecycle::JobKind;
use setpiece_store::queue::{Batch, Found, QueueConnection, Written};
use setpiece_store::{Error, Result};
use tokio::sync::{mpsc, oneshot};

use crate::claim::{Claim, Jobs};
use crate::command::Salvage;
use crate::handle::{Message, Queue};
use crate::health::TEST_EVERY;
use crate::planning::{Planner, Situation, Ticket, WriteVerdict};
use crate::role::{Role, Work};
use crate::traffic::{Gathering, Traffic, batch_size};

const TICK: Duration = Duration::from_millis(25);
/// While one batch is on the wire, the next can be on its way too.
const PARALLEL_WRITES: usize = 4;
const PARALLEL_READS: usize = 2;
/// With the store's own five, a process has at most ten connections.
const CONNECTIONS: usize = 5;
/// How long a caller waits for a database that is down.
const CALLER_PATIENCE: Duration = Duration::from_secs(5);

pub struct Committer {
    queue: Queue,
    inbox: mpsc::UnboundedReceiver<Message>,
    planner: Planner,
    /// `None` once the process has stopped claiming.
    to_workers: Option<ToWorkers>,
    to_salvage: mpsc::UnboundedSender<Salvage>,

    /// The one that was used last is at the back.
    idle_connections: VecDeque<QueueConnection>,
    running: FuturesUnordered<BoxFuture<'static, Ended>>,
    writes: Traffic,
    reads: Traffic,
    batch_size: usize,
    gathering: Option<Gathering>,
    bytes_in_flight: usize,
    last_poll: Option<Instant>,

    releases_callers: bool,
    flushing: Option<oneshot::Sender<()>>,
}

struct ToWorkers {
    ups: mpsc::UnboundedSender<Claim>,
    downs: mpsc::UnboundedSender<Claim>,
}

/// A statement that has been answered, or has failed.
enum Ended {
    Write {
        ticket: Ticket,
        connection: QueueConnection,
        bytes: usize,
        result: Result<Written>,
    },
    Read {
        ticket: Ticket,
        connection: QueueConnection,
        result: Result<Found>,
    },
}

impl Committer {
    pub fn new(queue: Queue, work: Work, inbox: mpsc::UnboundedReceiver<Message>) -> (Self, Jobs) {
        let (to_ups, ups) = mpsc::unbounded_channel();
        let (to_downs, downs) = mpsc::unbounded_channel();
        let (to_salvage, salvage) = mpsc::unbounded_channel();
        let parallel_writes = if queue.store.takes_parallel_writes() {
            PARALLEL_WRITES
        } else {
            1
        };
        let round_trip = queue.store.round_trip();
        let committer = Self {
            queue,
            inbox,
            planner: Planner::new(work, rand::random::<i64>() / 2),
            to_workers: Some(ToWorkers {
                ups: to_ups,
                downs: to_downs,
            }),
            to_salvage,
            idle_connections: VecDeque::new(),
            running: FuturesUnordered::new(),
            writes: Traffic::new(parallel_writes, round_trip),
            reads: Traffic::new(PARALLEL_READS, round_trip),
            batch_size: batch_size(round_trip),
            gathering: None,
            bytes_in_flight: 0,
            last_poll: None,
            releases_callers: false,
            flushing: None,
        };
        (
            committer,
            Jobs {
                ups,
                downs,
                salvage,
            },
        )
    }

    /// Runs until the queue is closed.
    pub async fn run(mut self) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut message = None;
            tokio::select! {
                biased;
                _ = ticks.tick() => self.on_tick(),
                Some(ended) = self.running.next() => self.on_ended(ended),
                received = self.inbox.recv() => message = received,
                () = end_of(self.gathering) => self.gathering = None,
            }
            while let Some(next) = message.take().or_else(|| self.inbox.try_recv().ok()) {
                if let Message::Close = next {
                    return self.close();
                }
                self.on_message(next);
            }
            self.start_writes();
            self.start_reads();
            self.pass_on_effects();
            if self.flushing.is_some()
                && self.planner.is_idle()
                && self.inbox.is_empty()
                && let Some(done) = self.flushing.take()
            {
                _ = done.send(());
            }
        }
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Command(command) => self.planner.submit(command),
            Message::CommandWithCopy(command, instance) => {
                self.planner.offer_copy(instance, command.received);
                self.planner.submit(command);
            }
            Message::CallEnded(lane_id, command) => {
                self.planner.free_slot(lane_id);
                self.planner.submit(command);
            }
            Message::Notice(notice) => self.planner.take_notice(notice, Instant::now()),
            Message::StopClaiming => {
                self.planner.stop_claiming();
                self.to_workers = None;
            }
            Message::ReleaseCallers => self.releases_callers = true,
            Message::Flush(done) => self.flushing = Some(done),
            Message::Close => {}
        }
    }

    fn on_tick(&mut self) {
        let situation = self.situation();
        if self.releases_callers {
            self.planner.release_all_waiters();
        }
        self.planner.release_overdue_waiters(situation.instant);
        let is_failing = self.writes.is_failing() || self.reads.is_failing();
        if is_failing && let Some(too_long_ago) = situation.instant.checked_sub(CALLER_PATIENCE) {
            let error = setpiece_core::Error::unavailable("no commit for 5 s");
            self.planner.refuse_callers_before(too_long_ago, &error);
        }
        let interval = self.poll_interval(situation);
        if self.flushing.is_none() && self.last_poll.is_none_or(|time| time.elapsed() >= interval) {
            self.last_poll = Some(situation.instant);
            self.planner.poll(situation);
        }
    }

    fn poll_interval(&self, situation: Situation) -> Duration {
        if !situation.has_peers {
            return 20 * TICK;
        }
        if self.queue.store.can_listen() {
            return 8 * TICK;
        }
        // Each poll reads every instance that someone waits for, and every peer polls too.
        let load = self.planner.waiter_count() / 500 + self.queue.lease.standing().peers / 4;
        TICK * (1 + load as u32)
    }

    fn on_ended(&mut self, ended: Ended) {
        match ended {
            Ended::Write {
                ticket,
                connection,
                bytes,
                result,
            } => {
                self.idle_connections.push_back(connection);
                self.writes.note_end();
                self.bytes_in_flight -= bytes;
                self.on_write_ended(ticket, result);
            }
            Ended::Read {
                ticket,
                connection,
                result,
            } => {
                self.idle_connections.push_back(connection);
                self.reads.note_end();
                self.on_read_ended(ticket, result);
            }
        }
    }

    fn on_write_ended(&mut self, ticket: Ticket, result: Result<Written>) {
        let commands = self.planner.command_count(ticket);
        match self.planner.write_ended(ticket, result, self.situation()) {
            WriteVerdict::Works => {
                self.writes.note_success();
                if self.gathering.is_none() {
                    self.gathering =
                        Gathering::after(commands, self.planner.ready_count(), Instant::now());
                }
                self.queue.health.note_commit();
            }
            WriteVerdict::Answers => {}
            WriteVerdict::Fails(error) => {
                self.writes.note_failure();
                self.queue.health.note_failure(&error);
                // Whatever broke this connection has probably broken the others too.
                self.idle_connections.clear();
            }
        }
    }

    fn on_read_ended(&mut self, ticket: Ticket, result: Result<Found>) {
        match result {
            Ok(found) => {
                self.reads.note_success();
                self.planner.read_ended(ticket, found, self.situation());
            }
            Err(error) => {
                self.reads.note_failure();
                self.queue.health.note_failure(&error);
                self.idle_connections.clear();
                self.planner.read_failed(ticket);
            }
        }
    }

    fn may_start(&self, traffic: &Traffic) -> bool {
        self.running.len() < CONNECTIONS && traffic.may_start()
    }

    fn should_wait(&self, traffic: &Traffic) -> bool {
        traffic.should_wait(self.queue.lease.standing().peers, Instant::now())
    }

    fn start_writes(&mut self) {
        if let Some(gathering) = self.gathering {
            let ready = self.planner.ready_count();
            if ready < self.batch_size && !gathering.is_over(ready, Instant::now()) {
                return;
            }
            self.gathering = None;
        }
        while self.may_start(&self.writes) {
            if self.planner.ready_count() < self.batch_size && self.should_wait(&self.writes) {
                break;
            }
            let Some((ticket, batch)) = self.planner.next_write(self.situation()) else {
                break;
            };
            let connection = self.idle_connections.pop_back();
            self.start_write(ticket, batch, connection);
        }
        // No one asks an embedded command whether it is ready, so it tests only to end a failure.
        let wants_tests = self.queue.role() != Role::Command || self.writes.is_failing();
        let needs_test = wants_tests && self.writes.since_last_start() >= TEST_EVERY;
        if needs_test && self.may_start(&self.writes) {
            let (ticket, batch) = self.planner.test_write(self.situation());
            // Taking the connection that has idled longest keeps all of them from going stale.
            let connection = self.idle_connections.pop_front();
            self.start_write(ticket, batch, connection);
        }
    }

    fn start_write(
        &mut self,
        ticket: Ticket,
        batch: Arc<Batch>,
        connection: Option<QueueConnection>,
    ) {
        let mut connection = connection.unwrap_or_else(|| self.queue.store.queue_connection());
        let bytes = batch.bytes();
        self.writes.note_start();
        self.bytes_in_flight += bytes;
        let limit = self.writes.time_limit(self.bytes_in_flight);
        let write = async move {
            let result = within(limit, connection.write(&batch)).await;
            Ended::Write {
                ticket,
                connection,
                bytes,
                result,
            }
        };
        self.running.push(write.boxed());
    }

    fn start_reads(&mut self) {
        while self.may_start(&self.reads) && !self.should_wait(&self.reads) {
            let Some((ticket, lookup)) = self.planner.next_read(self.situation()) else {
                break;
            };
            let mut connection = self
                .idle_connections
                .pop_back()
                .unwrap_or_else(|| self.queue.store.queue_connection());
            self.reads.note_start();
            let limit = self.reads.time_limit(self.bytes_in_flight);
            let read = async move {
                let result = within(limit, connection.read(&lookup)).await;
                Ended::Read {
                    ticket,
                    connection,
                    result,
                }
            };
            self.running.push(read.boxed());
        }
    }

    fn pass_on_effects(&mut self) {
        let effects = self.planner.take_effects();
        for job in effects.claims {
            let claim = Claim::new(job, self.queue.clone());
            let Some(workers) = &self.to_workers else {
                claim.give_back();
                continue;
            };
            let is_down = claim.instance.job_kind() == Some(JobKind::Down);
            let worker = if is_down {
                &workers.downs
            } else {
                &workers.ups
            };
            if let Err(refused) = worker.send(claim) {
                refused.0.give_back();
            }
        }
        for salvage in effects.salvage {
            _ = self.to_salvage.send(salvage);
        }
        for id in effects.torn_down {
            self.queue.store.forget_reply(id);
        }
        if effects.pools_changed {
            self.queue.pools_changed.notify_one();
        }
    }

    fn close(self) {
        for salvage in self.planner.into_salvage() {
            _ = self.to_salvage.send(salvage);
        }
    }

    fn situation(&self) -> Situation {
        let lease = self.queue.lease.standing();
        Situation {
            now: self.queue.store.now(),
            instant: Instant::now(),
            lease: lease.id,
            holds_lease: lease.is_held,
            owner: Some(lease.id).filter(|_| self.queue.role() == Role::Command),
            has_peers: lease.peers > 0,
            lane_count: lease.lane_count,
            batch_size: self.batch_size,
        }
    }
}

/// Resolves when the gathering's time is over, and never if there is none.
async fn end_of(gathering: Option<Gathering>) {
    match gathering {
        Some(gathering) => tokio::time::sleep_until(gathering.until.into()).await,
        None => std::future::pending().await,
    }
}

async fn within<T>(limit: Duration, statement: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, statement)
        .await
        .unwrap_or_else(|_| Err(Error::timed_out(limit)))
}
