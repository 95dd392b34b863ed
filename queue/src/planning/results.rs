//! Takes the database's answer to a batch.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use setpiece_core::lifecycle::{Event, Instance, Outcome, Status};
use setpiece_core::{DeploymentId, InstanceId};
use setpiece_store::queue::{Batch, ClaimOrder, Lane, Written};
use setpiece_store::{Error, Trouble};

use super::cache::{Cache, Seen};
use super::planner::{ClaimedJob, Planner, Ticket, Unseen, Write};
use super::situation::Situation;
use crate::command::{Command, Intent};

/// After a claim was refused for the limit, jobs are claimed by order alone for this long.
const CONTENDED_FOR: Duration = Duration::from_secs(1);
/// After an order found only other commands' own jobs, the lane is left alone for this long.
const PASSED_OVER_FOR: Duration = Duration::from_millis(100);
/// A request that a unique index has refused this often is no repeat of an earlier one.
const DUPLICATE_TRIES: u32 = 3;

/// What a batch's answer says about the database.
pub enum WriteVerdict {
    /// It stores writes.
    Works,
    /// It answers, but has stored no instance.
    Answers,
    /// It cannot be written to.
    Fails(Error),
}

impl Planner {
    pub fn write_ended(
        &mut self,
        ticket: Ticket,
        result: Result<Written, Error>,
        situation: Situation,
    ) -> WriteVerdict {
        let Some(mut write) = self.writes.remove(&ticket) else {
            return WriteVerdict::Answers;
        };
        self.in_flight.remove(&write.holds);
        let blocked = std::mem::take(&mut self.blocked);
        self.plan_again(blocked);
        let seen = Seen {
            asked: write.started,
            answered: situation.instant,
        };
        if let Some(unseen) = write.settles.take() {
            return self.fence_ended(unseen, result, seen);
        }

        // The claims that were really made take their slots again.
        self.release_slots(&write.batch);
        match result {
            Ok(Written::Stored { lanes, claimed }) => {
                self.stored(write, lanes, claimed, seen);
                WriteVerdict::Works
            }
            Ok(Written::Conflict { lanes, stale }) => {
                self.conflicted(write, lanes, &stale, seen);
                WriteVerdict::Answers
            }
            Err(error) => self.failed(write, error),
        }
    }

    fn release_slots(&mut self, batch: &Batch) {
        for instance in direct_claims(batch) {
            self.slots.release(instance.origin.deployment_id, 1);
        }
        for order in &batch.claim_orders {
            self.slots.release(order.lane_id, order.most as usize);
        }
    }

    fn stored(&mut self, write: Write, lanes: Vec<Lane>, claimed: Vec<Instance>, seen: Seen) {
        let batch = &write.batch;
        let claimed: Vec<_> = claimed.into_iter().map(Arc::new).collect();
        let lanes_now: HashMap<DeploymentId, &Lane> =
            lanes.iter().map(|lane| (lane.id, lane)).collect();
        for instance in direct_claims(batch).chain(&claimed) {
            let lane_id = instance.origin.deployment_id;
            let lane = lanes_now.get(&lane_id);
            self.slots.take(lane_id);
            self.effects.claims.push(ClaimedJob {
                instance: instance.clone(),
                revision: lane.map_or(0, |lane| lane.revision),
                unanswered_since: lane.and_then(|lane| lane.reachability.unanswered_since),
            });
        }
        self.note_whose_jobs_are_due(batch, &lanes_now, &claimed, seen);
        for lane in lanes {
            self.cache.insert_lane(lane, seen);
        }
        self.effects.pools_changed |= !batch.pools.is_empty();

        for instance in batch.added.iter().chain(&batch.changed).chain(&claimed) {
            self.cache.insert_instance(instance.clone(), seen);
            self.waiters.update(instance);
        }
        let mut again = Vec::new();
        for command in write.commands {
            let cached = command
                .tries
                .instance
                .and_then(|id| self.cache.instance(id));
            match cached.map(|cached| cached.instance.clone()) {
                Some(instance) => self.complete(command, &instance),
                // It changed nothing, and its copy of the instance has been forgotten since.
                None => again.push(command),
            }
        }
        self.plan_again(again);
        for id in write.holds.instances {
            self.forget_if_finished(id);
        }
    }

    /// Ends a command that has been carried out.
    pub(super) fn complete(&mut self, command: Command, instance: &Arc<Instance>) {
        if let Some(salvage) = command.salvage
            && instance.reply != Some(salvage.stored_as)
        {
            self.effects.salvage.push(*salvage);
        }
        if let Some(answer) = command.answer {
            self.waiters.add(instance, answer, command.received);
        }
    }

    pub(super) fn forget_if_finished(&mut self, id: InstanceId) {
        let Some(cached) = self.cache.instance(id) else {
            return;
        };
        if cached.instance.status == Status::DownSuccess {
            self.effects.torn_down.push(id);
        }
        if cached.instance.finished_at.is_some() {
            self.cache.forget_instance(id);
        }
    }

    /// A lane's due times also cover the jobs that embedded commands own. Without this, a process
    /// that cannot claim those would order them again and again.
    fn note_whose_jobs_are_due(
        &mut self,
        batch: &Batch,
        lanes: &HashMap<DeploymentId, &Lane>,
        claimed: &[Arc<Instance>],
        seen: Seen,
    ) {
        for change in &batch.lanes {
            let (Some(cached), Some(lane)) =
                (self.cache.lane_mut(change.id), lanes.get(&change.id))
            else {
                continue;
            };
            let order = batch
                .claim_orders
                .iter()
                .find(|order| order.lane_id == change.id);
            let got_any = || {
                claimed
                    .iter()
                    .any(|instance| instance.origin.deployment_id == change.id)
            };
            if order.is_some_and(|order| could_claim(order, lane) && !got_any()) {
                cached.passed_over_until = Some(seen.answered + PASSED_OVER_FOR);
            } else if change.due_at.iter().any(Option::is_some) {
                cached.passed_over_until = None;
            }
        }
    }

    fn conflicted(&mut self, write: Write, lanes: Vec<Lane>, stale: &[InstanceId], seen: Seen) {
        for id in &write.batch.lane_ids {
            if lanes.iter().all(|lane| lane.id != *id) {
                self.cache.forget_lane(*id);
            }
        }
        for lane in lanes {
            let change = write.batch.lanes.iter().find(|change| change.id == lane.id);
            let was_over_limit = change.is_some_and(|change| {
                change.checks_limit && change.counters.gauges.running > lane.room()
            });
            let id = lane.id;
            self.cache.insert_lane(lane, seen);
            if was_over_limit && let Some(cached) = self.cache.lane_mut(id) {
                cached.contended_until = Some(seen.answered + CONTENDED_FOR);
            }
        }
        for id in stale {
            self.cache.forget_stale_instance(*id);
        }
        let mut commands = write.commands;
        // New commands could keep bringing new conflicts, so a batch that meets a second one is split.
        let split = (commands.len() / 2).max(2);
        for command in &mut commands {
            command.tries.reads = 0;
            command.tries.conflicts += 1;
            if command.tries.conflicts > 1 {
                command.tries.batch_limit =
                    Some(split.min(command.tries.batch_limit.unwrap_or(split)));
            }
        }
        self.plan_again(commands);
    }

    fn failed(&mut self, write: Write, error: Error) -> WriteVerdict {
        let mut commands = write.commands;
        let trouble = error.trouble();
        if trouble == Trouble::Duplicate && look_for_earlier_tries(&mut commands) {
            self.plan_again(commands);
            return WriteVerdict::Answers;
        }
        if matches!(trouble, Trouble::Duplicate | Trouble::BadData) && !commands.is_empty() {
            self.find_command_at_fault(commands, &error);
            return WriteVerdict::Answers;
        }
        if error.is_busy() {
            // The write never began. A fence would only add to the crowd that waits for the lock.
            self.plan_again(commands);
            return WriteVerdict::Fails(error);
        }
        self.unseen
            .lanes
            .extend(write.batch.lanes.iter().map(|change| change.id));
        self.unseen
            .attempts
            .extend(write.batch.claimant.map(|claimant| claimant.attempt));
        self.unseen.commands.extend(commands);
        // A failover may have taken writes back, so no copy is trusted any more.
        self.cache = Cache::default();
        self.looks_for_work = true;
        WriteVerdict::Fails(error)
    }

    fn fence_ended(
        &mut self,
        mut unseen: Unseen,
        result: Result<Written, Error>,
        seen: Seen,
    ) -> WriteVerdict {
        let verdict = match result {
            Ok(Written::Stored { lanes, .. }) => {
                unseen.lanes.clear();
                for lane in lanes {
                    self.cache.insert_lane(lane, seen);
                }
                // A fence writes no instance, so it does not show that those can be written.
                WriteVerdict::Answers
            }
            Ok(Written::Conflict { lanes, .. }) => {
                // Nothing can be stored in a lane that has been removed, so it needs no fence.
                unseen.lanes = lanes.iter().map(|lane| lane.id).collect();
                WriteVerdict::Answers
            }
            Err(error) => WriteVerdict::Fails(error),
        };
        if !unseen.lanes.is_empty() {
            self.unseen.lanes.extend(unseen.lanes);
            self.unseen.attempts.extend(unseen.attempts);
            self.unseen.commands.splice(..0, unseen.commands);
            return verdict;
        }
        for command in &mut unseen.commands {
            command.tries.reads = 0;
            command.tries.may_be_stored = true;
        }
        self.plan_again(unseen.commands);
        self.claims_to_give_back.extend(unseen.attempts);
        verdict
    }

    /// The database has refused something in the batch. Halving finds the command that brought it.
    fn find_command_at_fault(&mut self, mut commands: Vec<Command>, error: &Error) {
        if let [alone] = &commands[..]
            && alone.tries.batch_limit == Some(1)
        {
            return self.store_less_of(commands.remove(0), error);
        }
        let half = commands.len().div_ceil(2);
        for command in &mut commands {
            command.tries.batch_limit = Some(half);
        }
        self.plan_again(commands);
    }

    /// Tries a refused command again without its call log, and then as a lost claim.
    fn store_less_of(&mut self, mut command: Command, error: &Error) {
        let instance = command.tries.instance.map(tracing::field::display);
        tracing::error!(%error, instance, "the database refused a write");
        let logged = command.calls.len();
        let has_reply = command.salvage.is_some();
        command.calls.retain(|call| has_reply && call.is_up());
        if command.calls.len() < logged {
            return self.to_plan.push_front(command);
        }
        if let Intent::Apply {
            event: Event::Report { outcome, .. },
            ..
        } = &mut command.intent
            && !matches!(outcome, Outcome::Lost)
        {
            *outcome = Outcome::Lost;
            command.calls.clear();
            return self.to_plan.push_front(command);
        }
        self.refuse(command, setpiece_core::Error::NotStored(error.to_string()));
    }
}

/// The jobs that the batch stores already claimed.
fn direct_claims(batch: &Batch) -> impl Iterator<Item = &Arc<Instance>> {
    let attempt = batch.claimant.map(|claimant| claimant.attempt);
    batch
        .added
        .iter()
        .chain(&batch.changed)
        .filter(move |instance| Some(instance.attempt) == attempt)
}

/// Whether the lane, as it is after the order, still has room and a due job of the kind ordered.
fn could_claim(order: &ClaimOrder, lane: &Lane) -> bool {
    let has_due_job = order.queues.iter().any(|wanted| {
        let due_at = lane.due_at[wanted.queue as usize];
        wanted.applies_to(lane) && due_at.is_some_and(|due_at| due_at <= wanted.due_by)
    });
    has_due_job && lane.room() > 0
}

/// Has each request with a key look for the instance that has that key. Returns whether there is any.
fn look_for_earlier_tries(commands: &mut [Command]) -> bool {
    let mut any = false;
    for command in commands {
        if let Intent::Create(new) = &command.intent
            && new.instance.idempotency_key().is_some()
        {
            command.tries.may_be_stored = true;
            command.tries.duplicates += 1;
            any |= command.tries.duplicates <= DUPLICATE_TRIES;
        }
    }
    any
}
