//! Which warm pools are wanted.

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use super::entity::{deployment, lane, pool};
use super::{Store, upsert};
use crate::clock::Millis;
use crate::{Result, ids};

impl Store {
    /// A size of 0 removes the pool.
    pub async fn set_pool(
        &self,
        deployment: &deployment::Model,
        scenario: &str,
        size: i32,
        max_age_ms: Millis,
    ) -> Result<()> {
        let id = ids::derived_id(deployment.id, &[scenario]);
        let change = self.change_app(deployment.app_id).await?;
        if size == 0 {
            pool::Entity::delete_by_id(id).exec(&change.db).await?;
        } else {
            let row = pool::Model {
                id,
                app_id: deployment.app_id,
                deployment_id: deployment.id,
                scenario: scenario.to_owned(),
                size,
                max_age_ms,
            };
            upsert::<pool::Entity>(
                &change.db,
                vec![row],
                &[pool::Column::Size, pool::Column::MaxAgeMs],
            )
            .await?;
        }
        change.commit().await
    }

    /// The lanes that have a pool, or instances left of one.
    pub async fn pooled_lanes(&self) -> Result<Vec<lane::Model>> {
        let wanted = pool::Entity::find()
            .select_only()
            .column(pool::Column::DeploymentId)
            .into_query();
        let pooled = Condition::any()
            .add(lane::Column::Id.in_subquery(wanted))
            .add(lane::Column::Pooled.gt(0));
        Ok(lane::Entity::find()
            .filter(pooled)
            .all(&self.read().await?)
            .await?)
    }
}
