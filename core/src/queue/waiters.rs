//! Callers who wait for an instance to get somewhere.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::command::Answer;
use crate::InstanceId;
use crate::lifecycle::Instance;

#[derive(Default)]
pub struct Waiters(HashMap<InstanceId, Watched>);

struct Watched {
    latest: Arc<Instance>,
    answers: Vec<(Instant, Answer)>,
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, id: InstanceId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.0.values().map(|watched| &*watched.latest)
    }

    pub fn add(&mut self, instance: &Arc<Instance>, answer: Answer, since: Instant) {
        if answer.wait.limit.is_zero() || answer.wait.goal.is_met(instance) {
            _ = answer.sender.send(Ok(instance.clone()));
            return;
        }
        let watched = self.0.entry(instance.id).or_insert_with(|| Watched {
            latest: instance.clone(),
            answers: Vec::with_capacity(1),
        });
        watched.answers.push((since + answer.wait.limit, answer));
    }

    pub fn update(&mut self, instance: &Arc<Instance>) {
        if let Some(watched) = self.0.get_mut(&instance.id) {
            watched.latest = instance.clone();
            if !watched.answer(|_, answer| answer.wait.goal.is_met(instance)) {
                self.0.remove(&instance.id);
            }
        }
    }

    /// Answers those whose time is over, or all, with the instance as it stands.
    pub fn release(&mut self, all: bool) {
        let now = Instant::now();
        self.0.retain(|_, watched| {
            watched.answer(|deadline, answer| all || deadline <= now || answer.sender.is_closed())
        });
    }
}

impl Watched {
    /// Returns whether anyone still waits.
    fn answer(&mut self, is_done: impl Fn(Instant, &Answer) -> bool) -> bool {
        for (_, answer) in self
            .answers
            .extract_if(.., |(deadline, answer)| is_done(*deadline, answer))
        {
            _ = answer.sender.send(Ok(self.latest.clone()));
        }
        !self.answers.is_empty()
    }
}
