//! Writes a batch to PostgreSQL, with one call of the function in `write_batch.sql`.

use sea_orm::{FromQueryResult, QueryResult, Value};
use setpiece_core::InstanceId;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::PgRecordEncoder;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgRow, PgTypeInfo};
use sqlx::{Encode, PgConnection, Postgres, Row, Type};
use uuid::Uuid;

use super::batch::{Batch, Written};
use super::lane::Lane;
use super::postgres_function::{LANE_PREFIX, WriteFunction};
use super::postgres_records::{self as records, Fields};
use crate::error::{Result, corrupt};
use crate::instance_row::{self, changed_row, whole_row};

pub async fn write(db: &mut PgConnection, batch: &Batch) -> Result<Written> {
    let lane_ids: Vec<Uuid> = batch.lane_ids.iter().map(|id| id.0).collect();
    let lanes = batch
        .lanes
        .iter()
        .map(|change| values(records::lane_change(change)));
    let pools = batch.pools.iter().map(records::pool_change);
    let caps = batch.caps.iter().map(|cap| values(records::cap(cap)));
    let added = batch
        .added
        .iter()
        .map(|instance| records::row(&whole_row(instance)));
    let changed = batch
        .changed
        .iter()
        .map(|instance| records::row(&changed_row(instance)));
    let unchanged = batch
        .unchanged
        .iter()
        .map(|(id, version)| values(records::version(*id, *version)));
    let calls = batch.calls.iter().map(|call| records::row(&call.0));
    let query = sqlx::query(WriteFunction::get().call.as_str())
        .bind(lane_ids)
        .bind(array::<{ records::LANE_CHANGE }>(lanes))
        .bind(array::<{ records::POOL_CHANGE }>(pools))
        .bind(array::<{ records::CAP }>(caps))
        .bind(array::<{ records::INSTANCE }>(added))
        .bind(array::<{ records::INSTANCE }>(changed))
        .bind(array::<{ records::VERSION }>(unchanged))
        .bind(array::<{ records::CALL }>(calls))
        .bind(array::<{ records::ORDER }>(orders(batch)))
        .bind(&batch.notices);
    read_result(query.fetch_all(db).await?)
}

fn orders(batch: &Batch) -> Vec<Vec<Value>> {
    let mut orders = Vec::new();
    let Some(claimant) = batch.claimant else {
        return orders;
    };
    for lane in &batch.claim_orders {
        for queue in &lane.queues {
            orders.push(values(records::order(
                lane.lane_id,
                lane.most,
                queue,
                claimant,
            )));
        }
    }
    orders
}

fn read_result(rows: Vec<PgRow>) -> Result<Written> {
    let mut rows = rows.into_iter();
    let verdict = rows
        .next()
        .ok_or_else(|| corrupt("a write gave no result"))?;
    let mut lanes = Vec::new();
    let mut claimed = Vec::new();
    for row in rows {
        let is_lane = row.try_get::<Option<Uuid>, _>("id")?.is_none();
        let row = QueryResult::from(row);
        if is_lane {
            lanes.push(Lane::from_query_result(&row, LANE_PREFIX)?);
        } else {
            claimed.push(instance_row::from_result(&row)?);
        }
    }
    if verdict.try_get("is_stored")? {
        return Ok(Written::Stored { lanes, claimed });
    }
    let stale: Vec<Uuid> = verdict.try_get("stale")?;
    Ok(Written::Conflict {
        lanes,
        stale: stale.into_iter().map(InstanceId::from_key).collect(),
    })
}

fn values(fields: Fields) -> Vec<Value> {
    fields.into_iter().map(|(_, value)| value).collect()
}

/// A value of one of the function's record types. sqlx asks a Rust type for its PostgreSQL type,
/// so each has its own, told apart by its number in `RECORD_TYPES`.
struct Record<const TYPE: usize>(Vec<Value>);

fn array<const TYPE: usize>(records: impl IntoIterator<Item = Vec<Value>>) -> Vec<Record<TYPE>> {
    records.into_iter().map(Record).collect()
}

impl<const TYPE: usize> Type<Postgres> for Record<TYPE> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name(&WriteFunction::get().type_names[TYPE])
    }
}

impl<const TYPE: usize> PgHasArrayType for Record<TYPE> {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::array_of(&WriteFunction::get().type_names[TYPE])
    }
}

impl<const TYPE: usize> Encode<'_, Postgres> for Record<TYPE> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let mut record = PgRecordEncoder::new(buffer);
        for value in &self.0 {
            match value {
                Value::Bool(value) => record.encode(value)?,
                Value::SmallInt(value) => record.encode(value)?,
                Value::Int(value) => record.encode(value)?,
                Value::BigInt(value) => record.encode(value)?,
                Value::String(value) => record.encode(value)?,
                Value::Bytes(value) => record.encode(value)?,
                Value::Uuid(value) => record.encode(value)?,
                _ => return Err("the queue's tables have no column of this type".into()),
            };
        }
        record.finish();
        Ok(IsNull::No)
    }
}
