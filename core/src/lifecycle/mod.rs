//! The instance state machine. Pure: no I/O, and the time is an argument.

mod event;

use sea_orm::{DeriveActiveEnum, EnumIter};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use crate::store::entity::instance::Model as Instance;
pub use event::{Event, Fault, Outcome};

use crate::InstanceId;
use crate::clock::{HOUR, Millis};

pub const DEFAULT_LIFETIME: Millis = 2 * HOUR;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    sqlx::Type,
    EnumIter,
    DeriveActiveEnum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sea_orm(rs_type = "i16", db_type = "SmallInteger")]
#[repr(i16)]
pub enum Status {
    Requested = 0,
    UpSuccess = 1,
    UpFailed = 2,
    DownSuccess = 3,
    DownFailed = 4,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "i16", db_type = "SmallInteger")]
#[repr(i16)]
pub enum Job {
    /// `discover`, ahead of `up`. Unlike `up`, it is safe to repeat.
    Wake = 0,
    Up = 1,
    Down = 2,
}

/// The lines in which a deployment's instances wait, most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "i16", db_type = "SmallInteger")]
#[repr(i16)]
pub enum Line {
    Downs = 0,
    Ups = 1,
    Refills = 2,
    /// Pooled instances, which wait for a caller and not for a worker.
    Ready = 3,
}

impl Instance {
    pub fn requested(
        id: InstanceId,
        app_id: Uuid,
        deployment_id: Uuid,
        recipe_id: Uuid,
        scenario: String,
        now: Millis,
    ) -> Self {
        Self {
            id,
            app_id,
            deployment_id,
            recipe_id,
            scenario,
            variables: None,
            snapshot: None,
            subject: None,
            idempotency_key: None,
            request_digest: None,
            traceparent: None,
            requested_at: now,
            ttl_ms: None,
            heartbeat_at: None,
            embedded: false,
            pooled: false,
            status: Status::Requested,
            job: Some(Job::Up),
            line: Some(Line::Ups),
            due_at: Some(now),
            owner: None,
            worker: None,
            // Until the first claim it marks the request, for a commit whose result was not seen.
            attempt: id.key().as_u64_pair().1 as i64,
            failures: 0,
            target: 0,
            reply: None,
            reply_ttl_ms: None,
            up_at: None,
            expires_at: None,
            expired_at: None,
            down_asked_at: None,
            finished_at: None,
            possible_leak: false,
            leaked_at: None,
            dismissed_at: None,
            error_code: None,
            error_message: None,
        }
    }

    /// Makes a new request a pool's refill, which lasts for `max_age` unless it is handed over.
    pub fn for_pool(mut self, max_age: Millis) -> Self {
        (self.pooled, self.ttl_ms, self.line) = (true, Some(max_age), Some(Line::Refills));
        self
    }

    /// Whether it has data in use, or is about to.
    pub fn is_live(&self) -> bool {
        matches!(self.status, Status::Requested | Status::UpSuccess)
    }

    pub fn is_tearing_down(&self) -> bool {
        self.down_asked_at.is_some() && self.job.is_some() && self.status != Status::DownSuccess
    }

    /// Gives a waiting job to a worker. For an `Up`, this is the mark that it may have been sent.
    pub fn claim(&mut self, job: Job, worker: Uuid, attempt: i64, now: Millis) {
        (self.job, self.worker, self.attempt) = (Some(job), Some(worker), attempt);
        self.settle(now);
    }

    /// Gives a pooled instance to the caller of `request`.
    pub fn hand_over(&mut self, request: &Self, now: Millis) {
        *self = Self {
            id: self.id,
            variables: self.variables.take(),
            status: self.status,
            job: None,
            target: self.target,
            reply: self.reply,
            reply_ttl_ms: self.reply_ttl_ms,
            up_at: Some(now),
            ..request.clone()
        };
        self.start_lifetime(now);
        self.settle(now);
    }

    /// Every event is safe to apply twice.
    pub fn apply(&mut self, event: &Event, now: Millis) {
        let is_untouched = self.is_live() && self.down_asked_at.is_none();
        let is_unsent = self.status == Status::Requested && self.worker.is_none();
        match event {
            Event::DownAsked { owner } => {
                self.ask_down(now);
                if self.job.is_some() && self.worker.is_none() {
                    self.owner = *owner;
                }
            }
            Event::Heartbeat if self.is_live() && self.heartbeat_at.is_some() => {
                self.heartbeat_at = Some(now)
            }
            Event::Expire { silent_since } if is_untouched => {
                let is_silent = self
                    .heartbeat_at
                    .zip(*silent_since)
                    .is_some_and(|(last, since)| last < since);
                if is_silent || self.expires_at.is_some_and(|end| end <= now) {
                    (self.expired_at, self.owner) = (Some(now), None);
                    self.ask_down(now);
                }
            }
            Event::Retire if is_untouched && self.pooled => self.ask_down(now),
            Event::NotStarted(fault) if is_unsent => {
                self.job = None;
                self.fail_up(fault, false, now);
            }
            Event::OwnerLeft(owner) if self.owner == Some(*owner) => {
                self.owner = None;
                if self.status == Status::Requested && (is_unsent || self.job == Some(Job::Wake)) {
                    self.ask_down(now);
                }
            }
            Event::Dismiss if self.leaked_at.is_some() => self.dismissed_at = Some(now),
            Event::Report { attempt, outcome }
                if *attempt == self.attempt && self.worker.is_some() =>
            {
                self.report(outcome, now)
            }
            Event::Report { attempt, outcome } if *attempt == self.attempt => {
                self.report_late(outcome, now)
            }
            _ => {}
        }
        self.settle(now);
    }

    fn report(&mut self, outcome: &Outcome, now: Millis) {
        if let Outcome::UpOverdue(fault) = outcome {
            return self.fail_up(fault, true, now);
        }
        let job = self.job.take();
        self.worker = None;
        match outcome {
            Outcome::UpReplied { .. } | Outcome::UpOverdue(_) => self.report_late(outcome, now),
            Outcome::UpFailed {
                fault,
                may_have_created,
            } => self.fail_up(fault, *may_have_created, now),
            Outcome::DownSucceeded => {
                self.status = Status::DownSuccess;
                // An error of `up` stays, since it is why the instance was of no use.
                if self.failures > 0 {
                    (self.error_code, self.error_message) = (None, None);
                }
            }
            Outcome::DownFailed { fault, retry_in } => {
                self.set_error(fault);
                self.failures += 1;
                match retry_in {
                    Some(delay) => self.enqueue(Job::Down, now + delay),
                    None => (self.status, self.dismissed_at) = (Status::DownFailed, None),
                }
            }
            Outcome::NotSent { delay, .. } if job == Some(Job::Down) => {
                self.enqueue(Job::Down, now + delay)
            }
            _ if job == Some(Job::Down) => self.enqueue(Job::Down, now),
            Outcome::Lost if job == Some(Job::Up) => self.fail_up(&Fault::WORKER_LOST, true, now),
            // Cancelled during its wake, or overdue before a connection was made.
            _ if self.status != Status::Requested => self.possible_leak = false,
            Outcome::NotSent { delay, fault } => {
                fault.iter().for_each(|fault| self.set_error(fault));
                self.failures += 1;
                self.enqueue(Job::Wake, now + delay);
            }
            Outcome::Retargeted(target) => {
                self.target = *target;
                self.enqueue(Job::Up, self.requested_at);
            }
            Outcome::Awake => self.enqueue(Job::Up, self.requested_at),
            Outcome::Unused | Outcome::Lost => {
                self.enqueue(job.unwrap_or(Job::Wake), self.requested_at)
            }
        }
        if self.down_asked_at.is_some() && job != Some(Job::Down) && self.job != Some(Job::Down) {
            self.ask_down(now);
        }
    }

    /// News from a worker that no longer holds the claim, of an `up` that no one else sends.
    fn report_late(&mut self, outcome: &Outcome, now: Millis) {
        match outcome {
            Outcome::UpReplied {
                call,
                lifetime,
                fault,
            } if self.reply.is_none() => {
                (self.reply, self.reply_ttl_ms, self.failures) = (Some(*call), *lifetime, 0);
                match fault {
                    Some(fault) => self.fail_up(fault, false, now),
                    None if self.status == Status::Requested => {
                        (self.status, self.up_at, self.error_code, self.error_message) =
                            (Status::UpSuccess, Some(now), None, None);
                        self.start_lifetime(now);
                    }
                    None => {}
                }
                self.possible_leak = false;
                if self.status != Status::UpSuccess {
                    self.ask_down(now);
                }
            }
            Outcome::Unused
            | Outcome::Retargeted(_)
            | Outcome::NotSent { .. }
            | Outcome::UpFailed {
                may_have_created: false,
                ..
            } if self.possible_leak => {
                self.possible_leak = false;
                if self.down_asked_at.is_some() {
                    self.ask_down(now);
                }
            }
            _ => {}
        }
    }

    fn ask_down(&mut self, now: Millis) {
        let is_claimed = self.worker.is_some();
        match (self.status, self.job) {
            (Status::DownSuccess, _) => return,
            (_, Some(Job::Up | Job::Down)) if is_claimed => {}
            (_, Some(Job::Down)) => self.due_at = self.due_at.min(Some(now)),
            (Status::Requested, _) => {
                // A claimed wake keeps its place under the limit until it ends.
                self.job = self.job.filter(|_| is_claimed);
                self.set_error(&Fault::CANCELLED);
                self.status = Status::DownSuccess;
            }
            _ if self.reply.is_some() => {
                (self.down_asked_at, self.failures) = (Some(now), self.failures.min(1));
                self.enqueue(Job::Down, now);
            }
            _ => {
                self.status = if self.possible_leak {
                    Status::DownFailed
                } else {
                    Status::DownSuccess
                }
            }
        }
        self.down_asked_at.get_or_insert(now);
    }

    fn fail_up(&mut self, fault: &Fault, may_have_created: bool, now: Millis) {
        if self.status == Status::Requested {
            (self.status, self.up_at) = (Status::UpFailed, Some(now));
            self.set_error(fault);
        }
        self.possible_leak = may_have_created;
    }

    fn start_lifetime(&mut self, now: Millis) {
        // A pooled instance leaves at least half of its credentials' life to whoever gets it.
        let replys = self
            .reply_ttl_ms
            .map(|lifetime| if self.pooled { lifetime / 2 } else { lifetime });
        let default = self.heartbeat_at.is_none().then_some(DEFAULT_LIFETIME);
        self.expires_at = self
            .ttl_ms
            .into_iter()
            .chain(replys)
            .min()
            .or(default)
            .map(|lifetime| now + lifetime);
    }

    fn enqueue(&mut self, job: Job, due_at: Millis) {
        (self.job, self.due_at) = (Some(job), Some(due_at));
    }

    fn set_error(&mut self, fault: &Fault) {
        (self.error_code, self.error_message) =
            (Some(fault.code.to_owned()), fault.message.clone());
    }

    /// Brings the fields that follow from the others up to date.
    fn settle(&mut self, now: Millis) {
        self.line = match self.job {
            Some(_) if self.worker.is_some() => None,
            Some(Job::Down) => Some(Line::Downs),
            Some(_) => Some(if self.pooled {
                Line::Refills
            } else {
                Line::Ups
            }),
            None => (self.pooled && self.status == Status::UpSuccess).then_some(Line::Ready),
        };
        self.due_at = self.line.and(self.due_at.or(self.up_at));
        self.owner = self.owner.filter(|_| self.job.is_some());
        self.finished_at =
            (self.job.is_none() && !self.is_live()).then(|| self.finished_at.unwrap_or(now));
        let is_leak = (self.possible_leak || self.status == Status::DownFailed)
            && self.dismissed_at.is_none();
        self.leaked_at = is_leak.then(|| self.leaked_at.unwrap_or(now));
    }
}

#[cfg(test)]
mod tests;
