//! Writes a batch to SQLite. The transaction has the whole file to itself, so it reads what the
//! batch depends on, checks it here, and then writes.

use std::sync::LazyLock;

use foldhash::HashSet;
use sea_orm::{FromQueryResult, IdenStatic, Iterable};
use setpiece_core::lifecycle::Instance;
use setpiece_core::{InstanceId, Timestamp};
use sqlx::{AssertSqlSafe, SqliteConnection};

use super::batch::{Batch, ClaimOrder, Claimant, Written};
use super::lane::Lane;
use super::pool::{PoolChange, PoolCounters};
use super::postgres_records::row;
use super::session::{INSTANCE_COLUMNS, Session, column_names, into_instances};
use super::sqlite_rows::Insert;
use crate::entity::{call, instance, pool_counters};
use crate::error::Result;
use crate::instance_row::{changed_row, may_change, whole_row};

static ADD_INSTANCES: LazyLock<Insert> =
    LazyLock::new(|| Insert::new("instance", &column_names::<instance::Entity>()));
static CHANGE_INSTANCES: LazyLock<Insert> = LazyLock::new(|| {
    let changeable = instance::Column::iter().filter(|column| may_change(*column));
    let changeable: Vec<_> = changeable.map(|column| column.as_str()).collect();
    Insert::or_update(
        "instance",
        &column_names::<instance::Entity>(),
        "id",
        &changeable,
    )
});
static ADD_CALLS: LazyLock<Insert> =
    LazyLock::new(|| Insert::or_skip("call", &column_names::<call::Entity>()));
static CHANGE_LANES: LazyLock<Insert> = LazyLock::new(|| {
    let columns: Vec<_> = Lane::columns().collect();
    Insert::or_update("lane", &columns, "id", &columns[1..])
});
static PUT_POOLS: LazyLock<Insert> = LazyLock::new(|| {
    let columns = column_names::<pool_counters::Entity>();
    Insert::or_update(
        "pool_counters",
        &columns,
        "lane_id, scenario",
        &columns[2..],
    )
});

/// Runs inside a transaction. On a conflict it has written nothing.
pub async fn write(db: &mut SqliteConnection, batch: &Batch) -> Result<Written> {
    let stored_lanes = Session::Sqlite(db).lanes(&batch.lane_ids).await?;
    let stale = stale_instances(db, batch).await?;
    let lanes = lanes_after(&stored_lanes, batch);
    let pools = pools_after(db, &batch.pools).await?;
    let (Some(mut lanes), Some(pools), true) = (lanes, pools, stale.is_empty()) else {
        return Ok(Written::Conflict {
            lanes: stored_lanes,
            stale,
        });
    };

    let changed = batch
        .changed
        .iter()
        .map(|instance| row(&changed_row(instance)));
    let added = batch.added.iter().map(|instance| row(&whole_row(instance)));
    CHANGE_INSTANCES.run(db, changed.collect()).await?;
    ADD_INSTANCES.run(db, added.collect()).await?;
    ADD_CALLS
        .run(db, batch.calls.iter().map(|call| row(&call.0)).collect())
        .await?;
    PUT_POOLS.run(db, pools.iter().map(row).collect()).await?;

    let mut claimed = Vec::new();
    for order in &batch.claim_orders {
        let lane = lanes.iter_mut().find(|lane| lane.id == order.lane_id);
        if let (Some(lane), Some(claimant)) = (lane, batch.claimant) {
            claimed.extend(claim(db, lane, order, claimant).await?);
        }
    }
    let changed_lanes = lanes
        .iter()
        .zip(&stored_lanes)
        .filter(|(now, stored)| now != stored);
    CHANGE_LANES
        .run(db, changed_lanes.map(|(lane, _)| lane.values()).collect())
        .await?;
    Ok(Written::Stored { lanes, claimed })
}

async fn stale_instances(db: &mut SqliteConnection, batch: &Batch) -> Result<Vec<InstanceId>> {
    let ids = batch.expected_versions().map(|(id, _)| id.key()).collect();
    let stored: HashSet<_> = Session::Sqlite(db)
        .versions(ids)
        .await?
        .into_iter()
        .collect();
    let stale = batch
        .expected_versions()
        .filter(|expected| !stored.contains(expected));
    Ok(stale.map(|(id, _)| id).collect())
}

/// Gives `None` if one of the batch's conditions on lanes does not hold.
fn lanes_after(stored: &[Lane], batch: &Batch) -> Option<Vec<Lane>> {
    let mut lanes = stored.to_vec();
    for change in &batch.lanes {
        let lane = lanes.iter_mut().find(|lane| lane.id == change.id)?;
        *lane = lane.after(change)?;
    }
    if batch.caps.iter().all(|cap| cap.holds_for(&lanes)) {
        Some(lanes)
    } else {
        None
    }
}

/// Gives `None` if another refill came first.
async fn pools_after(
    db: &mut SqliteConnection,
    changes: &[PoolChange],
) -> Result<Option<Vec<pool_counters::Model>>> {
    let mut rows = Vec::new();
    for change in changes {
        let columns = column_names::<pool_counters::Entity>().join(", ");
        let sql = format!("SELECT {columns} FROM pool_counters WHERE lane_id = ? AND scenario = ?");
        let query = sqlx::query(AssertSqlSafe(sql))
            .bind(change.lane_id.0)
            .bind(&change.scenario);
        let mut stored = PoolCounters::default();
        if let Some(row) = query.fetch_optional(&mut *db).await? {
            stored =
                PoolCounters::from_row(&pool_counters::Model::from_query_result(&row.into(), "")?);
        }
        let Some(counters) = stored.after(change) else {
            return Ok(None);
        };
        rows.push(counters.to_row(change.lane_id, &change.scenario));
    }
    Ok(Some(rows))
}

async fn claim(
    db: &mut SqliteConnection,
    lane: &mut Lane,
    order: &ClaimOrder,
    claimant: Claimant,
) -> Result<Vec<Instance>> {
    let in_queue = "FROM instance WHERE deployment_id = ? AND line = ?";
    let mut all_claimed = Vec::new();
    let mut room = order.most.min(lane.room());
    for wanted in &order.queues {
        let queue = wanted.queue as i16;
        let is_due =
            lane.due_at[wanted.queue as usize].is_some_and(|due_at| due_at <= wanted.due_by);
        if room <= 0 || !is_due || !wanted.applies_to(lane) {
            continue;
        }
        let sql = format!(
            "SELECT {} {in_queue} AND due_at <= ? AND owner IS ? ORDER BY due_at, id LIMIT ?",
            *INSTANCE_COLUMNS
        );
        let front = sqlx::query(AssertSqlSafe(sql))
            .bind(lane.id.0)
            .bind(queue)
            .bind(wanted.due_by.as_millis())
            .bind(claimant.owner.map(|owner| owner.0))
            .bind(room.min(wanted.most));
        let mut claimed = Vec::new();
        for waiting in into_instances(front.fetch_all(&mut *db).await?)? {
            claimed.push(wanted.claim(&waiting, claimant, lane));
        }
        CHANGE_INSTANCES
            .run(db, claimed.iter().map(|it| row(&changed_row(it))).collect())
            .await?;
        room -= claimed.len() as i64;
        all_claimed.extend(claimed);

        let sql = format!("SELECT due_at {in_queue} ORDER BY due_at LIMIT 1");
        let next = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(lane.id.0)
            .bind(queue);
        lane.due_at[wanted.queue as usize] = next
            .fetch_optional(&mut *db)
            .await?
            .map(Timestamp::from_millis);
    }
    Ok(all_claimed)
}
