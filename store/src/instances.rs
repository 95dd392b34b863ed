//! Reading instances for lists and chores. They are written by the queue alone.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use setpiece_core::lifecycle::Instance;
use setpiece_core::settings::QUIET_AFTER;
use setpiece_core::{AppId, InstanceId, Refusal};
use uuid::Uuid;

use crate::entity::instance::{Column, Entity};
use crate::error::Result;
use crate::instance_row::from_row;
use crate::selection::Selection;
use crate::store::Store;

const SOON: Duration = Duration::from_secs(25);
/// More embedded runs than one machine has at once.
const MOST_RUNS: u64 = 10_000;

/// The refusal for an instance that does not exist, or that the caller may not see.
pub fn instance_not_found(id: InstanceId) -> setpiece_core::Error {
    let message = format!("there is no instance {id}; finished ones are kept only for a while");
    Refusal::NotFound.because("instance_not_found", message)
}

impl Store {
    /// The instance with this id. With `app_id`, another app's instance is not found.
    pub async fn instance(&self, id: InstanceId, app_id: Option<AppId>) -> Result<Instance> {
        let wanted = Selection::all().and(Column::Id.eq(id.key())).app(app_id);
        let found = self.instances(wanted, 1).await?.pop();
        Ok(found.ok_or_else(|| instance_not_found(id))?)
    }

    /// The instance that this app has under this idempotency key.
    pub async fn instance_with_key(&self, app_id: AppId, key: &str) -> Result<Option<Instance>> {
        let with_key = Entity::find()
            .filter(Column::AppId.eq(app_id.0))
            .filter(Column::IdempotencyKey.eq(key));
        with_key
            .one(&self.db.read())
            .await?
            .map(from_row)
            .transpose()
    }

    /// Up to `limit` of the selected instances, newest first.
    pub async fn instances(&self, selection: Selection, limit: u64) -> Result<Vec<Instance>> {
        let newest = Entity::find()
            .filter(selection.0)
            .order_by_desc(Column::Id)
            .limit(limit);
        newest
            .all(&self.db.read())
            .await?
            .into_iter()
            .map(from_row)
            .collect()
    }

    /// The id of a scenario's newest dry run.
    pub async fn last_dry_run(&self, app_id: AppId, scenario: &str) -> Result<Option<InstanceId>> {
        // Dry runs are few. With the scenario in the condition, all of its instances might be read.
        let dry_runs = Entity::find()
            .select_only()
            .columns([Column::Id, Column::Scenario])
            .filter(Column::AppId.eq(app_id.0))
            .filter(Column::Subject.between("dry-run:", "dry-run:zzzz"));
        let mut rows: Vec<(Uuid, String)> = dry_runs.into_tuple().all(&self.db.read()).await?;
        rows.retain(|(_, name)| name == scenario);
        Ok(rows.iter().map(|(key, _)| InstanceId::from_key(*key)).max())
    }

    /// The cursor of the page before the one that follows `cursor`. The first page has none.
    pub async fn previous_cursor(
        &self,
        selection: Selection,
        cursor: InstanceId,
        page_size: u64,
    ) -> Result<Option<InstanceId>> {
        let newer = Entity::find()
            .select_only()
            .column(Column::Id)
            .filter(selection.and(Column::Id.gte(cursor.key())).0)
            .order_by_asc(Column::Id)
            .offset(page_size);
        let key = newer.into_tuple().one(&self.db.read()).await?;
        Ok(key.map(InstanceId::from_key))
    }

    /// Whether a process or an embedded run has gone quiet, and is about to be taken for dead.
    pub async fn awaits_recovery(&self) -> Result<bool> {
        let mut quiet_for = QUIET_AFTER;
        if !self.life_marks.are_used() {
            // A sweep does not stay for as long as the whole time-out.
            quiet_for = quiet_for.max(self.timings.heartbeat_timeout.saturating_sub(SOON));
        }
        let quiet = Selection::silent(self.now() - quiet_for).embedded();
        for run in self.instances(quiet, MOST_RUNS).await? {
            if !self.life_marks.is_marked_alive(run.id.key()) {
                return Ok(true);
            }
        }
        self.has_lapsed_lease().await
    }

    /// Whether there is work for a sweep, and no worker to do it.
    pub async fn needs_sweep(&self) -> Result<bool> {
        let processes = self.live_processes().await?;
        if processes.iter().any(|process| process.works_downs) {
            return Ok(false);
        }
        Ok(self.has_any(Selection::overdue(self.now())).await?
            || self.awaits_recovery().await?
            || self.is_pruning_overdue().await?)
    }

    async fn has_any(&self, selection: Selection) -> Result<bool> {
        Ok(!self.instances(selection, 1).await?.is_empty())
    }
}
