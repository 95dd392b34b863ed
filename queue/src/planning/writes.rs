//! Plans the next batch.

use std::sync::Arc;

use setpiece_core::InstanceId;
use setpiece_store::queue::{Batch, Claimant, LaneChange};

use super::draft::{Draft, LeftOut, Need};
use super::in_flight::Holds;
use super::planner::{Planner, Ticket, Write};
use super::situation::Situation;
use crate::command::{Command, Intent};

/// A batch takes no more commands once it has this many bytes. One command alone can be larger.
const BATCH_BYTES: usize = 1 << 20;
/// Only one batch with a command of this size is in flight at a time. On a slow link, that leaves
/// connections free for everything else.
const LARGE_COMMAND_BYTES: usize = 256 << 10;

impl Planner {
    /// The next batch to write, if there is anything to do.
    pub fn next_write(&mut self, situation: Situation) -> Option<(Ticket, Arc<Batch>)> {
        if self.writes.values().any(|write| write.settles.is_some()) {
            return None;
        }
        if !self.unseen.lanes.is_empty() {
            return Some(self.start_fence(situation));
        }
        let may_claim = situation.holds_lease && self.slots.work.concurrency > 0;
        if self.to_plan.is_empty() && (!may_claim || self.cache.backlog().is_empty()) {
            return None;
        }
        self.cache.keep_small(
            self.slots.total() + self.waiters.len() + self.to_plan.len() + self.blocked.len(),
        );
        self.plan_batch(situation, may_claim)
    }

    /// A batch that changes nothing, and so shows whether writing works.
    pub fn test_write(&mut self, situation: Situation) -> (Ticket, Arc<Batch>) {
        let ticket = self.next_ticket();
        self.start(
            ticket,
            Write::new(Batch::default(), Vec::new(), Holds::default(), situation),
        )
    }

    fn plan_batch(
        &mut self,
        situation: Situation,
        may_claim: bool,
    ) -> Option<(Ticket, Arc<Batch>)> {
        let ticket = self.next_ticket();
        let is_large = |command: &Command| command.bytes() >= LARGE_COMMAND_BYTES;
        let mut draft = Draft::new(&self.cache, &self.in_flight, situation);
        let mut commands = Vec::new();
        let mut refused = Vec::new();
        let mut limit = situation.batch_size;
        let mut bytes = 0;
        while commands.len() < limit && bytes < BATCH_BYTES {
            let fits = |next: &mut Command| {
                next.tries
                    .batch_limit
                    .is_none_or(|own| commands.len() < own)
            };
            let Some(mut command) = self.to_plan.pop_front_if(fits) else {
                break;
            };
            let must_wait = is_large(&command)
                && self
                    .writes
                    .values()
                    .any(|write| write.commands.iter().any(is_large));
            let step = if must_wait {
                Err(LeftOut::Blocked)
            } else {
                add_to(&mut draft, &mut command)
            };
            match step {
                Ok(id) => {
                    command.tries.instance = Some(id);
                    limit = limit.min(command.tries.batch_limit.unwrap_or(limit));
                    bytes += command.bytes();
                    commands.push(command);
                }
                Err(LeftOut::Needs(need)) => self.to_read.push_back((command, need)),
                Err(LeftOut::Blocked) => self.blocked.push(command),
                Err(LeftOut::Refused(error)) => refused.push((command, error)),
            }
        }

        // A command that is alone because it keeps failing must not be blamed for a claim's fault.
        let mut claimant = None;
        if may_claim && limit > 1 {
            let own = Claimant {
                lease: situation.lease,
                owner: situation.owner,
                attempt: ticket.attempt(),
            };
            draft.claim_jobs(&mut self.slots, own);
            claimant = Some(own);
        }
        let (mut batch, holds) = draft.finish();
        for (command, error) in refused {
            self.refuse(command, error);
        }
        if batch.lanes.is_empty() {
            return None;
        }
        batch.claimant = claimant;
        for command in &commands {
            batch.calls.extend(command.calls.iter().cloned());
        }
        for order in &batch.claim_orders {
            if let Some(cached) = self.cache.lane_mut(order.lane_id) {
                cached.claims_ordered += order.most;
                cached.forget_announced_jobs();
            }
        }
        Some(self.start(ticket, Write::new(batch, commands, holds, situation)))
    }

    /// A fence raises the versions of lanes. A batch that is still on its way to them can then no
    /// longer be stored, so what is read afterwards is the last word on it.
    fn start_fence(&mut self, situation: Situation) -> (Ticket, Arc<Batch>) {
        let unseen = std::mem::take(&mut self.unseen);
        let mut batch = Batch::default();
        for id in &unseen.lanes {
            batch.lane_ids.push(*id);
            batch.lanes.push(LaneChange {
                raises_version: true,
                ..LaneChange::new(*id, None)
            });
        }
        let mut write = Write::new(batch, Vec::new(), Holds::default(), situation);
        write.settles = Some(unseen);
        let ticket = self.next_ticket();
        self.start(ticket, write)
    }

    fn start(&mut self, ticket: Ticket, write: Write) -> (Ticket, Arc<Batch>) {
        let batch = write.batch.clone();
        self.in_flight.add(&write.holds);
        self.writes.insert(ticket, write);
        (ticket, batch)
    }
}

impl Write {
    fn new(batch: Batch, commands: Vec<Command>, holds: Holds, situation: Situation) -> Self {
        Self {
            batch: Arc::new(batch),
            commands,
            holds,
            started: situation.instant,
            settles: None,
        }
    }
}

/// Returns the id of the instance that the command is about.
fn add_to(draft: &mut Draft, command: &mut Command) -> Result<InstanceId, LeftOut> {
    match &command.intent {
        Intent::Create(new) => draft.create(new, &mut command.tries),
        Intent::Refill(refill) => draft.refill(refill, &command.tries),
        Intent::Apply { id, app_id, event } => draft.apply(*id, *app_id, event, &command.tries),
        Intent::Watch { id, .. } => Err(LeftOut::Needs(Need::Instance(*id))),
    }
}
