//! This process's own limit on calls, shared fairly between deployments.

use foldhash::HashMap;
use setpiece_core::DeploymentId;

use crate::role::Work;

/// A slot is taken when a claim is planned, and freed when the call ends or the claim falls through.
#[derive(Default)]
pub struct Slots {
    pub work: Work,
    taken: HashMap<DeploymentId, usize>,
    total: usize,
}

impl Slots {
    pub fn new(work: Work) -> Self {
        Self {
            work,
            ..Self::default()
        }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn taken_by(&self, lane: DeploymentId) -> usize {
        self.taken.get(&lane).copied().unwrap_or(0)
    }

    /// The last slots are kept for deployments that have none, so that hanging ones cannot take all.
    pub fn has_one_for(&self, lane: DeploymentId, lane_count: usize) -> bool {
        let free = self.work.concurrency.saturating_sub(self.total);
        if !self.taken.contains_key(&lane) {
            return free > 0;
        }
        let idle_lanes = lane_count.saturating_sub(self.taken.len());
        let kept = idle_lanes.min(self.work.concurrency.div_ceil(4));
        free > kept
    }

    pub fn take(&mut self, lane: DeploymentId) {
        *self.taken.entry(lane).or_default() += 1;
        self.total += 1;
    }

    pub fn release(&mut self, lane: DeploymentId, count: usize) {
        let left = self.taken_by(lane) - count;
        if left == 0 {
            self.taken.remove(&lane);
        } else {
            self.taken.insert(lane, left);
        }
        self.total -= count;
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn busy_deployments_leave_room_for_an_idle_one_but_a_lone_one_gets_all() {
        let fill = |lane_count, busy: u128| {
            let mut slots = Slots::new(Work {
                ups: true,
                downs: true,
                concurrency: 16,
            });
            for lane in (0..busy).map(Uuid::from_u128).map(DeploymentId) {
                while slots.has_one_for(lane, lane_count) {
                    slots.take(lane);
                }
            }
            slots
        };
        assert_eq!(fill(1, 1).total(), 16);
        assert_eq!(fill(4, 3).total(), 15);
        assert!(fill(4, 3).has_one_for(DeploymentId(Uuid::max()), 4));
    }
}
