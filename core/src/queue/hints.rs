//! Telling other processes what has changed. Only a hint: polling alone keeps everything moving.

use std::time::Duration;

use uuid::Uuid;

use super::{Message, Queue};
use crate::InstanceId;

/// A NOTIFY's payload must be shorter than 8,000 bytes.
const IDS_PER_HINT: usize = 200;

#[derive(Debug, PartialEq)]
pub struct Hint {
    pub sender: Uuid,
    pub has_work: bool,
    /// Instances that someone may be waiting for.
    pub changed: Vec<InstanceId>,
}

impl Hint {
    pub fn payloads(&self) -> Vec<String> {
        let payload = |ids: &[InstanceId]| {
            let ids = std::iter::once(self.sender).chain(ids.iter().map(|id| id.key()));
            ids.fold(u8::from(self.has_work).to_string(), |payload, id| {
                payload + " " + id.simple().encode_lower(&mut [0; 32])
            })
        };
        if self.changed.is_empty() && self.has_work {
            vec![payload(&[])]
        } else {
            self.changed.chunks(IDS_PER_HINT).map(payload).collect()
        }
    }

    /// A process that has just started sends an empty one.
    fn parse(payload: &str) -> Self {
        let mut ids = payload.split(' ').skip(1).filter_map(|id| id.parse().ok());
        Self {
            has_work: !payload.starts_with('0'),
            sender: ids.next().unwrap_or_default(),
            changed: ids.map(InstanceId::from_key).collect(),
        }
    }
}

pub async fn listen(queue: Queue) {
    loop {
        if let Ok(mut listener) = queue.store.listen().await {
            while let Ok(notification) = listener.recv().await {
                let hint = Hint::parse(notification.payload());
                if hint.sender != queue.presence.lease() {
                    queue.presence.note_company();
                    queue.send(Message::Hint(hint));
                }
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_batch_arrives_whole_in_payloads_that_postgres_takes() {
        let hint = Hint {
            sender: Uuid::new_v4(),
            has_work: true,
            changed: (0..450).map(InstanceId::new).collect(),
        };
        let payloads = hint.payloads();
        assert!(
            payloads
                .iter()
                .all(|payload| payload.len() < 8_000 && Hint::parse(payload).sender == hint.sender)
        );
        assert_eq!(
            payloads
                .iter()
                .flat_map(|payload| Hint::parse(payload).changed)
                .collect::<Vec<_>>(),
            hint.changed
        );
    }
}
