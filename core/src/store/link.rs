//! The queue's hot statements, written by hand. They hold no rule of the queue: they lock, read and
//! write what it has decided.

use std::sync::{Arc, LazyLock};

use sea_orm::{EntityTrait, IdenStatic, Iterable, ModelTrait, Value};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgListener, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Arguments, AssertSqlSafe, Executor, FromRow, Postgres, Sqlite, SqliteConnection};
use uuid::Uuid;

use super::connect::Pools;
use super::entity::{call, instance, lane};
use super::{END_IF_FROZEN, Store, USE_INDEXES};
use crate::json;
use crate::lifecycle::{Instance, Line};

type Result<T> = sqlx::Result<T>;

/// One commit's worth of changes.
#[derive(Default)]
pub struct Writes<'a> {
    /// Every lane that the changes were planned on, with its version then.
    pub planned_on: Vec<(Uuid, i64)>,
    pub lanes: Vec<lane::Model>,
    pub added: Vec<Arc<Instance>>,
    pub changed: Vec<Arc<Instance>>,
    pub calls: Vec<&'a call::Model>,
    pub hints: Vec<String>,
}

/// The committer's connection.
pub struct Link {
    connection: Option<Connection>,
    pools: Pools,
    in_transaction: bool,
}

enum Connection {
    Postgres(PoolConnection<Postgres>),
    Sqlite(PoolConnection<Sqlite>),
}

/// Runs a query whose text and arguments are the same for both databases.
macro_rules! fetch {
    ($link:expr, $sql:expr $(, $argument:expr)*) => {
        match $link.connection().await? {
            Connection::Postgres(db) => sqlx::query_as($sql)$(.bind($argument))*.fetch_all(&mut **db).await,
            Connection::Sqlite(db) => sqlx::query_as($sql)$(.bind($argument))*.fetch_all(&mut **db).await,
        }
    };
}

impl Store {
    pub(crate) fn link(&self) -> Link {
        Link {
            connection: None,
            pools: self.pools.clone(),
            in_transaction: false,
        }
    }

    pub(crate) fn can_listen(&self) -> bool {
        matches!(
            self.pools,
            Pools::Postgres {
                behind_pooler: false,
                ..
            }
        )
    }

    pub(crate) async fn listen(&self) -> Result<PgListener> {
        let Pools::Postgres { readers, .. } = &self.pools else {
            return Err(sqlx::Error::PoolClosed);
        };
        let mut listener = PgListener::connect_with(readers).await?;
        listener.listen("setpiece").await?;
        Ok(listener)
    }
}

impl Link {
    async fn connection(&mut self) -> Result<&mut Connection> {
        let connection = match (self.connection.take(), &self.pools) {
            (Some(connection), _) => connection,
            (None, Pools::Postgres { writers, .. }) => {
                Connection::Postgres(writers.acquire().await?)
            }
            (None, Pools::Sqlite { writer, .. }) => Connection::Sqlite(writer.acquire().await?),
        };
        Ok(self.connection.insert(connection))
    }

    /// Behind a pooler, only a transaction keeps a statement's parse and execution together.
    pub fn needs_transaction(&self) -> bool {
        matches!(
            self.pools,
            Pools::Postgres {
                behind_pooler: true,
                ..
            }
        )
    }

    /// SQLite has one writing connection, and the rest of the process needs it too.
    pub fn rest(&mut self) {
        self.connection
            .take_if(|connection| matches!(connection, Connection::Sqlite(_)));
    }

    /// After an error. Closing the connection rolls back whatever it had begun.
    pub fn abandon(&mut self) {
        self.in_transaction = false;
        match self.connection.take() {
            Some(Connection::Postgres(db)) => drop(db.detach()),
            Some(Connection::Sqlite(db)) => drop(db.detach()),
            None => {}
        }
    }

    pub async fn begin(&mut self) -> Result<()> {
        static BEGIN: LazyLock<String> = LazyLock::new(|| {
            format!(
                "BEGIN; {END_IF_FROZEN}; {USE_INDEXES}; SET LOCAL plan_cache_mode = force_generic_plan"
            )
        });
        self.run(BEGIN.as_str(), "BEGIN IMMEDIATE").await?;
        self.in_transaction = true;
        Ok(())
    }

    pub async fn begin_read(&mut self) -> Result<()> {
        if matches!(self.pools, Pools::Postgres { .. }) {
            self.begin().await
        } else {
            Ok(())
        }
    }

    pub async fn commit(&mut self) -> Result<()> {
        if std::mem::take(&mut self.in_transaction) {
            self.run("COMMIT", "COMMIT").await
        } else {
            Ok(())
        }
    }

    async fn run(&mut self, postgres: &'static str, sqlite: &'static str) -> Result<()> {
        match self.connection().await? {
            Connection::Postgres(db) => db.execute(postgres).await.map(drop),
            Connection::Sqlite(db) => sqlx::query(sqlite).execute(&mut **db).await.map(drop),
        }
    }

    pub async fn lock_lanes(&mut self, ids: &[Uuid]) -> Result<Vec<lane::Model>> {
        self.by_id("lane", ids, "ORDER BY id FOR NO KEY UPDATE")
            .await
    }

    pub async fn instances(&mut self, keys: &[Uuid]) -> Result<Vec<Instance>> {
        self.by_id("instance", keys, "").await
    }

    /// The lock keeps retention from removing a finished instance that is being reopened.
    pub async fn lock_instances(&mut self, keys: &[Uuid]) -> Result<Vec<Instance>> {
        self.by_id("instance", keys, "FOR KEY SHARE").await
    }

    async fn by_id<T>(&mut self, table: &str, ids: &[Uuid], lock: &str) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        match self.connection().await? {
            Connection::Postgres(db) => {
                sqlx::query_as(AssertSqlSafe(format!(
                    "SELECT * FROM {table} WHERE id = ANY($1) {lock}"
                )))
                .bind(ids)
                .fetch_all(&mut **db)
                .await
            }
            Connection::Sqlite(db) => {
                let sql = format!(
                    "SELECT * FROM {table} WHERE id IN (SELECT unhex(value, '-') FROM json_each(?))"
                );
                sqlx::query_as(AssertSqlSafe(sql))
                    .bind(json::text(&ids))
                    .fetch_all(&mut **db)
                    .await
            }
        }
    }

    pub async fn lanes_with_work(&mut self) -> Result<Vec<lane::Model>> {
        fetch!(self, "SELECT * FROM lane WHERE queued > 0")
    }

    /// The front of one line. With an `owner`, only that command's jobs; without, only nobody's.
    pub async fn front(
        &mut self,
        lane: Uuid,
        line: Line,
        owner: Option<Uuid>,
        limit: usize,
    ) -> Result<Vec<Instance>> {
        let sql = "SELECT * FROM instance WHERE deployment_id = $1 AND line = $2 AND owner IS NOT DISTINCT FROM $3 ORDER BY due_at, id LIMIT $4";
        fetch!(self, sql, lane, line, owner, limit as i64)
    }

    /// The oldest pooled instances of one recipe.
    pub async fn ready(
        &mut self,
        lane: Uuid,
        recipe_id: Uuid,
        limit: usize,
    ) -> Result<Vec<Instance>> {
        let sql = "SELECT * FROM instance WHERE deployment_id = $1 AND line = $2 AND recipe_id = $3 ORDER BY due_at, id LIMIT $4";
        fetch!(self, sql, lane, Line::Ready, recipe_id, limit as i64)
    }

    /// Writes all of it, or nothing if a lane has moved on. Outside a transaction, it commits too.
    pub async fn write(&mut self, writes: &Writes<'_>) -> Result<bool> {
        let (ids, versions): (Vec<_>, Vec<_>) = writes.planned_on.iter().copied().unzip();
        let [added, changed] = [&writes.added, &writes.changed]
            .map(|rows| rows.iter().map(Arc::as_ref).collect::<Vec<_>>());
        if let Connection::Postgres(db) = self.connection().await? {
            let write = sqlx::query_scalar("SELECT setpiece_write($1, $2, $3, $4, $5, $6, $7)")
                .bind(ids)
                .bind(versions)
                .bind(&writes.lanes);
            return write
                .bind(added)
                .bind(changed)
                .bind(&writes.calls)
                .bind(&writes.hints)
                .fetch_one(&mut **db)
                .await;
        }

        let mut is_unmoved = true;
        if !self.in_transaction {
            self.begin().await?;
            let lanes = self.lock_lanes(&ids).await?;
            is_unmoved = lanes
                .iter()
                .filter(|lane| {
                    writes
                        .planned_on
                        .binary_search(&(lane.id, lane.version))
                        .is_ok()
                })
                .count()
                == ids.len();
        }
        if is_unmoved && let Connection::Sqlite(db) = self.connection().await? {
            static INSTANCES: LazyLock<Upsert> = LazyLock::new(|| {
                Upsert::new::<instance::Entity>(|column| {
                    column as usize > instance::Column::Variables as usize
                })
            });
            static LANES: LazyLock<Upsert> = LazyLock::new(|| {
                Upsert::new::<lane::Entity>(|column| !matches!(column, lane::Column::Id))
            });
            static CALLS: LazyLock<Upsert> =
                LazyLock::new(|| Upsert::new::<call::Entity>(|_| false));
            LANES
                .run(db, &writes.lanes.iter().collect::<Vec<_>>())
                .await?;
            INSTANCES.run(db, &[added, changed].concat()).await?;
            CALLS.run(db, &writes.calls).await?;
        }
        Ok(is_unmoved)
    }
}

/// SQLite's bulk write, for 1, 2, 4… rows, so that a few prepared statements serve every batch.
struct Upsert(Vec<Arc<str>>);

impl Upsert {
    fn new<E: EntityTrait>(may_change: impl Fn(E::Column) -> bool) -> Self {
        let row = format!("({})", vec!["?"; E::Column::iter().count()].join(","));
        let updates: Vec<_> = E::Column::iter()
            .filter(|column| may_change(*column))
            .map(|column| format!("{0} = excluded.{0}", column.as_str()))
            .collect();
        let conflict = if updates.is_empty() {
            "DO NOTHING".into()
        } else {
            format!("(id) DO UPDATE SET {}", updates.join(", "))
        };
        let table = E::default().table_name();
        Self(
            (0..7)
                .map(|power| {
                    format!(
                        "INSERT INTO {table} VALUES {} ON CONFLICT {conflict}",
                        vec![row.as_str(); 1 << power].join(",")
                    )
                    .into()
                })
                .collect(),
        )
    }

    async fn run<M: ModelTrait + Sync>(
        &self,
        db: &mut SqliteConnection,
        mut rows: &[&M],
    ) -> Result<()> {
        while !rows.is_empty() {
            let power = (rows.len().ilog2() as usize).min(self.0.len() - 1);
            let (chunk, rest) = rows.split_at(1 << power);
            let mut arguments = SqliteArguments::default();
            for value in chunk.iter().flat_map(|row| {
                <M::Entity as EntityTrait>::Column::iter().map(|column| row.get(column))
            }) {
                bind(&mut arguments, value).map_err(sqlx::Error::Encode)?;
            }
            sqlx::query_with(AssertSqlSafe(self.0[power].clone()), arguments)
                .execute(&mut *db)
                .await?;
            rows = rest;
        }
        Ok(())
    }
}

fn bind(
    arguments: &mut SqliteArguments,
    value: Value,
) -> std::result::Result<(), sqlx::error::BoxDynError> {
    match value {
        Value::Bool(value) => arguments.add(value),
        Value::SmallInt(value) => arguments.add(value),
        Value::Int(value) => arguments.add(value),
        Value::BigInt(value) => arguments.add(value),
        Value::String(value) => arguments.add(value),
        Value::Bytes(value) => arguments.add(value),
        Value::Uuid(value) => arguments.add(value),
        _ => Err("the queue's tables have no column of this type".into()),
    }
}

/// Whether the database refused what was written, so that trying the same again is of no use.
pub fn is_bad_data(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else {
        return matches!(error, sqlx::Error::Encode(_));
    };
    let code = error.code().unwrap_or_default();
    if error
        .try_downcast_ref::<sqlx::sqlite::SqliteError>()
        .is_some()
    {
        // SQLITE_TOOBIG and SQLITE_CONSTRAINT, in the low byte of the extended code.
        code.parse::<u32>()
            .is_ok_and(|code| matches!(code & 0xff, 18 | 19))
    } else {
        // Bad values, broken constraints, exceeded limits, and errors that a trigger raises.
        ["22", "23", "54", "P0"]
            .iter()
            .any(|class| code.starts_with(class))
    }
}
