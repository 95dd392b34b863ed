//! Reading instances. They are written by the queue alone.

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use uuid::Uuid;

use super::Store;
use super::calls::CallError;
use super::entity::instance::{Column, Entity};
use crate::clock::Millis;
use crate::lifecycle::{Fault, Instance, Job, Line, Status};
use crate::vault::Sealed;
use crate::{Error, InstanceId, Refusal, Result};

/// Which instances. Each step keeps to a condition that one of the table's indexes covers.
#[derive(Clone)]
pub struct Selection(Condition);

impl Selection {
    pub fn all() -> Self {
        Self(Condition::all())
    }

    /// Those with data in use or with a job.
    pub fn open() -> Self {
        Self::all().and(Column::FinishedAt.is_null())
    }

    pub fn leaks() -> Self {
        Self::all().and(Column::LeakedAt.is_not_null())
    }

    /// Those that a `down` can still do something for.
    pub fn removable(self) -> Self {
        self.and(Column::Status.ne(Status::DownSuccess))
    }

    pub fn expired(now: Millis) -> Self {
        Self::untouched().and(Column::ExpiresAt.lte(now))
    }

    pub fn silent(since: Millis, embedded_only: bool) -> Self {
        Self::untouched()
            .and(Column::HeartbeatAt.lt(since))
            .and_if(embedded_only.then(|| Column::Embedded.eq(true)))
    }

    pub fn waiting_teardowns() -> Self {
        Self::open()
            .and(Column::Job.eq(Job::Down))
            .and(Column::Line.is_not_null())
    }

    pub(crate) fn waiting_ups(asked_before: Millis) -> Self {
        Self::open()
            .and(Column::Id.lt(InstanceId::first_at(asked_before)))
            .and(Column::Line.eq(Line::Ups))
    }

    pub(crate) fn held_by(processes: &[Uuid]) -> Self {
        Self::open().and(
            Condition::any()
                .add(Column::Worker.is_in(processes.to_vec()))
                .add(Column::Owner.is_in(processes.to_vec())),
        )
    }

    pub(crate) fn pooled(deployment_id: Uuid) -> Self {
        Self::untouched()
            .and(Column::Pooled.eq(true))
            .deployment(Some(deployment_id))
    }

    fn overdue(now: Millis) -> Self {
        let due_teardown = Condition::all()
            .add(Column::Line.eq(Line::Downs))
            .add(Column::DueAt.lte(now))
            .add(Column::Owner.is_null());
        Self::open().and(Condition::any().add(Self::expired(now).0).add(due_teardown))
    }

    fn untouched() -> Self {
        Self::open().and(Column::DownAskedAt.is_null())
    }

    pub fn app(self, id: Option<Uuid>) -> Self {
        self.and_if(id.map(|id| Column::AppId.eq(id)))
    }

    pub fn deployment(self, id: Option<Uuid>) -> Self {
        self.and_if(id.map(|id| Column::DeploymentId.eq(id)))
    }

    pub fn scenario(self, name: Option<&str>) -> Self {
        self.and_if(name.map(|name| Column::Scenario.eq(name)))
    }

    pub fn subject(self, subject: Option<&str>) -> Self {
        self.and_if(subject.map(|subject| Column::Subject.eq(subject)))
    }

    pub fn status(self, status: Option<Status>) -> Self {
        let indexed = match status {
            Some(Status::Requested | Status::UpSuccess) => Some(Column::FinishedAt.is_null()),
            Some(Status::UpFailed | Status::DownFailed) => Some(Column::ErrorCode.is_not_null()),
            Some(Status::DownSuccess) | None => None,
        };
        self.and_if(indexed)
            .and_if(status.map(|status| Column::Status.eq(status)))
    }

    pub fn before(self, cursor: Option<InstanceId>) -> Self {
        self.and_if(cursor.map(|id| Column::Id.lt(id)))
    }

    fn and(self, condition: impl Into<Condition>) -> Self {
        Self(self.0.add(condition))
    }

    fn and_if(self, condition: Option<impl Into<Condition>>) -> Self {
        Self(self.0.add_option(condition))
    }
}

pub fn instance_not_found(id: impl std::fmt::Display) -> Error {
    Refusal::NotFound.because(
        "instance_not_found",
        format!("there is no instance {id}; finished ones are kept only for a while"),
    )
}

impl Store {
    /// With `app_id`, another app's instance is not found.
    pub async fn instance(&self, id: InstanceId, app_id: Option<Uuid>) -> Result<Instance> {
        let instance = Entity::find_by_id(id)
            .filter(Selection::all().app(app_id).0)
            .one(&self.read_by_index().await?)
            .await?;
        instance.ok_or_else(|| instance_not_found(id))
    }

    pub async fn instance_with_key(&self, app_id: Uuid, key: &str) -> Result<Option<Instance>> {
        Ok(Entity::find()
            .filter(Column::AppId.eq(app_id))
            .filter(Column::IdempotencyKey.eq(key))
            .one(&self.read_by_index().await?)
            .await?)
    }

    /// Newest first.
    pub async fn instances(&self, selection: Selection, limit: u64) -> Result<Vec<Instance>> {
        Ok(Entity::find()
            .filter(selection.0)
            .order_by_desc(Column::Id)
            .limit(limit)
            .all(&self.read_by_index().await?)
            .await?)
    }

    /// Whether a process or an embedded run has gone quiet, and is about to be taken for dead.
    pub async fn awaits_recovery(&self) -> Result<bool> {
        let quiet_runs =
            Selection::silent(self.now() - 3 * crate::settings::HEARTBEAT_INTERVAL, true);
        Ok(self.has_lapsed_lease().await? || !self.instances(quiet_runs, 1).await?.is_empty())
    }

    /// Whether there is work for a sweep, and no worker to do it.
    pub async fn needs_sweep(&self) -> Result<bool> {
        if self
            .live_processes()
            .await?
            .iter()
            .any(|process| process.works_downs)
        {
            return Ok(false);
        }
        Ok(!self
            .instances(Selection::overdue(self.now()), 1)
            .await?
            .is_empty()
            || self.awaits_recovery().await?
            || self.is_pruning_overdue().await?)
    }

    /// When the teardown that has waited longest was asked for.
    pub async fn oldest_teardown(&self, app_id: Option<Uuid>) -> Result<Option<Millis>> {
        let waiting = Selection::all()
            .and(Column::Line.is_not_null())
            .and(Column::Line.eq(Line::Downs))
            .app(app_id);
        let oldest = Entity::find()
            .select_only()
            .expr(Column::DownAskedAt.min())
            .filter(waiting.0);
        Ok(oldest
            .into_tuple()
            .one(&self.read_by_index().await?)
            .await?
            .flatten())
    }

    pub fn last_error(&self, instance: &Instance) -> Result<Option<CallError>> {
        let Some(code) = instance.error_code.clone() else {
            return Ok(None);
        };
        let message = match &instance.error_message {
            Some(sealed) => String::from_utf8_lossy(
                &self
                    .vault
                    .open(Sealed::ERROR.of(instance.id.key()), sealed)?,
            )
            .into_owned(),
            None => Fault::standard_message(&code).to_owned(),
        };
        Ok(Some(CallError { code, message }))
    }
}
