//! An open database of either kind.

use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseConnection, DatabaseTransaction, SqliteTransactionMode,
    SqlxPostgresConnector, SqlxSqliteConnector, TransactionOptions, TransactionTrait,
};
use sqlx::SqlitePool;
use uuid::Uuid;

use super::postgres::Postgres;
use super::sqlite;
use super::statements::Statements;
use crate::error::{Error, Result, is_broken_connection};
use crate::settings::DatabaseUrl;

const STATEMENT_LIMIT: Duration = Duration::from_secs(10);
/// For a statement that reads a whole table or moves many megabytes.
const LONG_STATEMENT_LIMIT: Duration = Duration::from_mins(10);
/// PostgreSQL ends a transaction that has been idle for this long, which frees a frozen process's locks.
const FROZEN_AFTER: Duration = Duration::from_secs(2);
/// Time limits allow for a link to the database that is as slow as this.
const SLOWEST_BYTES_PER_SECOND: u64 = 128 << 10;

/// Which database it is, with what the queue needs to make connections of its own.
#[derive(Clone)]
pub enum Engine {
    Postgres(Box<Postgres>),
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
}

/// Slow readers cannot hold up writers, and on PostgreSQL neither can make a lease lapse.
pub struct Database {
    pub engine: Engine,
    readers: DatabaseConnection,
    writers: DatabaseConnection,
    lease: DatabaseConnection,
}

impl Database {
    pub async fn open(url: &DatabaseUrl) -> Result<Self> {
        match url {
            DatabaseUrl::Postgres(url) => {
                let postgres = Postgres::reach(url.expose()).await?;
                let pool =
                    |size| SqlxPostgresConnector::from_sqlx_postgres_pool(postgres.pool(size));
                Ok(Self {
                    readers: pool(2),
                    writers: pool(1),
                    lease: pool(1),
                    engine: Engine::Postgres(Box::new(postgres)),
                })
            }
            DatabaseUrl::Sqlite(file) => {
                let sqlite::SqlitePools { readers, writer } = sqlite::open(file).await?;
                let connection =
                    |pool: &SqlitePool| SqlxSqliteConnector::from_sqlx_sqlite_pool(pool.clone());
                Ok(Self {
                    readers: connection(&readers),
                    writers: connection(&writer),
                    lease: connection(&writer),
                    engine: Engine::Sqlite { readers, writer },
                })
            }
        }
    }

    /// How much longer a statement may take because it carries this many bytes.
    pub fn time_to_send(bytes: usize) -> Duration {
        Duration::from_millis(bytes as u64 * 1_000 / SLOWEST_BYTES_PER_SECOND)
    }

    pub fn postgres(&self) -> Option<&Postgres> {
        match &self.engine {
            Engine::Postgres(postgres) => Some(postgres),
            Engine::Sqlite { .. } => None,
        }
    }

    pub fn read(&self) -> Statements<'_> {
        self.statements_on(&self.readers)
    }

    pub fn long_read(&self) -> Statements<'_> {
        self.read().within(LONG_STATEMENT_LIMIT)
    }

    /// For a write that is one statement, and safe to repeat.
    pub fn write(&self) -> Statements<'_> {
        self.statements_on(&self.writers)
    }

    pub fn write_sending(&self, bytes: usize) -> Statements<'_> {
        self.write()
            .within(STATEMENT_LIMIT + Self::time_to_send(bytes))
    }

    pub fn long_write(&self) -> Statements<'_> {
        self.write().within(LONG_STATEMENT_LIMIT)
    }

    pub fn write_lease(&self) -> Statements<'_> {
        self.statements_on(&self.lease)
    }

    fn statements_on<'a>(&'a self, pool: &'a DatabaseConnection) -> Statements<'a> {
        Statements {
            pool,
            postgres: self.postgres(),
            limit: STATEMENT_LIMIT,
        }
    }

    /// Begins a transaction that writes.
    pub async fn begin(&self) -> Result<DatabaseTransaction> {
        self.begin_to_send(0).await
    }

    /// Begins a transaction that writes this many bytes. To the server, a statement that is still
    /// arriving looks like an idle client.
    pub async fn begin_to_send(&self, bytes: usize) -> Result<DatabaseTransaction> {
        let Some(postgres) = self.postgres() else {
            return self.begin_on_any_connection().await;
        };
        let transaction = match self.begin_on_any_connection().await {
            Err(Error::Database(error)) if is_broken_connection(&error) => {
                postgres.note_broken_connection();
                self.begin_on_any_connection().await?
            }
            begun => begun?,
        };
        let idle_limit = (FROZEN_AFTER + Self::time_to_send(bytes)).as_millis();
        let setting = format!("SET LOCAL idle_in_transaction_session_timeout = {idle_limit}");
        transaction.execute_unprepared(&setting).await?;
        Ok(transaction)
    }

    async fn begin_on_any_connection(&self) -> Result<DatabaseTransaction> {
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..Default::default()
        };
        let begin = || self.writers.begin_with_options(options);
        if self.postgres().is_none() {
            return Ok(sqlite::when_free(begin).await?);
        }
        match tokio::time::timeout(STATEMENT_LIMIT, begin()).await {
            Ok(transaction) => Ok(transaction?),
            Err(_) => Err(Error::timed_out(STATEMENT_LIMIT)),
        }
    }

    /// The database's clock, in milliseconds since 1970.
    pub fn now(&self) -> Expr {
        Expr::cust(match self.engine {
            Engine::Postgres(_) => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
            Engine::Sqlite { .. } => "CAST(unixepoch('subsec') * 1000 AS integer)",
        })
    }

    /// On PostgreSQL this is one statement for any number of ids, so it is prepared once.
    pub fn is_one_of(&self, column: impl ColumnTrait, ids: Vec<Uuid>) -> Expr {
        match self.engine {
            Engine::Postgres(_) => column.eq_any(ids),
            Engine::Sqlite { .. } => column.is_in(ids),
        }
    }
}
