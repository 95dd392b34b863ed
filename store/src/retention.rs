//! Removing what is no longer needed, in small batches. An open leak is never removed.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{
    ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use setpiece_core::{AppId, DeploymentId, InstanceId, Timestamp};
use uuid::Uuid;

use crate::database::CHUNK;
use crate::entity::{call, deployment, instance, lane, pool_counters, recipe, scenario};
use crate::error::Result;
use crate::queue::Lane;
use crate::recipes::KEPT_AFTER_USE;
use crate::store::Store;

impl Store {
    /// Removes finished instances that are past retention, with their calls. Returns how many.
    pub async fn prune_instances(&self) -> Result<usize> {
        self.prune(finished_before(self.retention_start())).await
    }

    /// Removes unused previews, replaced targets and recipe versions, old samples and deployments' old calls.
    pub async fn prune_catalog(&self) -> Result<()> {
        let start = self.retention_start();
        let deployments = deployment::Entity::find().all(&self.db.long_read()).await?;
        let lanes: HashMap<_, _> = self
            .lanes(None)
            .await?
            .into_iter()
            .map(|lane| (lane.id.0, lane))
            .collect();
        for row in &deployments {
            if let Some(lane) = lanes.get(&row.id) {
                self.forget_old_targets(row).await?;
                self.prune_deployment(row, lane, start).await?;
            }
        }
        for chunk in deployments.chunks(CHUNK) {
            call::Entity::delete_many()
                .filter(call::Column::OwnerId.is_in(chunk.iter().map(|row| row.id)))
                .filter(call::Column::StartedAt.lt(start.as_millis()))
                .exec(&self.db.long_write())
                .await?;
        }
        self.life_marks.prune();
        self.prune_breakers(start).await?;
        self.prune_samples().await?;
        self.prune_sign_ins().await?;
        self.prune_audit_log().await?;
        self.prune_recipes(start).await
    }

    /// Whether a day's worth is waiting to be pruned, as happens where no scheduler runs.
    pub(crate) async fn is_pruning_overdue(&self) -> Result<bool> {
        let overdue = finished_before(self.retention_start() - Duration::from_hours(24));
        Ok(instance::Entity::find()
            .filter(overdue)
            .one(&self.db.read())
            .await?
            .is_some())
    }

    /// Done ahead of an app's removal, so that the removal holds no lock for long.
    pub(crate) async fn prune_history_of(&self, app_id: AppId) -> Result<usize> {
        self.prune(finished_before(self.now()).add(instance::Column::AppId.eq(app_id.0)))
            .await
    }

    fn retention_start(&self) -> Timestamp {
        self.now() - self.timings.retention
    }

    async fn prune(&self, which: Condition) -> Result<usize> {
        let mut pruned = 0;
        loop {
            let started = Instant::now();
            let batch = self.prune_batch(which.clone()).await?;
            pruned += batch;
            if batch < CHUNK {
                return Ok(pruned);
            }
            // Half of the time is left to the queue, which on SQLite needs the same lock.
            tokio::time::sleep(started.elapsed()).await;
        }
    }

    async fn prune_batch(&self, which: Condition) -> Result<usize> {
        let oldest = instance::Entity::find()
            .select_only()
            .column(instance::Column::Id)
            .filter(which)
            .order_by_asc(instance::Column::Id)
            .limit(CHUNK as u64)
            // A row that the queue has locked is being reopened.
            .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
        let db = self.db.begin().await?;
        let ids: Vec<Uuid> = oldest.into_tuple().all(&db).await?;
        if !ids.is_empty() {
            call::Entity::delete_many()
                .filter(call::Column::OwnerId.is_in(ids.clone()))
                .exec(&db)
                .await?;
            instance::Entity::delete_many()
                .filter(instance::Column::Id.is_in(ids.clone()))
                .exec(&db)
                .await?;
        }
        db.commit().await?;
        Ok(ids.len())
    }

    async fn prune_deployment(
        &self,
        row: &deployment::Model,
        lane: &Lane,
        start: Timestamp,
    ) -> Result<()> {
        let gauges = lane.counters.gauges;
        if gauges.open > 0 {
            return Ok(());
        }
        let is_unused = lane.used_at < start && row.created_at < start.as_millis();
        if row.removed_at.is_some() {
            if is_unused && gauges.leaks == 0 {
                self.delete_deployment(lane.app_id, lane.id).await?;
            }
        } else if row.closed_at.is_some() || (row.preview && is_unused) {
            self.close_deployment(lane.app_id, lane.id).await?;
            self.remove_deployment(lane.app_id, lane.id).await?;
        }
        Ok(())
    }

    /// A removed deployment's row stays for as long as an instance points at it.
    async fn delete_deployment(&self, app_id: AppId, id: DeploymentId) -> Result<()> {
        let its_instances =
            instance::Entity::find().filter(instance::Column::DeploymentId.eq(id.0));
        if its_instances.one(&self.db.read()).await?.is_some() {
            return Ok(());
        }
        let change = self.change_app(app_id).await?;
        change.lock_lanes().await?;
        call::Entity::delete_many()
            .filter(call::Column::OwnerId.eq(id.0))
            .exec(&change.db)
            .await?;
        pool_counters::Entity::delete_many()
            .filter(pool_counters::Column::LaneId.eq(id.0))
            .exec(&change.db)
            .await?;
        lane::Entity::delete_by_id(id.0).exec(&change.db).await?;
        deployment::Entity::delete_by_id(id.0)
            .exec(&change.db)
            .await?;
        change.commit().await
    }

    async fn prune_recipes(&self, start: Timestamp) -> Result<()> {
        let in_snapshots = scenario::Entity::find()
            .select_only()
            .column(scenario::Column::RecipeId);
        let is_replaced = Condition::all()
            // A request stores its instance moments after it chose a version.
            .add(recipe::Column::UsedAt.lt((start - KEPT_AFTER_USE).as_millis()))
            .add(recipe::Column::Id.not_in_subquery(in_snapshots.into_query()));
        let replaced = recipe::Entity::find()
            .select_only()
            .column(recipe::Column::Id)
            .filter(is_replaced.clone());
        let replaced: Vec<Uuid> = replaced
            .limit(CHUNK as u64)
            .into_tuple()
            .all(&self.db.long_read())
            .await?;
        if replaced.is_empty() {
            return Ok(());
        }
        let pinned = instance::Entity::find()
            .select_only()
            .column(instance::Column::RecipeId)
            .distinct()
            .filter(instance::Column::RecipeId.is_in(replaced.clone()));
        let pinned: Vec<Uuid> = pinned.into_tuple().all(&self.db.long_read()).await?;

        let db = self.db.begin().await?;
        // Finding the pinned ones reads every instance, so they are not looked at again for a while.
        recipe::Entity::update_many()
            .col_expr(recipe::Column::UsedAt, Expr::value(self.now().as_millis()))
            .filter(recipe::Column::Id.is_in(pinned))
            .exec(&db)
            .await?;
        recipe::Entity::delete_many()
            .filter(recipe::Column::Id.is_in(replaced))
            .filter(is_replaced)
            .exec(&db)
            .await?;
        Ok(db.commit().await?)
    }
}

fn finished_before(time: Timestamp) -> Condition {
    use instance::Column::{FinishedAt, Id, LeakedAt};
    Condition::all()
        .add(Id.lt(InstanceId::first_at(time).key()))
        .add(FinishedAt.lt(time.as_millis()))
        .add(LeakedAt.is_null())
}
