//! What a commit tells other processes. It is only a hint: polling alone keeps everything moving.

use std::fmt::Write;

use setpiece_core::{DeploymentId, InstanceId, LeaseId};
use uuid::Uuid;

/// A NOTIFY's payload must be shorter than 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_900;

#[derive(Debug, Default, PartialEq)]
pub struct Notice {
    /// Lanes with jobs that the sender leaves to others, and how many.
    pub work: Vec<(DeploymentId, i64)>,
    /// Instances that someone may be waiting for.
    pub changed: Vec<InstanceId>,
}

impl Notice {
    /// Each payload is the sender, and then words: `LANE=COUNT` for work, and an id for a change.
    pub fn payloads(&self, sender: LeaseId) -> Vec<String> {
        let mut payloads = Vec::new();
        for (lane, count) in &self.work {
            _ = write!(
                with_room(&mut payloads, sender),
                " {}={count}",
                lane.0.simple()
            );
        }
        for id in &self.changed {
            _ = write!(with_room(&mut payloads, sender), " {}", id.key().simple());
        }
        payloads
    }

    /// Gives the sender too. A process that has just started sends an empty payload.
    pub fn parse(payload: &str) -> (Option<LeaseId>, Self) {
        let mut words = payload.split(' ');
        let sender = words.next().and_then(|word| word.parse().ok()).map(LeaseId);
        let mut notice = Self::default();
        for word in words {
            let (id, count) = word.split_once('=').unwrap_or((word, ""));
            let Ok(id) = id.parse::<Uuid>() else {
                continue;
            };
            match count.parse() {
                Ok(count) => notice.work.push((DeploymentId(id), count)),
                Err(_) => notice.changed.push(InstanceId::from_key(id)),
            }
        }
        (sender, notice)
    }
}

/// The last payload, or a new one if that is full.
fn with_room(payloads: &mut Vec<String>, sender: LeaseId) -> &mut String {
    if payloads
        .last()
        .is_none_or(|last| last.len() >= PAYLOAD_BYTES)
    {
        payloads.push(sender.0.simple().to_string());
    }
    let last = payloads.len() - 1;
    &mut payloads[last]
}

#[cfg(test)]
mod tests {
    use setpiece_core::Timestamp;

    use super::*;

    #[test]
    fn a_large_batch_arrives_whole_in_payloads_that_postgres_takes() {
        let sender = LeaseId(Uuid::new_v4());
        let notice = Notice {
            work: (0..300)
                .map(|count| (DeploymentId(Uuid::new_v4()), count))
                .collect(),
            changed: (0..450)
                .map(Timestamp::from_millis)
                .map(InstanceId::new)
                .collect(),
        };
        let mut received = Notice::default();
        for payload in notice.payloads(sender) {
            let (from, part) = Notice::parse(&payload);
            assert!(payload.len() < 8_000 && from == Some(sender));
            received.work.extend(part.work);
            received.changed.extend(part.changed);
        }
        assert_eq!(received, notice);
    }
}
