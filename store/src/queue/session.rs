//! The queue's reads, on one connection to either database.

use std::sync::LazyLock;

use sea_orm::{EntityTrait, FromQueryResult, IdenStatic, Iterable, QueryResult};
use setpiece_core::lifecycle::{Instance, QueueName, Status};
use setpiece_core::{AppId, DeploymentId, InstanceId, json};
use sqlx::{AssertSqlSafe, PgConnection, SqliteConnection};
use uuid::Uuid;

use super::lane::Lane;
use super::read::{Found, Lookup, ReadyLookup};
use crate::call_log::CallRecord;
use crate::entity::{call, instance};
use crate::error::Result;
use crate::instance_row;

/// A reply of up to this size is read together with its instance, which saves a round trip.
const SMALL_REPLY_BYTES: usize = 16 << 10;

pub enum Session<'a> {
    Postgres(&'a mut PgConnection),
    Sqlite(&'a mut SqliteConnection),
}

/// Runs a query whose text and arguments are the same for both databases.
macro_rules! fetch {
    ($session:expr, $sql:expr $(, $argument:expr)*) => {{
        let sql = AssertSqlSafe($sql);
        let rows: Vec<QueryResult> = match $session {
            Session::Postgres(db) => into_results(sqlx::query(sql)$(.bind($argument))*.fetch_all(&mut **db).await?),
            Session::Sqlite(db) => into_results(sqlx::query(sql)$(.bind($argument))*.fetch_all(&mut **db).await?),
        };
        rows
    }};
}

/// Columns are always named. With `*`, a new column would break every prepared statement.
pub static INSTANCE_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let columns: Vec<_> = column_names::<instance::Entity>()
        .iter()
        .map(|name| format!("instance.{name}"))
        .collect();
    columns.join(", ")
});
static LANE_COLUMNS: LazyLock<String> =
    LazyLock::new(|| Lane::columns().collect::<Vec<_>>().join(", "));

pub fn column_names<E: EntityTrait>() -> Vec<&'static str> {
    E::Column::iter().map(|column| column.as_str()).collect()
}

impl Session<'_> {
    pub async fn look_up(&mut self, lookup: &Lookup) -> Result<Found> {
        let mut found = Found {
            lanes: self.lanes(&lookup.lanes).await?,
            ..Found::default()
        };
        if lookup.lanes_with_work {
            let has_work = "coalesce(downs_due_at, ups_due_at, refills_due_at) IS NOT NULL";
            for row in fetch!(
                self,
                format!("SELECT {} FROM lane WHERE {has_work}", *LANE_COLUMNS)
            ) {
                found.lanes.push(Lane::from_query_result(&row, "")?);
            }
        }

        let keys = lookup.instances.iter().map(|id| id.key()).collect();
        let mut rows = self
            .by_id(&self.select_instances(), "instance.id", keys)
            .await?;
        rows.extend(self.by_idempotency_key(&lookup.keys).await?);
        for pool in &lookup.pools {
            rows.extend(self.ready(pool).await?);
        }
        for attempt in &lookup.attempts {
            // Each of the two conditions has an index, and together they would have none.
            for condition in [
                "finished_at IS NULL",
                "leaked_at IS NOT NULL AND finished_at IS NOT NULL",
            ] {
                let select = self.select_instances();
                rows.extend(fetch!(
                    self,
                    format!("{select} WHERE {condition} AND attempt = $1"),
                    attempt
                ));
            }
        }
        for row in rows {
            found.instances.push(instance_row::from_result(&row)?);
            if let Some(call) = call::Model::from_query_result_optional(&row, "call_")? {
                found.replies.push(CallRecord(call));
            }
        }
        Ok(found)
    }

    pub async fn lanes(&mut self, ids: &[DeploymentId]) -> Result<Vec<Lane>> {
        let select = format!("SELECT {} FROM lane", *LANE_COLUMNS);
        let mut lanes = Vec::new();
        for row in self
            .by_id(&select, "id", ids.iter().map(|id| id.0).collect())
            .await?
        {
            lanes.push(Lane::from_query_result(&row, "")?);
        }
        Ok(lanes)
    }

    pub async fn versions(&mut self, ids: Vec<Uuid>) -> Result<Vec<(InstanceId, i64)>> {
        let mut versions = Vec::new();
        for row in self
            .by_id("SELECT id, version FROM instance", "id", ids)
            .await?
        {
            versions.push((
                InstanceId::from_key(row.try_get_by_index(0)?),
                row.try_get_by_index(1)?,
            ));
        }
        Ok(versions)
    }

    /// On PostgreSQL it also selects the replies that callers are about to be given.
    fn select_instances(&self) -> String {
        let columns = &*INSTANCE_COLUMNS;
        if let Self::Sqlite(_) = self {
            return format!("SELECT {columns} FROM instance");
        }
        static REPLY: LazyLock<String> = LazyLock::new(|| {
            let columns = column_names::<call::Entity>();
            let columns: Vec<_> = columns
                .iter()
                .map(|name| format!("reply.{name} AS call_{name}"))
                .collect();
            format!(
                "{} FROM instance LEFT JOIN LATERAL (
                    SELECT * FROM call WHERE owner_id = instance.id AND number = instance.reply
                        AND instance.status = {} AND instance.down_asked_at IS NULL
                        AND length(outcome) <= {SMALL_REPLY_BYTES}
                    LIMIT 1
                ) reply ON true",
                columns.join(", "),
                Status::UpSuccess as i16
            )
        });
        format!("SELECT {columns}, {}", *REPLY)
    }

    async fn by_id(
        &mut self,
        select: &str,
        column: &str,
        ids: Vec<Uuid>,
    ) -> Result<Vec<QueryResult>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        Ok(match self {
            Self::Postgres(db) => {
                let sql = format!("{select} WHERE {column} = ANY($1)");
                into_results(
                    sqlx::query(AssertSqlSafe(sql))
                        .bind(ids)
                        .fetch_all(&mut **db)
                        .await?,
                )
            }
            Self::Sqlite(db) => {
                let sql = format!(
                    "{select} WHERE {column} IN (SELECT unhex(value, '-') FROM json_each(?))"
                );
                into_results(
                    sqlx::query(AssertSqlSafe(sql))
                        .bind(json::text(&ids))
                        .fetch_all(&mut **db)
                        .await?,
                )
            }
        })
    }

    async fn by_idempotency_key(&mut self, keys: &[(AppId, String)]) -> Result<Vec<QueryResult>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let select = self.select_instances();
        let wanted = match self {
            Self::Postgres(_) => {
                "SELECT (pair ->> 0)::uuid, pair ->> 1 FROM json_array_elements($1::json) pair"
            }
            Self::Sqlite(_) => "SELECT unhex(value ->> 0, '-'), value ->> 1 FROM json_each($1)",
        };
        let sql = format!(
            "{select} WHERE (app_id, idempotency_key) IN ({wanted}) AND idempotency_key IS NOT NULL"
        );
        Ok(fetch!(self, sql, json::text(&keys)))
    }

    async fn ready(&mut self, pool: &ReadyLookup) -> Result<Vec<QueryResult>> {
        let sql = format!(
            "{} WHERE deployment_id = $1 AND line = $2 AND recipe_id = $3 ORDER BY due_at, id LIMIT $4",
            self.select_instances()
        );
        Ok(fetch!(
            self,
            sql,
            pool.lane_id.0,
            QueueName::Ready as i16,
            pool.recipe_id.0,
            pool.most as i64
        ))
    }
}

pub fn into_instances(rows: Vec<impl Into<QueryResult>>) -> Result<Vec<Instance>> {
    into_results(rows)
        .iter()
        .map(instance_row::from_result)
        .collect()
}

fn into_results(rows: Vec<impl Into<QueryResult>>) -> Vec<QueryResult> {
    rows.into_iter().map(Into::into).collect()
}
