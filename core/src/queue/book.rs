//! What this process knows of lanes and their open instances, so that a commit seldom needs a read.
//!
//! All that is known of a lane holds exactly while its stored version is the one noted here, and
//! every commit checks that. When another process has written, the lane starts a new epoch with
//! nothing known.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

use super::Tally;
use crate::clock::Millis;
use crate::lifecycle::{Instance, Line};
use crate::store::entity::lane;
use crate::{InstanceId, Result, json};

/// Beyond this many instances that are not being worked on, the book starts afresh.
const IDLE_INSTANCES: usize = 20_000;

pub type Place = (Millis, InstanceId);

#[derive(Default)]
pub struct Book {
    lanes: HashMap<Uuid, Lane>,
    instances: HashMap<InstanceId, (u64, Arc<Instance>)>,
    last_epoch: u64,
    /// Set in an embedded command, which works only its own jobs.
    pub owner: Option<Uuid>,
}

pub struct Lane {
    pub row: lane::Model,
    pub tally: Tally,
    /// Another process wrote here last, so a commit that does not lock first would likely lose.
    pub is_contended: bool,
    epoch: u64,
    lines: [KnownLine; 4],
}

#[derive(Default)]
struct KnownLine {
    places: BTreeSet<Place>,
    /// No place up to this one is missing.
    horizon: Option<Place>,
}

/// What is at the front of a line.
pub enum Front {
    Due(Place),
    NothingDue,
    Unknown,
}

impl Lane {
    pub fn front(&self, line: Line, now: Millis) -> Front {
        let known = &self.lines[line as usize];
        let is_whole = self.knows_whole(line);
        match known
            .places
            .first()
            .filter(|place| is_whole || Some(**place) <= known.horizon)
        {
            Some(place) if place.0 <= now => Front::Due(*place),
            Some(_) => Front::NothingDue,
            None if is_whole || known.horizon.is_some_and(|(due_at, _)| due_at > now) => {
                Front::NothingDue
            }
            None => Front::Unknown,
        }
    }

    /// Whether `count` due jobs could be claimed from this line without a read, if it has as many.
    pub fn knows_front(&self, line: Line, count: usize, now: Millis) -> bool {
        let known = &self.lines[line as usize];
        self.knows_whole(line)
            || known.horizon.is_some_and(|horizon| {
                horizon.0 > now || known.places.range(..=horizon).take(count).count() == count
            })
    }

    pub fn knows_whole(&self, line: Line) -> bool {
        self.lines[line as usize].places.len() as i64 == self.tally.waiting_in(line)
    }

    pub fn places(&self, line: Line) -> impl Iterator<Item = InstanceId> {
        self.lines[line as usize].places.iter().map(|(_, id)| *id)
    }

    /// The row to store for its next version.
    pub fn next_row(&self) -> lane::Model {
        let (queued, running) = (self.tally.queued() as i32, self.tally.running as i32);
        let pooled = self
            .tally
            .pools
            .values()
            .map(|pool| (pool.ready + pool.filling) as i32)
            .sum();
        lane::Model {
            version: self.row.version + 1,
            queued,
            running,
            pooled,
            tally: json::text(&self.tally),
            ..self.row
        }
    }
}

impl Book {
    pub fn lane(&self, id: Uuid) -> Option<&Lane> {
        self.lanes.get(&id)
    }

    pub fn lane_mut(&mut self, id: Uuid) -> Option<&mut Lane> {
        self.lanes.get_mut(&id)
    }

    /// Takes in a lane's row as it was just read.
    pub fn adopt(&mut self, row: lane::Model, is_locked: bool) -> Result<()> {
        match self.lanes.get_mut(&row.id) {
            Some(lane) if lane.row.version == row.version => lane.is_contended &= !is_locked,
            known => {
                let is_contended = known.is_some();
                self.last_epoch += 1;
                let lane = Lane {
                    tally: Tally::of(&row)?,
                    row,
                    is_contended,
                    epoch: self.last_epoch,
                    lines: Default::default(),
                };
                self.lanes.insert(lane.row.id, lane);
            }
        }
        Ok(())
    }

    pub fn forget_lane(&mut self, id: Uuid) {
        self.lanes.remove(&id);
    }

    pub fn forget_all(&mut self) {
        self.lanes.clear();
        self.instances = HashMap::default();
    }

    pub fn keep_small(&mut self, busy: usize) {
        if self.instances.len() > IDLE_INSTANCES + busy {
            self.forget_all();
        }
    }

    pub fn instance(&self, id: InstanceId) -> Option<&Arc<Instance>> {
        let (epoch, instance) = self.instances.get(&id)?;
        (self.lanes.get(&instance.deployment_id)?.epoch == *epoch).then_some(instance)
    }

    /// An instance never changes lanes, so even a stale copy tells.
    pub fn lane_of(&self, id: InstanceId) -> Option<Uuid> {
        self.instances
            .get(&id)
            .map(|(_, instance)| instance.deployment_id)
    }

    /// Notes a row that was read without its lane's lock.
    pub fn glimpse(&mut self, instance: Arc<Instance>) {
        if self.instance(instance.id).is_none() {
            self.instances.insert(instance.id, (0, instance));
        }
    }

    /// Notes a row that was read with its lane locked, unless a newer copy is here.
    pub fn learn(&mut self, instance: Instance) {
        if self.instance(instance.id).is_none() {
            self.put(Arc::new(instance));
        }
    }

    pub fn learn_front(&mut self, lane: Uuid, line: Line, front: Vec<Instance>, asked_for: usize) {
        let last = front
            .get(asked_for - 1)
            .and_then(place)
            .map(|(_, place)| place);
        front.into_iter().for_each(|instance| self.learn(instance));
        if let Some(lane) = self.lanes.get_mut(&lane) {
            lane.lines[line as usize].horizon =
                Some(last.unwrap_or((Millis::MAX, Uuid::max().into())));
        }
    }

    /// Returns the copy that it replaces, if that one held.
    pub fn put(&mut self, instance: Arc<Instance>) -> Option<Arc<Instance>> {
        let lane = self.lanes.get_mut(&instance.deployment_id)?;
        let new_place = place(&instance)
            .filter(|(line, _)| *line == Line::Ready || instance.owner == self.owner);
        let old = self
            .instances
            .insert(instance.id, (lane.epoch, instance))
            .filter(|(epoch, _)| *epoch == lane.epoch)
            .map(|(_, old)| old);
        if let Some((line, place)) = old.as_deref().and_then(place) {
            lane.lines[line as usize].places.remove(&place);
        }
        if let Some((line, place)) = new_place {
            lane.lines[line as usize].places.insert(place);
        }
        old
    }

    /// Retention may remove a finished instance without its lane's lock, so none is kept.
    pub fn drop_if_finished(&mut self, id: InstanceId) {
        if self
            .instances
            .get(&id)
            .is_some_and(|(_, instance)| instance.finished_at.is_some())
        {
            self.instances.remove(&id);
        }
    }
}

fn place(instance: &Instance) -> Option<(Line, Place)> {
    Some((instance.line?, (instance.due_at?, instance.id)))
}
