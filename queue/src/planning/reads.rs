//! Plans the next read, and takes its answer. One read serves every command that is waiting.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use setpiece_core::lifecycle::{Instance, Outcome, QueueName};
use setpiece_core::{AppId, DeploymentId, Error, InstanceId, RecipeId};
use setpiece_store::instance_not_found;
use setpiece_store::queue::{Found, Lookup, ReadyLookup};

use super::cache::{CachedPool, Seen};
use super::draft::Need;
use super::planner::{Planner, Read, Ticket};
use super::situation::Situation;
use crate::command::{Command, Intent, NewInstance};

/// How many instances one read asks for at most.
const READ_INSTANCES: usize = 512;
/// A pool is read this far past what is needed now, for the requests that follow.
const POOL_READ_AHEAD: usize = 16;

/// The instances that a read has found.
struct Instances {
    by_id: HashMap<InstanceId, Arc<Instance>>,
    by_key: HashMap<(AppId, String), Arc<Instance>>,
}

impl Planner {
    /// Has the next reads look for what other processes have done, should no notice have come.
    pub fn poll(&mut self, situation: Situation) {
        self.looks_for_work = true;
        for instance in self.waiters.instances() {
            if instance.claimed_by() != Some(situation.lease) {
                self.to_refresh.insert(instance.id);
            }
        }
    }

    /// The next read to make, if anything is needed.
    pub fn next_read(&mut self, situation: Situation) -> Option<(Ticket, Arc<Lookup>)> {
        let count = self.to_read.len().min(READ_INSTANCES);
        let commands: Vec<_> = self.to_read.drain(..count).collect();
        let mut lookup = Lookup {
            attempts: std::mem::take(&mut self.claims_to_give_back),
            ..Lookup::default()
        };
        for (command, need) in &commands {
            add_need(&mut lookup, command, need);
        }
        while lookup.instances.len() < READ_INSTANCES
            && let Some(id) = self.to_refresh.pop_first()
        {
            lookup.instances.push(id);
        }
        // Looking for work costs a round trip, which those who wait for a read should not pay for.
        let is_needed =
            !commands.is_empty() || !lookup.instances.is_empty() || !lookup.attempts.is_empty();
        if !is_needed {
            lookup.lanes_with_work =
                std::mem::take(&mut self.looks_for_work) && self.slots.work.concurrency > 0;
            if !lookup.lanes_with_work {
                return None;
            }
        }
        lookup.instances.sort_unstable();
        lookup.lanes.sort_unstable();
        lookup.lanes.dedup();

        let ticket = self.next_ticket();
        let lookup = Arc::new(lookup);
        self.reads.insert(
            ticket,
            Read {
                lookup: lookup.clone(),
                commands,
                started: situation.instant,
            },
        );
        Some((ticket, lookup))
    }

    /// What it was to read is asked for again.
    pub fn read_failed(&mut self, ticket: Ticket) {
        if let Some(read) = self.reads.remove(&ticket) {
            self.claims_to_give_back.extend(&read.lookup.attempts);
            self.to_read.extend(read.commands);
        }
    }

    pub fn read_ended(&mut self, ticket: Ticket, found: Found, situation: Situation) {
        let Some(read) = self.reads.remove(&ticket) else {
            return;
        };
        let seen = Seen {
            asked: read.started,
            answered: situation.instant,
        };
        let lanes: HashSet<DeploymentId> = found.lanes.iter().map(|lane| lane.id).collect();
        for lane in found.lanes {
            self.cache.insert_lane(lane, seen);
        }
        for pool in &read.lookup.pools {
            self.cache.insert_pool(
                pool.lane_id,
                pool.recipe_id,
                ready_in(pool, &found.instances),
            );
        }
        let mut instances = Instances {
            by_id: HashMap::default(),
            by_key: HashMap::default(),
        };
        for instance in found.instances.into_iter().map(Arc::new) {
            self.cache.insert_instance(instance.clone(), seen);
            self.waiters.update(&instance);
            if read.lookup.attempts.contains(&instance.attempt) {
                self.submit(Command::report(
                    &instance,
                    Outcome::Unused,
                    situation.instant,
                ));
            }
            if !read.lookup.keys.is_empty()
                && let Some(key) = key_of(&instance)
            {
                instances.by_key.insert(key, instance.clone());
            }
            instances.by_id.insert(instance.id, instance);
        }

        let mut again = Vec::new();
        for (command, need) in read.commands {
            again.extend(self.resume(command, &need, &instances, &lanes));
        }
        for command in &again {
            // It is about to be planned on this copy, even if the instance has finished.
            if let Some(id) = command.instance_id() {
                instances.by_id.remove(&id);
            }
        }
        for id in instances.by_id.into_keys() {
            self.forget_if_finished(id);
        }
        self.plan_again(again);
    }

    /// Ends the command if the read has settled it. Otherwise gives it back, to be planned again.
    fn resume(
        &mut self,
        mut command: Command,
        need: &Need,
        instances: &Instances,
        lanes: &HashSet<DeploymentId>,
    ) -> Option<Command> {
        match need {
            Need::Instance(id) => {
                let Some(instance) = instances
                    .by_id
                    .get(id)
                    .filter(|found| may_see(&command, found))
                else {
                    self.refuse(command, instance_not_found(*id));
                    return None;
                };
                if let Intent::Watch { .. } = command.intent {
                    self.complete(command, instance);
                    return None;
                }
            }
            Need::Lanes(ids) => {
                if !ids.iter().all(|id| lanes.contains(id)) {
                    self.refuse(command, Error::stale());
                    return None;
                }
            }
            Need::EarlierTry => {
                if let Intent::Create(new) = &command.intent
                    && let Some(earlier) = earlier_try(new, command.tries.instance, instances)
                {
                    self.complete(command, earlier);
                    return None;
                }
                command.tries.may_be_stored = false;
                return Some(command);
            }
            Need::Pool(..) => {}
        }
        command.tries.reads += 1;
        Some(command)
    }
}

fn add_need(lookup: &mut Lookup, command: &Command, need: &Need) {
    match need {
        Need::Instance(id) => lookup.instances.push(*id),
        Need::Lanes(ids) => lookup.lanes.extend(ids),
        Need::Pool(lane_id, recipe_id) => want_one_more(lookup, *lane_id, *recipe_id),
        Need::EarlierTry => {
            let Intent::Create(new) = &command.intent else {
                return;
            };
            match key_of(&new.instance) {
                Some(key) => lookup.keys.push(key),
                None => lookup.instances.extend(command.tries.instance),
            }
        }
    }
}

fn want_one_more(lookup: &mut Lookup, lane_id: DeploymentId, recipe_id: RecipeId) {
    match lookup
        .pools
        .iter_mut()
        .find(|pool| pool.lane_id == lane_id && pool.recipe_id == recipe_id)
    {
        Some(pool) => pool.most += 1,
        None => lookup.pools.push(ReadyLookup {
            lane_id,
            recipe_id,
            most: 1 + POOL_READ_AHEAD,
        }),
    }
}

fn ready_in(pool: &ReadyLookup, instances: &[Instance]) -> CachedPool {
    let mut ready = Vec::new();
    for instance in instances {
        let is_of_pool = instance.origin.deployment_id == pool.lane_id
            && instance.origin.recipe_id == pool.recipe_id;
        if is_of_pool && instance.queue() == Some(QueueName::Ready) {
            ready.push(instance.id);
        }
    }
    CachedPool {
        is_whole: ready.len() < pool.most,
        ready,
    }
}

fn key_of(instance: &Instance) -> Option<(AppId, String)> {
    Some((
        instance.origin.app_id,
        instance.idempotency_key()?.to_owned(),
    ))
}

fn may_see(command: &Command, instance: &Instance) -> bool {
    match command.intent {
        Intent::Apply { app_id, .. } | Intent::Watch { app_id, .. } => {
            app_id.is_none_or(|id| id == instance.origin.app_id)
        }
        Intent::Create(_) | Intent::Refill(_) => true,
    }
}

/// The instance that this request has got already. `tried` is the one that its last write was about.
fn earlier_try<'a>(
    new: &NewInstance,
    tried: Option<InstanceId>,
    instances: &'a Instances,
) -> Option<&'a Arc<Instance>> {
    if let Some(key) = key_of(&new.instance) {
        return instances.by_key.get(&key);
    }
    let stored = instances.by_id.get(&tried?)?;
    let was_handed_over = stored.attempt == new.instance.attempt;
    if stored.id == new.instance.id || was_handed_over {
        Some(stored)
    } else {
        None
    }
}
