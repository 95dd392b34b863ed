//! Mends the lanes' counters. They go wrong only if someone deletes or edits an instance by hand.

use foldhash::HashMap;
use sea_orm::sea_query::{Expr, ExprTrait, Func, Query, SelectStatement};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait,
};
use setpiece_core::{AppId, DeploymentId};
use uuid::Uuid;

use crate::app_change::AppChange;
use crate::database::upsert;
use crate::entity::{app, instance, lane, pool_counters};
use crate::error::Result;
use crate::instance_row::from_row;
use crate::queue::{Gauges, PoolCounters};
use crate::selection::Selection;
use crate::store::Store;

impl Store {
    /// Counts the instances anew, if the counters no longer agree with them.
    pub async fn mend_counters(&self) -> Result<()> {
        if self.counters_agree().await? {
            return Ok(());
        }
        tracing::warn!("the counters do not agree with the instances, so these are counted anew");
        let ids = app::Entity::find().select_only().column(app::Column::Id);
        for id in ids.into_tuple::<Uuid>().all(&self.db.read()).await? {
            let change = self.change_app(AppId(id)).await?;
            recount(&change).await?;
            change.commit().await?;
        }
        Ok(())
    }

    /// One statement sees both tables at the same moment, so it needs no lock.
    async fn counters_agree(&self) -> Result<bool> {
        let running = Selection::open().and(instance::Column::Worker.is_not_null());
        let mut all_agree = Condition::all();
        for (counter, counted) in [
            ("open", Selection::open()),
            ("running", running),
            ("leaks", Selection::leaks()),
        ] {
            all_agree = all_agree.add(Expr::expr(sum_of(counter)).eq(count_of(counted)));
        }
        let select = Query::select().expr(all_agree).take();
        match self.db.long_read().query_one(&select).await? {
            Some(row) => Ok(row.try_get_by_index(0)?),
            None => Ok(true),
        }
    }
}

fn sum_of(counter: &'static str) -> SelectStatement {
    let sum = Func::coalesce([Expr::col(counter).sum(), Expr::value(0)]);
    Query::select().expr(sum).from(lane::Entity).take()
}

fn count_of(selection: Selection) -> SelectStatement {
    let instances = instance::Entity::find().select_only();
    instances
        .expr(instance::Column::Id.count())
        .filter(selection.0)
        .into_query()
}

async fn recount(change: &AppChange) -> Result<()> {
    let lanes = change.lock_lanes().await?;
    let is_counted = Condition::any()
        .add(Selection::open().0)
        .add(Selection::leaks().0);
    let counted = Selection::all().and(is_counted).app(Some(change.app_id()));
    let mut gauges: HashMap<DeploymentId, Gauges> = HashMap::default();
    let mut pools: HashMap<(Uuid, String), PoolCounters> = HashMap::default();
    for row in instance::Entity::find()
        .filter(counted.0)
        .all(&change.db)
        .await?
    {
        let pool = pools
            .entry((row.deployment_id, row.scenario.clone()))
            .or_default();
        let instance = from_row(row)?;
        pool.count(&instance, 1);
        gauges
            .entry(instance.origin.deployment_id)
            .or_default()
            .count(&instance, 1);
    }

    for lane in &lanes {
        let right = gauges.remove(&lane.id).unwrap_or_default();
        if right == lane.counters.gauges {
            continue;
        }
        let mut update = Query::update();
        update
            .table(lane::Entity)
            .and_where(lane::Column::Id.eq(lane.id.0));
        for (column, value) in right.by_column() {
            update.value(column, value);
        }
        change.db.execute(&update).await?;
        set_pool_counters(change, lane.id, &pools).await?;
    }
    Ok(())
}

async fn set_pool_counters(
    change: &AppChange,
    lane_id: DeploymentId,
    pools: &HashMap<(Uuid, String), PoolCounters>,
) -> Result<()> {
    use pool_counters::Column::{Filling, LaneId, Leaks, Ready};
    let mut rows = pool_counters::Entity::find()
        .filter(LaneId.eq(lane_id.0))
        .all(&change.db)
        .await?;
    for row in &mut rows {
        let right = pools
            .get(&(row.lane_id, row.scenario.clone()))
            .copied()
            .unwrap_or_default();
        row.ready = right.ready;
        row.filling = right.filling;
        row.leaks = right.leaks;
    }
    upsert::<pool_counters::Entity>(&change.db, rows, &[Ready, Filling, Leaks]).await
}
