//! One commit: read what the book lacks, plan, and write.
//!
//! If the book knows enough, the round is a single write that checks the lanes' versions. If it
//! does not, or another process has been writing, the lanes are locked first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use super::book::Book;
use super::command::{Command, Intent, PoolUse};
use super::hints::Hint;
use super::plan::{self, Changes, Next, Plan};
use super::slots::Slots;
use crate::lifecycle::{Instance, Line, Status};
use crate::store::Store;
use crate::store::link::{Link, Writes};
use crate::{InstanceId, Result};

/// A line is read this far past what can be claimed now, since slots free up one by one.
const READ_AHEAD: usize = 16;
const READ_AT_MOST: usize = 1_024;

pub struct Round<'a> {
    pub store: &'a Store,
    pub link: &'a mut Link,
    pub book: &'a mut Book,
    pub slots: &'a mut Slots,
    /// The lease to claim under, if it is good.
    pub lease: Option<Uuid>,
    /// Whom hints come from, if anyone may be listening.
    pub sender: Option<Uuid>,
    /// An earlier write may still be on its way. Moving the lanes on makes it fail.
    pub fences: bool,
    pub result: &'a mut RoundResult,
}

/// Kept apart from the round, so that it is still there after an error or a time-out.
#[derive(Default)]
pub struct RoundResult {
    pub lanes: Vec<Uuid>,
    pub removed_lanes: Vec<Uuid>,
    pub answers: Vec<Result<InstanceId>>,
    pub changes: Changes,
    pub claims: Vec<Arc<Instance>>,
}

impl Round<'_> {
    /// Returns false if a lane had moved on, in which case nothing was written.
    pub async fn run(mut self, commands: &mut [Command], backlog: Vec<Uuid>) -> Result<bool> {
        let is_locked = self.link.needs_transaction() || !self.knows_enough(commands, &backlog);
        if is_locked {
            self.link.begin().await?;
            let unplaced = commands
                .iter()
                .filter(|command| lanes_of(command, self.book).is_empty())
                .filter_map(Command::needs);
            let unplaced: Vec<_> = unplaced.map(InstanceId::key).collect();
            self.link
                .instances(&unplaced)
                .await?
                .into_iter()
                .for_each(|instance| self.book.glimpse(Arc::new(instance)));
        }
        let lanes: BTreeSet<_> = commands
            .iter()
            .flat_map(|command| lanes_of(command, self.book))
            .chain(backlog)
            .collect();
        self.result.lanes = lanes.into_iter().collect();
        if is_locked {
            self.lock_and_read(commands).await?;
        }

        let mut plan = Plan {
            book: self.book,
            now: self.store.now(),
            changes: Changes::default(),
        };
        self.result.answers = commands
            .iter_mut()
            .map(|command| plan.apply(&mut command.intent))
            .collect();
        if let Some(lease) = self.lease {
            if is_locked {
                read_fronts(self.link, &mut plan, self.slots, &self.result.lanes).await?;
            }
            plan.claim(&self.result.lanes, self.slots, lease);
        }
        self.result.changes = plan.changes;
        self.result.claims = self
            .result
            .changes
            .claims
            .iter()
            .filter_map(|id| self.book.instance(*id))
            .cloned()
            .collect();
        if self.fences {
            self.result.changes.lanes.extend(&self.result.lanes);
        }

        let writes = self.writes(commands);
        let is_idle = is_locked && writes.lanes.is_empty() && writes.calls.is_empty();
        let is_written = is_idle || self.link.write(&writes).await?;
        self.link.commit().await?;
        for row in writes.lanes {
            self.book
                .lane_mut(row.id)
                .into_iter()
                .for_each(|lane| lane.row.version = row.version);
        }
        Ok(is_written)
    }

    fn knows_enough(&self, commands: &[Command], backlog: &[Uuid]) -> bool {
        let now = self.store.now();
        let quiet_lane = |id| self.book.lane(id).filter(|lane| !lane.is_contended);
        let knows_command = |command: &Command| {
            command
                .needs()
                .is_none_or(|id| self.book.instance(id).is_some())
                && lanes_of(command, self.book)
                    .into_iter()
                    .all(|id| quiet_lane(id).is_some())
        };
        commands.iter().all(knows_command)
            && self.unread_pools(commands).is_empty()
            && backlog.iter().all(|id| {
                quiet_lane(*id)
                    .is_some_and(|lane| !matches!(plan::next(lane, self.slots, now), Next::Read))
            })
    }

    /// The pools, by lane and recipe, that have more takers than ready instances in the book.
    fn unread_pools(&self, commands: &[Command]) -> BTreeMap<(Uuid, Uuid), usize> {
        let mut takers = BTreeMap::new();
        for command in commands {
            if let Intent::Request { request, .. } = &command.intent
                && matches!(request.pool, PoolUse::Take { .. })
            {
                *takers
                    .entry((request.instance.deployment_id, request.instance.recipe_id))
                    .or_default() += 1;
            }
        }
        takers.retain(|(lane, recipe_id), takers| {
            self.book.lane(*lane).is_some_and(|lane| {
                let known = lane.places(Line::Ready).filter(|id| {
                    self.book
                        .instance(*id)
                        .is_some_and(|ready| ready.recipe_id == *recipe_id)
                });
                !lane.knows_whole(Line::Ready) && known.take(*takers).count() < *takers
            })
        });
        takers
    }

    async fn lock_and_read(&mut self, commands: &[Command]) -> Result<()> {
        let rows = self.link.lock_lanes(&self.result.lanes).await?;
        let found: foldhash::HashSet<_> = rows.iter().map(|row| row.id).collect();
        self.result.removed_lanes = self
            .result
            .lanes
            .extract_if(.., |id| !found.contains(id))
            .collect();
        self.result
            .removed_lanes
            .iter()
            .for_each(|id| self.book.forget_lane(*id));
        rows.into_iter()
            .try_for_each(|row| self.book.adopt(row, true))?;

        let missing: Vec<_> = commands
            .iter()
            .filter_map(Command::needs)
            .filter(|id| self.book.instance(*id).is_none())
            .map(InstanceId::key)
            .collect();
        for instance in self
            .link
            .lock_instances(&missing)
            .await?
            .into_iter()
            .filter(|instance| found.contains(&instance.deployment_id))
        {
            self.book.learn(instance);
        }
        for ((lane, recipe_id), takers) in self.unread_pools(commands) {
            self.link
                .ready(lane, recipe_id, takers + READ_AHEAD)
                .await?
                .into_iter()
                .for_each(|instance| self.book.learn(instance));
        }
        Ok(())
    }

    fn writes<'c>(&self, commands: &'c [Command]) -> Writes<'c> {
        let (book, changes) = (&*self.book, &self.result.changes);
        let answered = commands
            .iter()
            .zip(&self.result.answers)
            .filter(|(_, answer)| answer.is_ok());
        let mut writes = Writes {
            planned_on: self
                .result
                .lanes
                .iter()
                .filter_map(|id| Some((*id, book.lane(*id)?.row.version)))
                .collect(),
            lanes: changes
                .lanes
                .iter()
                .filter_map(|id| Some(book.lane(*id)?.next_row()))
                .collect(),
            calls: answered.flat_map(|(command, _)| &command.calls).collect(),
            ..Writes::default()
        };
        for (instance, is_new) in changes
            .instances
            .iter()
            .filter_map(|(id, is_new)| Some((book.instance(*id)?, *is_new)))
        {
            match (is_new, &instance.variables) {
                (true, _) => writes.added.push(instance.clone()),
                (false, None) => writes.changed.push(instance.clone()),
                // They never change, and can be large.
                (false, Some(_)) => writes.changed.push(Arc::new(Instance {
                    variables: None,
                    ..Instance::clone(instance)
                })),
            }
        }
        // In key order, neighbouring rows share their pages.
        writes.added.sort_unstable_by_key(|instance| instance.id);
        writes.changed.sort_unstable_by_key(|instance| instance.id);
        if let Some(sender) = self.sender {
            let is_news = |instance: &&Arc<Instance>| {
                instance.status != Status::Requested && instance.job.is_none()
            };
            let changed = writes
                .changed
                .iter()
                .filter(is_news)
                .map(|instance| instance.id)
                .collect();
            writes.hints = Hint {
                sender,
                has_work: writes
                    .lanes
                    .iter()
                    .any(|lane| lane.queued > 0 && lane.running < lane.max_concurrent),
                changed,
            }
            .payloads();
        }
        writes
    }
}

fn lanes_of(command: &Command, book: &Book) -> Vec<Uuid> {
    match &command.intent {
        Intent::Request { request, .. } => request
            .cap
            .iter()
            .flat_map(|(_, lanes)| lanes)
            .copied()
            .chain([request.instance.deployment_id])
            .collect(),
        Intent::Event { id, lane, .. } => lane.or_else(|| book.lane_of(*id)).into_iter().collect(),
    }
}

async fn read_fronts(
    link: &mut Link,
    plan: &mut Plan<'_>,
    slots: &Slots,
    lanes: &[Uuid],
) -> Result<()> {
    for (id, line) in lanes
        .iter()
        .flat_map(|id| [Line::Downs, Line::Ups, Line::Refills].map(|line| (*id, line)))
    {
        let Some(lane) = plan.book.lane(id).filter(|lane| {
            slots.works(line) && !matches!(plan::next(lane, slots, plan.now), Next::Nothing)
        }) else {
            continue;
        };
        let room = plan::room(lane, slots).min(READ_AT_MOST);
        if !lane.knows_front(line, room, plan.now) {
            let count = room + READ_AHEAD;
            plan.book.learn_front(
                id,
                line,
                link.front(id, line, plan.book.owner, count).await?,
                count,
            );
        }
    }
    Ok(())
}
