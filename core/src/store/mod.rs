//! Everything that is stored, on SQLite or PostgreSQL. Only this module knows SQL.

mod apps;
pub mod calls;
pub mod catalog;
mod connect;
mod deployments;
pub mod entity;
pub mod instances;
mod keys;
pub(crate) mod link;
mod pools;
mod processes;
pub mod recipes;
mod replies;
mod retention;
pub mod samples;
pub mod tokens;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use sea_orm::sea_query::{Expr, Query};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, SqliteTransactionMode,
    TransactionOptions, TransactionTrait,
};

pub use deployments::{Access, NewDeployment};
pub use processes::{LEASE, Survey};

use crate::clock::{Clock, Millis};
use crate::settings::{Settings, Timings};
use crate::vault::Vault;
use crate::{Error, Result};
use connect::Pools;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

pub struct Shared {
    pub vault: Vault,
    pub timings: Timings,
    pub clock: Clock,
    pools: Pools,
    readers: DatabaseConnection,
    writers: DatabaseConnection,
    lease: DatabaseConnection,
    /// When this process last stored each recipe that came with a request.
    kept_recipes: quick_cache::sync::Cache<uuid::Uuid, Millis>,
    catalog: catalog::Catalog,
    recipes: recipes::Cache,
    replies: replies::Replies,
    tokens: tokens::Cache,
}

impl Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// PostgreSQL ends the transaction of a frozen process, and so frees its locks.
const END_IF_FROZEN: &str = "SET LOCAL idle_in_transaction_session_timeout = '2s'";

const USE_INDEXES: &str =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off";

impl Store {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let pools = Pools::open(&settings.database).await?;
        let [readers, writers, lease] = pools.connections();
        let store = Self(Arc::new(Shared {
            vault: settings.vault.clone(),
            timings: settings.timings,
            clock: Clock::starting_at(0),
            pools,
            readers,
            writers,
            lease,
            kept_recipes: quick_cache::sync::Cache::new(1_000),
            catalog: Default::default(),
            recipes: recipes::cache(),
            replies: Default::default(),
            tokens: tokens::cache(),
        }));
        store.migrate().await?;
        store.check_keys().await?;
        store.set_clock(&store.read().await?).await?;
        Ok(store)
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    pub fn describe(&self) -> &'static str {
        match self.pools {
            Pools::Postgres {
                behind_pooler: true,
                ..
            } => "PostgreSQL, behind a transaction pooler",
            Pools::Postgres { .. } => "PostgreSQL",
            Pools::Sqlite { .. } => "SQLite",
        }
    }

    /// Reads run in a transaction too: behind a pooler, that keeps a statement's parse and its
    /// execution on one server connection.
    async fn read(&self) -> Result<DatabaseTransaction> {
        Ok(self.readers.begin().await?)
    }

    /// For a read of a large table. PostgreSQL would keep a plan that it made while the table was
    /// empty, or for a far more common value.
    async fn read_by_index(&self) -> Result<DatabaseTransaction> {
        let read = self.read().await?;
        if read.get_database_backend() == DbBackend::Postgres {
            read.execute_unprepared(&format!(
                "{USE_INDEXES}; SET LOCAL plan_cache_mode = force_custom_plan"
            ))
            .await?;
        }
        Ok(read)
    }

    /// On PostgreSQL this is one statement for any number of ids, so it is prepared once.
    fn is_one_of(&self, column: impl sea_orm::ColumnTrait, ids: Vec<uuid::Uuid>) -> Expr {
        match self.pools {
            Pools::Postgres { .. } => column.eq_any(ids),
            Pools::Sqlite { .. } => column.is_in(ids),
        }
    }

    async fn write(&self) -> Result<DatabaseTransaction> {
        self.write_on(&self.writers).await
    }

    async fn write_on(&self, connections: &DatabaseConnection) -> Result<DatabaseTransaction> {
        let write = begin_write(connections).await?;
        if write.get_database_backend() == DbBackend::Postgres {
            write.execute_unprepared(END_IF_FROZEN).await?;
        }
        Ok(write)
    }

    async fn set_clock(&self, db: &DatabaseTransaction) -> Result<Millis> {
        let now = match db.get_database_backend() {
            DbBackend::Postgres => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
            _ => "CAST(unixepoch('subsec') * 1000 AS integer)",
        };
        let asked = Instant::now();
        let row = db.query_one(Query::select().expr(Expr::cust(now))).await?;
        let now = row
            .ok_or_else(|| Error::Corrupt("the database has no clock".into()))?
            .try_get_by_index(0)?;
        self.clock.correct(now, asked);
        Ok(now)
    }
}

async fn begin_write(db: &DatabaseConnection) -> Result<DatabaseTransaction> {
    let options = TransactionOptions {
        sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
        ..Default::default()
    };
    Ok(db.begin_with_options(options).await?)
}

/// A model with every field set, ready to be written.
fn whole<M: sea_orm::IntoActiveModel<A>, A: sea_orm::ActiveModelTrait>(model: M) -> A {
    model.into_active_model().reset_all()
}

/// How many rows one statement takes, well below both databases' limits on parameters.
const CHUNK: usize = 500;

/// Inserts rows, or replaces `columns` in those whose id is taken.
async fn upsert<E: sea_orm::EntityTrait>(
    db: &DatabaseTransaction,
    rows: Vec<E::Model>,
    columns: &[E::Column],
) -> Result<()>
where
    E::Model: sea_orm::IntoActiveModel<E::ActiveModel>,
{
    use sea_orm::{Iterable, PrimaryKeyToColumn};
    let key = E::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column);
    let on_conflict = sea_orm::sea_query::OnConflict::columns(key)
        .update_columns(columns.iter().copied())
        .to_owned();
    for chunk in rows.chunks(CHUNK) {
        E::insert_many(chunk.iter().cloned().map(whole::<_, E::ActiveModel>))
            .on_conflict(on_conflict.clone())
            .exec_without_returning(db)
            .await?;
    }
    Ok(())
}
