//! This process's own limit on calls, shared fairly between deployments.

use foldhash::HashMap;
use uuid::Uuid;

use crate::lifecycle::Line;

/// What a process takes from the queue.
#[derive(Debug, Default, Clone, Copy)]
pub struct Work {
    pub ups: bool,
    pub downs: bool,
    pub concurrency: usize,
}

#[derive(Default)]
pub struct Slots {
    pub work: Work,
    pub lane_count: usize,
    taken: HashMap<Uuid, usize>,
    total: usize,
    turn: u32,
}

impl Slots {
    pub fn new(work: Work) -> Self {
        Self {
            work,
            ..Self::default()
        }
    }

    pub fn works(&self, line: Line) -> bool {
        if line == Line::Downs {
            self.work.downs
        } else {
            self.work.ups
        }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn turn(&self) -> u32 {
        self.turn
    }

    pub fn taken_by(&self, lane: Uuid) -> usize {
        self.taken.get(&lane).copied().unwrap_or(0)
    }

    /// The last slots are kept for deployments that have none, so that hanging ones cannot take all.
    pub fn free_for(&self, lane: Uuid) -> usize {
        let free = self.work.concurrency.saturating_sub(self.total);
        let is_idle = !self.taken.contains_key(&lane);
        let kept = self
            .lane_count
            .saturating_sub(self.taken.len() + usize::from(is_idle))
            .min(self.work.concurrency.div_ceil(4));
        free.saturating_sub(kept)
            .max(usize::from(is_idle).min(free))
    }

    pub fn take(&mut self, lane: Uuid) {
        *self.taken.entry(lane).or_default() += 1;
        (self.total, self.turn) = (self.total + 1, self.turn.wrapping_add(1));
    }

    pub fn release(&mut self, lane: Uuid) {
        self.total -= 1;
        match self.taken.get_mut(&lane) {
            Some(taken) if *taken > 1 => *taken -= 1,
            _ => _ = self.taken.remove(&lane),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_deployments_leave_room_for_an_idle_one_but_a_lone_one_gets_all() {
        let fill = |lane_count, busy: u128| {
            let mut slots = Slots {
                lane_count,
                ..Slots::new(Work {
                    ups: true,
                    downs: true,
                    concurrency: 16,
                })
            };
            for lane in (0..busy).map(Uuid::from_u128) {
                while slots.free_for(lane) > 0 {
                    slots.take(lane);
                }
            }
            slots
        };
        assert_eq!(fill(1, 1).total(), 16);
        assert_eq!(fill(4, 3).free_for(Uuid::max()), 1);
    }
}
