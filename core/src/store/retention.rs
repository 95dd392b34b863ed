//! Removing what is no longer needed, in small batches. An open leak is never removed.

use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use uuid::Uuid;

use super::entity::{call, deployment, instance, lane, recipe, sample, scenario};
use super::{CHUNK, Store};
use crate::clock::{DAY, MINUTE, Millis};
use crate::queue::Tally;
use crate::{InstanceId, Result};

fn prunable(before: Millis) -> Condition {
    use instance::Column::{FinishedAt, Id, LeakedAt};
    Condition::all()
        .add(Id.lt(InstanceId::first_at(before)))
        .add(FinishedAt.lt(before))
        .add(LeakedAt.is_null())
}

impl Store {
    fn retention_start(&self) -> Millis {
        self.now() - self.timings.retention
    }

    /// Whether a day's worth is waiting, where no scheduler runs.
    pub async fn is_pruning_overdue(&self) -> Result<bool> {
        Ok(instance::Entity::find()
            .filter(prunable(self.retention_start() - DAY))
            .one(&self.read_by_index().await?)
            .await?
            .is_some())
    }

    /// Removes old finished instances with their calls, and says how many.
    pub async fn prune_instances(&self) -> Result<usize> {
        self.prune(prunable(self.retention_start())).await
    }

    /// So that removing an app holds no lock for long.
    pub(super) async fn prune_history_of(&self, app_id: Uuid) -> Result<usize> {
        self.prune(prunable(self.now()).add(instance::Column::AppId.eq(app_id)))
            .await
    }

    async fn prune(&self, which: Condition) -> Result<usize> {
        let mut pruned = 0;
        loop {
            let started = std::time::Instant::now();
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
        let db = self.write().await?;
        let oldest = instance::Entity::find()
            .select_only()
            .column(instance::Column::Id)
            .filter(which);
        // A row that the queue has locked is about to be reopened.
        let oldest = oldest
            .order_by_asc(instance::Column::Id)
            .limit(CHUNK as u64)
            .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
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

    /// Ages out unused previews, replaced recipe versions, old samples and deployments' own calls.
    pub async fn prune_catalog(&self) -> Result<()> {
        let start = self.retention_start();
        let deployments = deployment::Entity::find().all(&self.read().await?).await?;
        let lanes: foldhash::HashMap<_, _> = self
            .lanes(None)
            .await?
            .into_iter()
            .map(|lane| (lane.id, lane))
            .collect();
        for row in &deployments {
            let tally = Tally::sum(lanes.get(&row.id))?;
            let is_unused = tally.open == 0 && tally.used_at.max(row.created_at) < start;
            if row.removed_at.is_none()
                && tally.open == 0
                && (row.closed_at.is_some() || (row.preview && is_unused))
            {
                self.close_deployment(row).await?;
                self.remove_deployment(row).await?;
            } else if row.removed_at.is_some() && is_unused && tally.leaks == 0 {
                self.forget_deployment(row).await?;
            }
        }

        let db = self.write().await?;
        for chunk in deployments.chunks(CHUNK) {
            let own_calls = call::Entity::delete_many()
                .filter(call::Column::OwnerId.is_in(chunk.iter().map(|row| row.id)));
            own_calls
                .filter(call::Column::StartedAt.lt(start))
                .exec(&db)
                .await?;
        }
        sample::Entity::delete_many()
            .filter(sample::Column::Minute.lt((self.now() - 2 * DAY) / MINUTE))
            .exec(&db)
            .await?;
        db.commit().await?;
        self.prune_recipes(start).await
    }

    async fn forget_deployment(&self, row: &deployment::Model) -> Result<()> {
        let of_it = instance::Entity::find()
            .filter(instance::Column::AppId.eq(row.app_id))
            .filter(instance::Column::DeploymentId.eq(row.id));
        if of_it.one(&self.read().await?).await?.is_some() {
            return Ok(());
        }
        let change = self.change_app(row.app_id).await?;
        call::Entity::delete_many()
            .filter(call::Column::OwnerId.eq(row.id))
            .exec(&change.db)
            .await?;
        lane::Entity::delete_by_id(row.id).exec(&change.db).await?;
        deployment::Entity::delete_by_id(row.id)
            .exec(&change.db)
            .await?;
        change.commit().await
    }

    async fn prune_recipes(&self, start: Millis) -> Result<()> {
        // A request stores its instance moments after it chose a version.
        let is_old = || recipe::Column::UsedAt.lt(start - MINUTE);
        let in_snapshots = sea_orm::QueryTrait::into_query(
            scenario::Entity::find()
                .select_only()
                .column(scenario::Column::RecipeId),
        );
        let is_loose = || recipe::Column::Id.not_in_subquery(in_snapshots.clone());
        let db = self.read().await?;
        let loose = recipe::Entity::find()
            .select_only()
            .column(recipe::Column::Id)
            .filter(is_old())
            .filter(is_loose());
        let loose: Vec<Uuid> = loose.limit(CHUNK as u64).into_tuple().all(&db).await?;
        if loose.is_empty() {
            return Ok(());
        }
        let pinned = instance::Entity::find()
            .select_only()
            .column(instance::Column::RecipeId)
            .distinct();
        let pinned: Vec<Uuid> = pinned
            .filter(instance::Column::RecipeId.is_in(loose.clone()))
            .into_tuple()
            .all(&db)
            .await?;
        drop(db);

        let db = self.write().await?;
        // Finding pinned ones reads every instance, so they are not looked at again for a while.
        let still_used =
            recipe::Entity::update_many().col_expr(recipe::Column::UsedAt, Expr::value(self.now()));
        still_used
            .filter(recipe::Column::Id.is_in(pinned))
            .exec(&db)
            .await?;
        recipe::Entity::delete_many()
            .filter(recipe::Column::Id.is_in(loose))
            .filter(is_old())
            .filter(is_loose())
            .exec(&db)
            .await?;
        Ok(db.commit().await?)
    }
}
