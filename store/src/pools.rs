//! Which warm pools are wanted, and how they are doing.

use std::time::Duration;

use foldhash::HashMap;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect, QueryTrait};
use setpiece_core::time::millis;
use setpiece_core::{DeploymentId, ids};

use crate::database::upsert;
use crate::entity::{lane, pool, pool_counters};
use crate::error::Result;
use crate::model::Deployment;
use crate::queue::{Lane, PoolCounters};
use crate::store::Store;

/// The counters of all warm pools, by deployment and scenario.
pub struct AllPoolCounters(HashMap<(DeploymentId, String), PoolCounters>);

impl AllPoolCounters {
    /// One pool's counters. They are zero if it has never had an instance.
    pub fn of(&self, deployment_id: DeploymentId, scenario: &str) -> PoolCounters {
        self.0
            .get(&(deployment_id, scenario.to_owned()))
            .copied()
            .unwrap_or_default()
    }
}

impl Store {
    /// Sets how many instances of a scenario are kept ready. A size of 0 removes the pool.
    pub async fn set_pool(
        &self,
        deployment: &Deployment,
        scenario: &str,
        size: i32,
        max_age: Duration,
    ) -> Result<()> {
        let id = ids::derived_id(deployment.id.0, &[scenario]);
        let change = self.change_app(deployment.app_id).await?;
        if size == 0 {
            pool::Entity::delete_by_id(id).exec(&change.db).await?;
        } else {
            let row = pool::Model {
                id,
                app_id: deployment.app_id.0,
                deployment_id: deployment.id.0,
                scenario: scenario.to_owned(),
                size,
                max_age_ms: millis(max_age),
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
    pub async fn pooled_lanes(&self) -> Result<Vec<Lane>> {
        use pool_counters::Column::{Filling, LaneId, Ready};
        let with_pool = pool::Entity::find()
            .select_only()
            .column(pool::Column::DeploymentId);
        let has_instances = Condition::any().add(Ready.gt(0)).add(Filling.gt(0));
        let with_instances = pool_counters::Entity::find()
            .select_only()
            .column(LaneId)
            .filter(has_instances);
        let either = Condition::any()
            .add(lane::Column::Id.in_subquery(with_pool.into_query()))
            .add(lane::Column::Id.in_subquery(with_instances.into_query()));
        self.lanes_where(either).await
    }

    /// How each warm pool is doing.
    pub async fn pool_counters(&self) -> Result<AllPoolCounters> {
        let mut all = HashMap::default();
        for row in pool_counters::Entity::find().all(&self.db.read()).await? {
            let counters = PoolCounters::from_row(&row);
            all.insert((DeploymentId(row.lane_id), row.scenario), counters);
        }
        Ok(AllPoolCounters(all))
    }
}
