//! Callers who wait for an instance to get somewhere.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use setpiece_core::InstanceId;
use setpiece_core::lifecycle::Instance;

use crate::command::Answer;

#[derive(Default)]
pub struct Waiters(HashMap<InstanceId, Watched>);

struct Watched {
    latest: Arc<Instance>,
    /// Each with the time at which it stops waiting.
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

    /// Answers at once if there is nothing to wait for.
    pub fn add(&mut self, instance: &Arc<Instance>, answer: Answer, asked: Instant) {
        if answer.wait.limit.is_zero() || answer.wait.goal.is_met(instance) {
            _ = answer.sender.send(Ok(instance.clone()));
            return;
        }
        let new = || Watched {
            latest: instance.clone(),
            answers: Vec::with_capacity(1),
        };
        let watched = self.0.entry(instance.id).or_insert_with(new);
        watched.answers.push((asked + answer.wait.limit, answer));
    }

    /// Answers those for whom the instance has now come far enough.
    pub fn update(&mut self, instance: &Arc<Instance>) {
        let Some(watched) = self.0.get_mut(&instance.id) else {
            return;
        };
        if instance.version < watched.latest.version {
            // This copy was read before the one that they have seen.
            return;
        }
        watched.latest = instance.clone();
        watched.answer_those(|_, answer| answer.wait.goal.is_met(instance));
        if watched.answers.is_empty() {
            self.0.remove(&instance.id);
        }
    }

    /// Answers those whose time is over with the instance as it stands.
    pub fn release_overdue(&mut self, now: Instant) {
        self.release(|deadline, answer| deadline <= now || answer.sender.is_closed());
    }

    pub fn release_all(&mut self) {
        self.release(|_, _| true);
    }

    fn release(&mut self, is_done: impl Fn(Instant, &Answer) -> bool) {
        self.0.retain(|_, watched| {
            watched.answer_those(&is_done);
            !watched.answers.is_empty()
        });
    }
}

impl Watched {
    fn answer_those(&mut self, is_done: impl Fn(Instant, &Answer) -> bool) {
        for (_, answer) in self
            .answers
            .extract_if(.., |(deadline, answer)| is_done(*deadline, answer))
        {
            _ = answer.sender.send(Ok(self.latest.clone()));
        }
    }
}
