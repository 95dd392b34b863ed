//! Reading lanes for reports and chores. The queue's own reads and writes are in `queue/`.

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder,
    QuerySelect, Select,
};
use setpiece_core::AppId;

use crate::entity::lane::{Column, Entity};
use crate::error::Result;
use crate::queue::{Lane, LaneCounters};
use crate::store::Store;

impl Store {
    /// The lanes of one app, or of all.
    pub async fn lanes(&self, app_id: Option<AppId>) -> Result<Vec<Lane>> {
        let of_app = Condition::all().add_option(app_id.map(|id| Column::AppId.eq(id.0)));
        self.lanes_where(of_app).await
    }

    /// The lanes that have a job waiting or in flight.
    pub async fn busy_lanes(&self) -> Result<Vec<Lane>> {
        let mut is_busy = Condition::any();
        for counter in ["running", "queued_downs", "queued_ups", "queued_refills"] {
            is_busy = is_busy.add(Expr::col(counter).gt(0));
        }
        self.lanes_where(is_busy).await
    }

    /// How many deployments the queue serves.
    pub async fn lane_count(&self) -> Result<usize> {
        Ok(Entity::find().count(&self.db.read()).await? as usize)
    }

    pub(crate) async fn lanes_where(&self, condition: Condition) -> Result<Vec<Lane>> {
        Ok(with_counters()
            .filter(condition)
            .into_model()
            .all(&self.db.read())
            .await?)
    }
}

/// Locks an app's lanes in the order of their ids, as the queue does, so that neither can deadlock
/// the other.
pub async fn lock_lanes(db: &impl ConnectionTrait, app_id: AppId) -> Result<Vec<Lane>> {
    let of_app = with_counters()
        .filter(Column::AppId.eq(app_id.0))
        .order_by_asc(Column::Id);
    Ok(of_app.lock_exclusive().into_model().all(db).await?)
}

fn with_counters() -> Select<Entity> {
    let mut select = Entity::find();
    for counter in LaneCounters::columns() {
        select = select.column_as(Expr::col(counter.as_str()), counter.as_str());
    }
    select
}
