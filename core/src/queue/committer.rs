//! The one task in a process that writes instances. Commands that arrive during a commit share the
//! next one, with no timer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::book::Book;
use super::claim::{Claim, Salvage};
use super::command::{Command, Intent};
use super::plan::{self, Next};
use super::round::{Round, RoundResult};
use super::slots::{Slots, Work};
use super::waiters::Waiters;
use super::{Message, Queue};
use crate::lifecycle::{Event, Instance, Job, Outcome, Status};
use crate::sdk::CallKind;
use crate::store::link::{self, Link};
use crate::{Error, InstanceId, Refusal, Result};

/// With larger batches, this process and the database take turns instead of working side by side.
const BATCH: usize = 128;
const BATCH_BYTES: usize = 8 << 20;
const TICK: Duration = Duration::from_millis(25);
/// A connection that is cut without a word shows itself only by its silence.
const ROUND_TIMEOUT: Duration = Duration::from_secs(6);
/// How long a caller waits for a database that is down.
const CALLER_PATIENCE: Duration = Duration::from_secs(5);

pub struct Committer {
    queue: Queue,
    inbox: mpsc::UnboundedReceiver<Message>,
    claims: Option<[mpsc::UnboundedSender<Claim>; 2]>,
    link: Link,
    book: Book,
    slots: Slots,
    waiters: Waiters,
    pending: VecDeque<Command>,
    /// Lanes with queued jobs.
    backlog: HashSet<Uuid>,
    /// Instances that others may have changed, and that someone waits for.
    rumours: HashSet<InstanceId>,
    polled: Option<Instant>,
    has_heard_of_work: bool,
    /// After bad data, this many commands go one by one to find the one at fault.
    suspects: usize,
    failures: u32,
    retry_at: Instant,
    releases_callers: bool,
    flushing: Option<oneshot::Sender<()>>,
    closing: Option<oneshot::Sender<Vec<Salvage>>>,
}

impl Committer {
    pub fn new(
        queue: Queue,
        work: Work,
        inbox: mpsc::UnboundedReceiver<Message>,
        claims: [mpsc::UnboundedSender<Claim>; 2],
    ) -> Self {
        Self {
            link: queue.store.link(),
            queue,
            inbox,
            claims: Some(claims),
            book: Book::default(),
            slots: Slots::new(work),
            waiters: Waiters::default(),
            pending: VecDeque::new(),
            backlog: HashSet::default(),
            rumours: HashSet::default(),
            polled: None,
            has_heard_of_work: false,
            suspects: 0,
            failures: 0,
            retry_at: Instant::now(),
            releases_callers: false,
            flushing: None,
            closing: None,
        }
    }

    pub async fn run(mut self) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut has_more = false;
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => self.release_overdue(),
                Some(message) = self.inbox.recv() => self.receive(message),
                () = std::future::ready(()), if has_more => {}
            }
            while let Ok(message) = self.inbox.try_recv() {
                self.receive(message);
            }
            if let Some(done) = self.flushing.take_if(|_| self.pending.is_empty()) {
                _ = done.send(());
            }
            if let Some(done) = self.closing.take() {
                self.waiters.release(true);
                _ = done.send(
                    self.pending
                        .into_iter()
                        .filter_map(|command| command.salvage)
                        .collect(),
                );
                return;
            }
            has_more = self.retry_at <= Instant::now() && self.step().await;
            self.link.rest();
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Command(command) => self.pending.push_back(command),
            Message::Finished(lane, command) => {
                self.slots.release(lane);
                self.pending.push_back(command);
            }
            Message::Watch(instance, answer) => {
                self.rumours.insert(instance.id);
                self.waiters.add(&instance, answer, Instant::now());
            }
            Message::Hint(hint) => {
                self.has_heard_of_work |= hint.has_work;
                self.rumours
                    .extend(hint.changed.into_iter().filter(|id| self.waiters.has(*id)));
            }
            Message::StopClaiming => (self.slots.work, self.claims) = (Work::default(), None),
            Message::ReleaseCallers => self.releases_callers = true,
            Message::Flush(done) => self.flushing = Some(done),
            Message::Close(done) => self.closing = Some(done),
        }
    }

    fn release_overdue(&mut self) {
        self.waiters.release(self.releases_callers);
        if self.failures > 0 {
            let is_overdue = |command: &Command| {
                command.answer.is_some() && command.received.elapsed() > CALLER_PATIENCE
            };
            let (overdue, rest): (VecDeque<_>, _) = self.pending.drain(..).partition(is_overdue);
            self.pending = rest;
            overdue
                .into_iter()
                .for_each(|command| command.refuse(Error::unavailable("no commit for 5 s")));
        }
    }

    /// Returns whether there may be more to do at once.
    async fn step(&mut self) -> bool {
        let owner = self.queue.owner();
        if self.book.owner != owner {
            self.book.forget_all();
            self.book.owner = owner;
        }
        self.book
            .keep_small(self.slots.total() + self.waiters.len() + self.pending.len());
        self.slots.lane_count = self.queue.presence.lane_count();

        let lease = self.queue.presence.held_lease();
        let now = self.queue.store.now();
        let has_work = |id: &&Uuid| {
            self.book
                .lane(**id)
                .is_none_or(|lane| !matches!(plan::next(lane, &self.slots, now), Next::Nothing))
        };
        let backlog: Vec<_> = self
            .backlog
            .iter()
            .filter(|_| lease.is_some() && self.slots.work.concurrency > 0)
            .filter(has_work)
            .take(BATCH)
            .copied()
            .collect();
        let has_committed = !(self.pending.is_empty() && backlog.is_empty());
        if has_committed && !self.commit(backlog, lease).await {
            return self.retry_at <= Instant::now();
        }
        match within(ROUND_TIMEOUT, self.poll()).await {
            Ok(has_polled) => has_committed || has_polled,
            Err(error) => {
                self.back_off(&error);
                false
            }
        }
    }

    async fn commit(&mut self, backlog: Vec<Uuid>, lease: Option<Uuid>) -> bool {
        let mut bytes = 0;
        let fits = |command: &&Command| {
            (bytes < BATCH_BYTES)
                .then(|| bytes += command.bytes())
                .is_some()
        };
        let count = self
            .pending
            .iter()
            .take(if self.suspects > 0 { 1 } else { BATCH })
            .take_while(fits)
            .count();
        let mut commands: Vec<_> = self.pending.drain(..count).collect();
        let mut result = RoundResult::default();
        let round = Round {
            store: &self.queue.store,
            link: &mut self.link,
            book: &mut self.book,
            slots: &mut self.slots,
            lease,
            sender: self
                .queue
                .presence
                .has_company()
                .then(|| self.queue.presence.lease()),
            fences: self.failures > 0,
            result: &mut result,
        };
        let patience = ROUND_TIMEOUT + Duration::from_secs(bytes as u64 >> 20);
        let error = match within(patience, round.run(&mut commands, backlog)).await {
            Ok(true) => {
                self.deliver(commands, result);
                return true;
            }
            Ok(false) => None,
            Err(error) => Some(error),
        };

        result
            .lanes
            .iter()
            .for_each(|lane| self.book.forget_lane(*lane));
        result
            .claims
            .iter()
            .for_each(|instance| self.slots.release(instance.deployment_id));
        match error {
            Some(error) if is_bad_data(&error) && !commands.is_empty() => {
                self.link.abandon();
                self.suspects = commands.len();
                if commands.len() == 1 {
                    commands = commands
                        .pop()
                        .and_then(|command| fall_back(command, error))
                        .into_iter()
                        .collect();
                }
            }
            // The commit may have gone through unseen, so its claims are given back.
            Some(error) => {
                self.back_off(&error);
                let unused = |instance: &Arc<Instance>| {
                    Command::about(
                        instance,
                        Event::Report {
                            attempt: instance.attempt,
                            outcome: Outcome::Unused,
                        },
                    )
                };
                commands.extend(result.claims.iter().map(unused));
            }
            None => {}
        }
        commands
            .into_iter()
            .rev()
            .for_each(|command| self.pending.push_front(command));
        false
    }

    fn back_off(&mut self, error: &Error) {
        if self.failures == 0 {
            tracing::warn!(%error, "the database is not answering; results are kept in memory until it does");
        }
        self.link.abandon();
        self.retry_at = Instant::now() + TICK * self.failures.min(20);
        self.failures += 1;
    }

    fn deliver(&mut self, commands: Vec<Command>, result: RoundResult) {
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!("the database is answering again");
        }
        self.suspects = self.suspects.saturating_sub(1);
        for instance in result.claims {
            let Some(lane) = self.book.lane(instance.deployment_id) else {
                continue;
            };
            let kind = usize::from(instance.job == Some(Job::Down));
            let claim = Claim {
                instance,
                revision: lane.row.revision,
                unanswered_since: lane.tally.unanswered_since,
                queue: Some(self.queue.clone()),
            };
            self.claims
                .iter()
                .zip([claim])
                .for_each(|(workers, claim)| _ = workers[kind].send(claim));
        }
        result
            .changes
            .instances
            .keys()
            .filter_map(|id| self.book.instance(*id))
            .for_each(|instance| self.waiters.update(instance));
        let mut seen = Vec::with_capacity(commands.len());
        for (command, answer) in commands.into_iter().zip(result.answers) {
            seen.extend(command.needs());
            match answer.map(|id| self.book.instance(id)) {
                Ok(instance) => {
                    instance
                        .zip(command.answer)
                        .into_iter()
                        .for_each(|(instance, answer)| {
                            self.waiters.add(instance, answer, command.received)
                        })
                }
                Err(error) => command.refuse(error),
            }
        }
        seen.into_iter().for_each(|id| self.tidy(id));
        for id in result.lanes.into_iter().chain(result.removed_lanes) {
            let lane = self.book.lane(id);
            if lane.is_some_and(|lane| lane.tally.queued() > 0) {
                self.backlog.insert(id);
            } else {
                self.backlog.remove(&id);
            }
            if lane.is_some_and(|lane| !lane.tally.pools.is_empty())
                && result.changes.lanes.contains(&id)
            {
                self.queue.pools_changed.notify_one();
            }
        }
    }

    fn tidy(&mut self, id: InstanceId) {
        if self
            .book
            .instance(id)
            .is_some_and(|instance| instance.status == Status::DownSuccess)
        {
            self.queue.store.forget_reply(id);
        }
        self.book.drop_if_finished(id);
    }

    /// Reads what other processes have done. Returns whether it found work.
    async fn poll(&mut self) -> Result<bool> {
        let presence = &self.queue.presence;
        let interval = match (presence.has_company(), self.queue.store.can_listen()) {
            (false, _) => 20 * TICK,
            (true, true) => 8 * TICK,
            (true, false) => TICK * (1 + self.waiters.len() as u32 / 500),
        };
        let is_due = self
            .polled
            .is_none_or(|polled| polled.elapsed() >= interval);
        if is_due {
            self.polled = Some(Instant::now());
            let lease = Some(presence.lease());
            self.rumours.extend(
                self.waiters
                    .instances()
                    .filter(|instance| instance.worker != lease)
                    .map(|instance| instance.id),
            );
        }
        let looks_for_work = (std::mem::take(&mut self.has_heard_of_work) || is_due)
            && self.slots.work.concurrency > 0;
        if !looks_for_work && self.rumours.is_empty() {
            return Ok(false);
        }

        self.link.begin_read().await?;
        let lanes = if looks_for_work {
            self.link.lanes_with_work().await?
        } else {
            Vec::new()
        };
        let instances = self
            .link
            .instances(
                &self
                    .rumours
                    .drain()
                    .map(InstanceId::key)
                    .collect::<Vec<_>>(),
            )
            .await?;
        self.link.commit().await?;
        self.link.rest();

        let has_work = !lanes.is_empty();
        for lane in lanes {
            self.backlog.insert(lane.id);
            self.book.adopt(lane, false)?;
        }
        let store = &self.queue.store;
        for instance in instances.into_iter().map(Arc::new) {
            self.waiters.update(&instance);
            if instance.status == Status::DownSuccess {
                store.forget_reply(instance.id);
            }
            self.book.glimpse(instance.clone());
            self.book.drop_if_finished(instance.id);
        }
        Ok(has_work)
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(Error::unavailable(format_args!(
            "no answer in {} s",
            limit.as_secs()
        )))
    })
}

fn is_bad_data(error: &Error) -> bool {
    matches!(error, Error::Database(sea_orm::DbErr::Conn(sea_orm::RuntimeErr::SqlxError(error))) if link::is_bad_data(error))
}

/// What is left to try of a command that the database refuses.
fn fall_back(mut command: Command, error: Error) -> Option<Command> {
    if matches!(&command.intent, Intent::Request { request, .. } if request.instance.idempotency_key.is_some())
    {
        command.refuse(Refusal::Conflict.because(
            super::STALE,
            "a request with this idempotency key is being stored; try again",
        ));
        return None;
    }
    tracing::error!(%error, instance = command.needs().map(tracing::field::display), "the database refused a write");
    let (logged, has_reply) = (command.calls.len(), command.salvage.is_some());
    command
        .calls
        .retain(|call| has_reply && call.kind == CallKind::Up);
    match &mut command.intent {
        _ if command.calls.len() < logged => Some(command),
        Intent::Event {
            event: Event::Report { outcome, .. },
            ..
        } if !matches!(outcome, Outcome::Lost) => {
            (*outcome, command.calls) = (Outcome::Lost, Vec::new());
            Some(command)
        }
        _ => {
            command.refuse(error);
            None
        }
    }
}
