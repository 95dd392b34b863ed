//! The rules that change an instance. `docs/architecture.md` has them as a table.

use std::sync::Arc;
use std::time::Duration;

use super::event::{Event, Outcome};
use super::fault::Fault;
use super::instance::{Instance, Job, JobKind, JobState, Status, StoredReply};
use crate::ids::LeaseId;
use crate::time::Timestamp;

/// How long an instance lives if it has no heartbeats and nothing else limits it.
pub const DEFAULT_LIFETIME: Duration = Duration::from_hours(2);
/// No job waits longer than this for its next try.
pub const LONGEST_RETRY_PAUSE: Duration = Duration::from_mins(10);
/// A teardown that fails, and is not going to succeed within this time, is listed as a leak.
const LISTED_AFTER: Duration = Duration::from_mins(1);

impl Instance {
    /// Gives the waiting job to a worker. For an `up`, this is the mark that it may have been sent.
    pub fn claim(&mut self, kind: JobKind, lease: LeaseId, attempt: i64) {
        self.job = Some(Job {
            kind,
            state: JobState::ClaimedBy(lease),
        });
        self.attempt = attempt;
    }

    /// Gives this pooled instance to the caller who asked for `requested`, in its place.
    pub fn hand_over(&mut self, requested: &Self, now: Timestamp) {
        self.request = requested.request.clone();
        self.heartbeat_at = requested.heartbeat_at;
        self.attempt = requested.attempt;
        self.up_at = Some(now);
        self.start_lifetime(now);
    }

    /// Changes the instance as the event demands. An event that does not apply changes nothing.
    pub fn apply(&mut self, event: &Event, now: Timestamp) {
        match event {
            Event::DownAsked { owner, by } => {
                if self.down_asked_at.is_none() && self.status != Status::DownSuccess {
                    self.down_asked_by = by.clone();
                }
                self.ask_down(now);
                if self.has_waiting_job() {
                    self.owner = *owner;
                }
            }
            Event::Heartbeat => {
                if self.is_live() && self.heartbeat_at.is_some() {
                    self.heartbeat_at = Some(now);
                }
            }
            Event::Expire { silent_since } => {
                if self.is_in_use() && self.has_run_out(*silent_since, now) {
                    self.expired_at = Some(now);
                    self.owner = None;
                    self.ask_down(now);
                }
            }
            Event::Retire => {
                if self.is_in_use() && self.request.pooled {
                    self.ask_down(now);
                }
            }
            Event::NotStarted(fault) => {
                if self.status == Status::Requested && self.has_waiting_job() {
                    self.job = None;
                    self.fail_up(fault, now);
                }
            }
            Event::OwnerLeft(owner) => {
                if self.owner == Some(*owner) {
                    self.owner = None;
                    if self.is_up_unsent() {
                        self.ask_down(now);
                    }
                }
            }
            Event::Dismiss => {
                if self.leak.listed_at.is_some() {
                    self.leak.dismissed_at = Some(now);
                }
            }
            Event::Forget => self.forget(),
            Event::Extend {
                until,
                ends_heartbeats,
            } => {
                if self.is_up() && !self.request.pooled {
                    self.expires_at = Some(*until);
                    if *ends_heartbeats {
                        self.heartbeat_at = None;
                    }
                }
            }
            Event::TakenBy(test) => {
                if self.is_in_use() && !self.request.pooled {
                    Arc::make_mut(&mut self.request).test = Some(test.clone());
                }
            }
            Event::ClockSteppedBack => self.move_times_back(now),
            Event::Report { attempt, outcome } => {
                if *attempt == self.attempt {
                    self.take_report(outcome, now);
                }
            }
        }
        // Rows that no one is going to use are removed, if that needs no token.
        if self.can_remove_by_id() && self.status == Status::UpFailed && self.job.is_none() {
            self.ask_down(now);
        }
        self.update_derived_fields(now);
    }

    fn can_remove_by_id(&self) -> bool {
        self.leak.is_possible && self.origin.down_by_id
    }

    /// An `up` that has not ended is left alone, since its rows may go into the new database.
    fn forget(&mut self) {
        let has_ended = self.status != Status::Requested && self.job_kind() != Some(JobKind::Up);
        let may_have_rows = self.reply.is_some() || self.leak.is_possible;
        if has_ended && may_have_rows && self.status != Status::DownSuccess {
            self.job = None;
            self.status = Status::DownSuccess;
            self.leak.is_possible = false;
            self.error = Some(Fault::FORGOTTEN);
        }
    }

    fn take_report(&mut self, outcome: &Outcome, now: Timestamp) {
        let claimed = self.job.filter(|_| self.claimed_by().is_some());
        let Some(job) = claimed else {
            return self.take_late_report(outcome, now);
        };
        if let Outcome::Overdue(fault) = outcome {
            return self.take_overdue_call(job.kind, fault, now);
        }
        self.job = None;
        match job.kind {
            JobKind::Wake => self.end_wake(outcome, now),
            JobKind::Up => self.end_up(outcome, now),
            JobKind::Down => return self.end_down(outcome, now),
        }
        // A teardown that was asked for during the call has waited for it to end.
        if self.down_asked_at.is_some() && self.job_kind() != Some(JobKind::Down) {
            self.ask_down(now);
        }
    }

    fn take_overdue_call(&mut self, kind: JobKind, fault: &Fault, now: Timestamp) {
        if kind == JobKind::Down {
            self.error = Some(fault.clone());
            self.failures = self.failures.max(1);
        } else {
            self.leak.is_possible = true;
            self.fail_up(fault, now);
        }
    }

    fn end_wake(&mut self, outcome: &Outcome, now: Timestamp) {
        if self.status != Status::Requested {
            // It was cancelled while the deployment was being woken.
            return;
        }
        match outcome {
            Outcome::Awake => self.enqueue(JobKind::Up, self.request.at.min(now)),
            Outcome::UpFailed { fault, .. } => self.fail_up(fault, now),
            Outcome::NotSent { delay, fault } => self.wake_again(fault.as_ref(), now + *delay),
            _ => self.enqueue(JobKind::Wake, self.request.at.min(now)),
        }
    }

    fn end_up(&mut self, outcome: &Outcome, now: Timestamp) {
        match outcome {
            Outcome::UpReplied { reply, fault } => self.take_reply(*reply, fault.as_ref(), now),
            Outcome::UpFailed {
                fault,
                may_have_created,
                ..
            } => {
                self.leak.is_possible = *may_have_created;
                self.fail_up(fault, now);
            }
            Outcome::NotSent { .. } | Outcome::Retargeted(_) | Outcome::Unused => {
                self.end_unsent_up(outcome, now)
            }
            // Nothing shows that it was not sent, so it is never sent again.
            _ => {
                self.leak.is_possible = true;
                self.fail_up(&Fault::WORKER_LOST, now);
            }
        }
    }

    fn end_unsent_up(&mut self, outcome: &Outcome, now: Timestamp) {
        if self.status != Status::Requested {
            // It passed its time-out before a connection was made, so it has made nothing.
            self.leak.is_possible = false;
            return;
        }
        if let Outcome::Retargeted(target) = outcome {
            self.target = *target;
        }
        match outcome {
            Outcome::NotSent { delay, fault } => self.wake_again(fault.as_ref(), now + *delay),
            _ => self.enqueue(JobKind::Up, self.request.at.min(now)),
        }
    }

    fn end_down(&mut self, outcome: &Outcome, now: Timestamp) {
        match outcome {
            Outcome::DownSucceeded => {
                self.status = Status::DownSuccess;
                self.leak.is_possible = false;
                // An error of `up` stays, since it is why the instance was of no use.
                self.error = self.up_error.clone();
            }
            Outcome::DownFailed { fault, retry_in } => {
                self.error = Some(fault.clone());
                self.failures += 1;
                match retry_in {
                    Some(delay) => self.enqueue(JobKind::Down, now + *delay),
                    None => self.give_up_teardown(),
                }
            }
            Outcome::NotSent { delay, .. } => self.enqueue(JobKind::Down, now + *delay),
            _ => self.enqueue(JobKind::Down, now),
        }
    }

    fn give_up_teardown(&mut self) {
        self.status = Status::DownFailed;
        // A dismissal during this teardown stands. An earlier one knew nothing of this failure.
        if self.leak.dismissed_at <= self.down_asked_at {
            self.leak.dismissed_at = None;
        }
    }

    /// Takes news from a worker that was given up for dead. No one else sends its `up`, so what it
    /// knows of that call still holds.
    fn take_late_report(&mut self, outcome: &Outcome, now: Timestamp) {
        if let Outcome::UpReplied { reply, fault } = outcome {
            return self.take_reply(*reply, fault.as_ref(), now);
        }
        let made_nothing = matches!(
            outcome,
            Outcome::Unused
                | Outcome::Retargeted(_)
                | Outcome::NotSent { .. }
                | Outcome::UpFailed {
                    may_have_created: false,
                    ..
                }
        );
        if made_nothing && self.leak.is_possible {
            self.leak.is_possible = false;
            if self.down_asked_at.is_some() {
                self.ask_down(now);
            }
        }
    }

    fn take_reply(&mut self, reply: StoredReply, fault: Option<&Fault>, now: Timestamp) {
        if self.reply.is_some() {
            return;
        }
        self.reply = Some(reply);
        self.failures = 0;
        self.leak.is_possible = false;
        if let Some(fault) = fault {
            self.fail_up(fault, now);
        }
        if self.status == Status::Requested {
            self.status = Status::UpSuccess;
            self.up_at = Some(now);
            self.error = None;
            self.start_lifetime(now);
        } else {
            // The caller has been told that `up` failed, so no one is going to use these rows.
            self.ask_down(now);
        }
    }

    fn ask_down(&mut self, now: Timestamp) {
        if self.status == Status::DownSuccess {
            return;
        }
        self.down_asked_at.get_or_insert(now);
        if self.is_up_unsent() {
            return self.cancel();
        }
        match self.job.map(|job| job.state) {
            // The teardown goes on when the call in flight has ended.
            Some(JobState::ClaimedBy(_)) => {}
            Some(JobState::DueAt(due_at)) => self.enqueue(JobKind::Down, due_at.min(now)),
            None => self.start_teardown(now),
        }
    }

    fn start_teardown(&mut self, now: Timestamp) {
        if self.reply.is_some() || self.can_remove_by_id() {
            self.down_asked_at = Some(now);
            self.failures = self.failures.min(1);
            self.enqueue(JobKind::Down, now);
        } else if self.leak.is_possible {
            self.status = Status::DownFailed;
        } else {
            self.status = Status::DownSuccess;
        }
    }

    fn cancel(&mut self) {
        // A wake in flight counts towards the deployment's limit until it ends, so it stays.
        if self.has_waiting_job() {
            self.job = None;
        }
        self.error = Some(Fault::CANCELLED);
        self.status = Status::DownSuccess;
    }

    fn fail_up(&mut self, fault: &Fault, now: Timestamp) {
        if self.status == Status::Requested {
            self.status = Status::UpFailed;
            self.up_at = Some(now);
            self.error = Some(fault.clone());
            self.up_error = Some(fault.clone());
        }
    }

    fn wake_again(&mut self, fault: Option<&Fault>, due_at: Timestamp) {
        if let Some(fault) = fault {
            self.error = Some(fault.clone());
        }
        self.failures += 1;
        self.enqueue(JobKind::Wake, due_at);
    }

    fn enqueue(&mut self, kind: JobKind, due_at: Timestamp) {
        self.job = Some(Job {
            kind,
            state: JobState::DueAt(due_at),
        });
    }

    fn start_lifetime(&mut self, now: Timestamp) {
        let mut of_credentials = self.reply.and_then(|reply| reply.lifetime);
        if self.request.pooled {
            // This leaves at least half of the credentials' life to whoever gets the instance.
            of_credentials = of_credentials.map(|lifetime| lifetime / 2);
        }
        let mut lifetime = [self.request.ttl, of_credentials]
            .into_iter()
            .flatten()
            .min();
        if lifetime.is_none() && self.heartbeat_at.is_none() {
            lifetime = Some(DEFAULT_LIFETIME);
        }
        self.expires_at = lifetime.map(|lifetime| now + lifetime);
    }

    fn move_times_back(&mut self, now: Timestamp) {
        if let Some(up_at) = self.up_at {
            // What is left of its lifetime is then at most the whole of it.
            self.expires_at = self.expires_at.map(|end| end - up_at.since(now));
        }
        for time in [
            &mut self.up_at,
            &mut self.heartbeat_at,
            &mut self.down_asked_at,
        ] {
            *time = time.map(|time| time.min(now));
        }
        if let Some(Job {
            kind,
            state: JobState::DueAt(due_at),
        }) = self.job
        {
            self.enqueue(kind, due_at.min(now));
        }
    }

    fn update_derived_fields(&mut self, now: Timestamp) {
        if self.job.is_none() {
            self.owner = None;
        }
        if self.job.is_none() && !self.is_live() {
            self.finished_at.get_or_insert(now);
        } else {
            self.finished_at = None;
        }
        let may_have_left_data = self.is_possible_leak()
            || self.status == Status::DownFailed
            || self.is_teardown_stuck(now);
        if may_have_left_data && self.leak.dismissed_at.is_none() {
            self.leak.listed_at.get_or_insert(now);
        } else {
            self.leak.listed_at = None;
        }
    }

    /// Nothing happens to an instance between two tries, so it is judged by the time of the next.
    fn is_teardown_stuck(&self, now: Timestamp) -> bool {
        if self.job_kind() != Some(JobKind::Down) || self.failures == 0 {
            return false;
        }
        let next_try = self
            .place_in_queue()
            .map_or(now, |(_, due_at)| due_at.max(now));
        let asked_at = self.down_asked_at.unwrap_or(now);
        self.leak.listed_at.is_some() || next_try.since(asked_at) >= LISTED_AFTER
    }

    fn has_waiting_job(&self) -> bool {
        self.job.is_some() && self.claimed_by().is_none()
    }

    fn is_in_use(&self) -> bool {
        self.is_live() && self.down_asked_at.is_none()
    }

    fn is_up_unsent(&self) -> bool {
        let is_in_flight = self.claimed_by().is_some() && self.job_kind() == Some(JobKind::Up);
        self.status == Status::Requested && !is_in_flight
    }

    fn has_run_out(&self, silent_since: Option<Timestamp>, now: Timestamp) -> bool {
        if let (Some(last_heartbeat), Some(since)) = (self.heartbeat_at, silent_since)
            && last_heartbeat < since
        {
            return true;
        }
        self.expires_at.is_some_and(|end| end <= now)
    }
}
