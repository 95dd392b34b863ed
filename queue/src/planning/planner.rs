//! The planner's state, and what it is told from outside.
//!
//! A command starts in `to_plan`. From there it goes into a batch (`writes.rs`), or waits for a
//! read (`reads.rs`) or for another batch and comes back. `results.rs` takes a batch's answer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use setpiece_core::lifecycle::Instance;
use setpiece_core::{DeploymentId, Error, InstanceId, Timestamp};
use setpiece_store::queue::{Batch, Lookup};

use super::cache::{Cache, Seen};
use super::draft::Need;
use super::in_flight::{Holds, InFlight};
use super::slots::Slots;
use super::waiters::Waiters;
use crate::command::{Command, Intent, Salvage};
use crate::notice::Notice;
use crate::role::Work;

/// Names a write or a read until its answer comes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(i64);

pub struct Planner {
    pub(super) cache: Cache,
    pub(super) in_flight: InFlight,
    pub(super) slots: Slots,
    pub(super) waiters: Waiters,

    pub(super) to_plan: VecDeque<Command>,
    /// Commands that wait for the answer to a batch.
    pub(super) blocked: Vec<Command>,
    pub(super) to_read: VecDeque<(Command, Need)>,
    pub(super) writes: BTreeMap<Ticket, Write>,
    pub(super) reads: BTreeMap<Ticket, Read>,
    pub(super) unseen: Unseen,

    /// Instances that others may have changed, and that someone here waits for.
    pub(super) to_refresh: BTreeSet<InstanceId>,
    pub(super) looks_for_work: bool,
    /// The ids of claims that may have been stored, although no worker was given them.
    pub(super) claims_to_give_back: Vec<i64>,

    pub(super) effects: Effects,
    last_ticket: i64,
}

/// A batch that is on its way, with the commands that it carries out.
pub struct Write {
    pub batch: Arc<Batch>,
    pub commands: Vec<Command>,
    pub holds: Holds,
    pub started: Instant,
    /// Set for a fence, which is the batch that settles these.
    pub settles: Option<Unseen>,
}

/// A read that is on its way, with the commands that wait for it.
pub struct Read {
    pub lookup: Arc<Lookup>,
    pub commands: Vec<(Command, Need)>,
    pub started: Instant,
}

/// What is left of batches whose result was not seen. Each may have been stored, or may still be.
#[derive(Default)]
pub struct Unseen {
    pub lanes: BTreeSet<DeploymentId>,
    pub attempts: Vec<i64>,
    pub commands: Vec<Command>,
}

/// What the committer has to pass on.
#[derive(Default)]
pub struct Effects {
    pub claims: Vec<ClaimedJob>,
    /// Replies that cannot be stored, so that their data has to be torn down from memory.
    pub salvage: Vec<Salvage>,
    /// Instances whose replies are no longer needed.
    pub torn_down: Vec<InstanceId>,
    pub pools_changed: bool,
}

/// A job whose claim is stored.
pub struct ClaimedJob {
    pub instance: Arc<Instance>,
    /// The app's revision at the time.
    pub revision: i64,
    pub unanswered_since: Option<Timestamp>,
}

impl Ticket {
    /// A ticket's number is also the id of the claims that its batch makes.
    pub(super) fn attempt(self) -> i64 {
        self.0
    }
}

impl Planner {
    /// Tickets count up from `first_ticket`, which must be far from any other process's.
    pub fn new(work: Work, first_ticket: i64) -> Self {
        Self {
            cache: Cache::default(),
            in_flight: InFlight::default(),
            slots: Slots::new(work),
            waiters: Waiters::default(),
            to_plan: VecDeque::new(),
            blocked: Vec::new(),
            to_read: VecDeque::new(),
            writes: BTreeMap::new(),
            reads: BTreeMap::new(),
            unseen: Unseen::default(),
            to_refresh: BTreeSet::new(),
            looks_for_work: false,
            claims_to_give_back: Vec::new(),
            effects: Effects::default(),
            last_ticket: first_ticket,
        }
    }

    pub fn submit(&mut self, command: Command) {
        match command.intent {
            Intent::Watch { id, .. } => self.to_read.push_back((command, Need::Instance(id))),
            _ => self.to_plan.push_back(command),
        }
    }

    /// Takes a copy that the sender of a command has just read, which saves reading it again.
    pub fn offer_copy(&mut self, instance: Arc<Instance>, now: Instant) {
        if self
            .cache
            .instance(instance.id)
            .is_none_or(|cached| cached.instance.version < instance.version)
        {
            self.cache.insert_instance(
                instance,
                Seen {
                    asked: now,
                    answered: now,
                },
            );
        }
    }

    /// A worker's call to this deployment has ended.
    pub fn free_slot(&mut self, lane_id: DeploymentId) {
        self.slots.release(lane_id, 1);
    }

    pub fn stop_claiming(&mut self) {
        self.slots.work = Work::default();
    }

    pub fn take_notice(&mut self, notice: Notice, now: Instant) {
        if self.slots.work.concurrency > 0 {
            for (lane_id, jobs) in notice.work {
                self.looks_for_work |= self.cache.lane(lane_id).is_none();
                self.cache.announce(lane_id, jobs, now);
            }
        }
        for id in notice.changed {
            // The answer to a statement in flight may be older than this notice.
            if self.waiters.has(id) || self.in_flight.has_instance(id) || self.is_being_read(id) {
                self.to_refresh.insert(id);
            } else {
                self.cache.forget_instance(id);
            }
        }
    }

    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.effects)
    }

    /// Whether every command so far has been stored or refused.
    pub fn is_idle(&self) -> bool {
        self.to_plan.is_empty()
            && self.blocked.is_empty()
            && self.to_read.is_empty()
            && self.writes.is_empty()
            && self.reads.is_empty()
            && self.unseen.lanes.is_empty()
            && self.claims_to_give_back.is_empty()
    }

    /// How many commands could go into the next batch.
    pub fn ready_count(&self) -> usize {
        self.to_plan.len()
    }

    /// How many commands a batch that is in flight carries out.
    pub fn command_count(&self, ticket: Ticket) -> usize {
        self.writes
            .get(&ticket)
            .map_or(0, |write| write.commands.len())
    }

    pub fn waiter_count(&self) -> usize {
        self.waiters.len()
    }

    pub fn release_overdue_waiters(&mut self, now: Instant) {
        self.waiters.release_overdue(now);
    }

    pub fn release_all_waiters(&mut self) {
        self.waiters.release_all();
    }

    /// Refuses the callers' commands that came before this time and are not in flight.
    pub fn refuse_callers_before(&mut self, time: Instant, error: &Error) {
        let keep = |command: &mut Command| {
            let Some(answer) = command.answer.take_if(|_| command.received < time) else {
                return true;
            };
            answer.refuse(error.clone());
            false
        };
        self.to_plan.retain_mut(keep);
        self.blocked.retain_mut(keep);
        self.unseen.commands.retain_mut(keep);
        self.to_read.retain_mut(|(command, _)| keep(command));
    }

    /// Ends the planner. Returns the replies that are not known to be stored.
    pub fn into_salvage(mut self) -> Vec<Salvage> {
        self.waiters.release_all();
        let mut commands = Vec::from(self.to_plan);
        commands.extend(self.blocked);
        commands.extend(self.unseen.commands);
        commands.extend(self.to_read.into_iter().map(|(command, _)| command));
        for write in self.writes.into_values() {
            commands.extend(write.commands);
            commands.extend(write.settles.unwrap_or_default().commands);
        }
        for read in self.reads.into_values() {
            commands.extend(read.commands.into_iter().map(|(command, _)| command));
        }
        let mut salvage = self.effects.salvage;
        salvage.extend(
            commands
                .into_iter()
                .filter_map(|command| command.salvage)
                .map(|boxed| *boxed),
        );
        salvage
    }

    pub(super) fn next_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        Ticket(self.last_ticket)
    }

    /// Ends a command that cannot be carried out.
    pub(super) fn refuse(&mut self, command: Command, error: Error) {
        if let Some(salvage) = command.salvage {
            self.effects.salvage.push(*salvage);
        }
        if let Some(answer) = command.answer {
            answer.refuse(error);
        }
    }

    /// Puts commands back ahead of those that came later.
    pub(super) fn plan_again(&mut self, commands: Vec<Command>) {
        for command in commands.into_iter().rev() {
            self.to_plan.push_front(command);
        }
    }

    fn is_being_read(&self, id: InstanceId) -> bool {
        self.reads
            .values()
            .any(|read| read.lookup.instances.binary_search(&id).is_ok())
    }
}
