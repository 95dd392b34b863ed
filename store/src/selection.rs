//! Which instances to read.

use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QuerySelect, QueryTrait, Value};
use setpiece_core::lifecycle::{JobKind, LONGEST_RETRY_PAUSE, QueueName, Status};
use setpiece_core::{AppId, DeploymentId, InstanceId, Timestamp};

use crate::entity::instance::Column;
use crate::entity::process;

/// A condition on instances. Each step keeps to what one of the table's indexes covers. The steps
/// that take an `Option` do nothing with `None`.
#[derive(Clone)]
pub struct Selection(pub(crate) Condition, Among);

/// Whether a selection already keeps to few instances that an index finds, such as the leaks.
#[derive(Clone, Copy, PartialEq)]
enum Among {
    Many,
    Few,
}

impl Selection {
    /// Every instance.
    pub fn all() -> Self {
        Self(Condition::all(), Among::Many)
    }

    /// Those with data in use or with a job.
    pub fn open() -> Self {
        Self::all().and_few(Column::FinishedAt.is_null())
    }

    /// Those that `setpiece leaks` lists.
    pub fn leaks() -> Self {
        Self::all().and_few(Column::LeakedAt.is_not_null())
    }

    /// Those that something went wrong with.
    pub fn with_error() -> Self {
        Self::all().and_few(Column::ErrorCode.is_not_null())
    }

    /// Those whose teardown has failed, and is still being tried.
    pub fn failing_teardowns() -> Self {
        Self::with_error()
            .and(Column::FinishedAt.is_null())
            .and(is_failing_teardown())
    }

    /// Those that a `down` can still do something for.
    pub fn removable() -> Self {
        Self::all().and(Column::Status.ne(Status::DownSuccess as i16))
    }

    /// Those whose lifetime is over, and whose teardown no one has asked for.
    pub fn expired(now: Timestamp) -> Self {
        Self::in_use().and(Column::ExpiresAt.lte(now.as_millis()))
    }

    /// Those whose last heartbeat came before this time, and whose teardown no one has asked for.
    pub fn silent(since: Timestamp) -> Self {
        Self::in_use().and(Column::HeartbeatAt.lt(since.as_millis()))
    }

    /// Those whose `down` waits for a worker or for its next try.
    pub fn waiting_teardowns() -> Self {
        Self::open()
            .and(Column::Job.eq(JobKind::Down as i16))
            .and(Column::Line.is_not_null())
    }

    /// Those that a caller asked for before this time, and whose `up` still waits for a worker.
    pub fn waiting_ups(asked_before: Timestamp) -> Self {
        let first_later = InstanceId::first_at(asked_before);
        Self::open()
            .and(Column::Id.lt(first_later.key()))
            .and(Column::Line.eq(QueueName::Ups as i16))
    }

    /// Those with a time that lies after this one, as it does when the clock has stepped back.
    pub fn ahead_of(time: Timestamp) -> Self {
        let mut is_ahead = Condition::any();
        for column in [
            Column::RequestedAt,
            Column::HeartbeatAt,
            Column::UpAt,
            Column::DownAskedAt,
        ] {
            is_ahead = is_ahead.add(column.gt(time.as_millis()));
        }
        let is_due_too_late = Column::DueAt.gt((time + LONGEST_RETRY_PAUSE).as_millis());
        Self::open().and(is_ahead.add(is_due_too_late))
    }

    /// Those whose job is claimed by a process that has no lease any more.
    pub fn claimed_by_the_dead() -> Self {
        Self::open().and(has_no_lease(Column::Worker))
    }

    /// Those whose job is owned by an embedded command that has no lease any more.
    pub fn owned_by_the_dead() -> Self {
        Self::open().and(has_no_lease(Column::Owner))
    }

    /// Those that wait in this deployment's warm pools, or are on their way there.
    pub fn pooled(deployment_id: DeploymentId) -> Self {
        Self::in_use()
            .and(Column::Pooled.eq(true))
            .deployment(Some(deployment_id))
    }

    pub(crate) fn overdue(now: Timestamp) -> Self {
        let due_teardown = Condition::all()
            .add(Column::Line.eq(QueueName::Downs as i16))
            .add(Column::DueAt.lte(now.as_millis()))
            .add(Column::Owner.is_null());
        Self::open().and(Condition::any().add(Self::expired(now).0).add(due_teardown))
    }

    fn in_use() -> Self {
        Self::open().and(Column::DownAskedAt.is_null())
    }

    /// Only those that an embedded command asked for.
    pub fn embedded(self) -> Self {
        self.and(Column::Embedded.eq(true))
    }

    /// Only those whose `up` failed, whatever their status is now.
    pub fn up_failed(self) -> Self {
        // The first condition follows from the second, and has an index.
        self.and_few(Column::ErrorCode.is_not_null())
            .and(Column::UpErrorCode.is_not_null())
    }

    /// Only those whose teardown is failing, or was given up.
    pub fn teardown_failed(self) -> Self {
        let is_given_up = Column::Status.eq(Status::DownFailed as i16);
        self.and_few(Column::ErrorCode.is_not_null())
            .and(Condition::any().add(is_given_up).add(is_failing_teardown()))
    }

    /// Only those whose teardown was asked for before this time.
    pub fn down_asked_before(self, time: Timestamp) -> Self {
        self.and(Column::DownAskedAt.lt(time.as_millis()))
    }

    /// Only this app's.
    pub fn app(self, id: Option<AppId>) -> Self {
        self.and_equal(Column::AppId, id.map(|id| id.0))
    }

    /// Only this deployment's.
    pub fn deployment(self, id: Option<DeploymentId>) -> Self {
        self.and_if(id.map(|id| Column::DeploymentId.eq(id.0)))
    }

    /// Only those of this scenario.
    pub fn scenario(self, name: Option<&str>) -> Self {
        self.and_equal(Column::Scenario, name)
    }

    /// Only those with this subject, given as `kind:id`, in this app.
    pub fn subject(self, app_id: AppId, subject: &str) -> Self {
        self.and(Column::AppId.eq(app_id.0))
            .and_few(Column::Subject.eq(subject))
    }

    /// Only those with this status.
    pub fn status(self, status: Option<Status>) -> Self {
        // The status has no index, so a condition that follows from it and has one is added.
        let indexed = match status {
            Some(Status::Requested | Status::UpSuccess) => {
                self.and_few(Column::FinishedAt.is_null())
            }
            Some(Status::UpFailed | Status::DownFailed) => {
                self.and_few(Column::ErrorCode.is_not_null())
            }
            Some(Status::DownSuccess) | None => self,
        };
        indexed.and_if(status.map(|status| Column::Status.eq(status as i16)))
    }

    /// Only those that are older than this one, for paging.
    pub fn before(self, cursor: Option<InstanceId>) -> Self {
        self.and_if(cursor.map(|id| Column::Id.lt(id.key())))
    }

    pub(crate) fn and(self, condition: impl Into<Condition>) -> Self {
        Self(self.0.add(condition), self.1)
    }

    fn and_few(self, condition: impl Into<Condition>) -> Self {
        Self(self.0.add(condition), Among::Few)
    }

    /// SQLite prefers an index on such a column to a small one, and would read all of an app's
    /// instances to find its leaks. Inside a function, the column's index cannot be used.
    fn and_equal(self, column: Column, value: Option<impl Into<Value>>) -> Self {
        let mut compared = Expr::col(column);
        if self.1 == Among::Few {
            compared = Func::coalesce([compared.clone(), compared]).into();
        }
        self.and_if(value.map(|value| compared.eq(value.into())))
    }

    fn and_if(self, condition: Option<impl Into<Condition>>) -> Self {
        Self(self.0.add_option(condition), self.1)
    }
}

fn is_failing_teardown() -> Condition {
    Condition::all()
        .add(Column::Job.eq(JobKind::Down as i16))
        .add(Column::Failures.gt(0))
}

/// Leases are read in the same statement, so a process that has only just started is not missed.
fn has_no_lease(column: Column) -> Condition {
    let leases = process::Entity::find()
        .select_only()
        .column(process::Column::Id);
    Condition::all()
        .add(column.is_not_null())
        .add(column.not_in_subquery(leases.into_query()))
}
