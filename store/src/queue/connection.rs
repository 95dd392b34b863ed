//! One of the connections that the queue keeps for itself.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Sqlite};

use super::batch::{Batch, Written};
use super::read::{Found, Lookup};
use super::session::Session;
use super::{postgres_write, sqlite_write};
use crate::database::{Database, Engine, Postgres, USE_INDEXES};
use crate::error::{Error, Result, Trouble};
use crate::store::Store;

/// How long a write may keep other writes waiting, should its process freeze before it commits.
const FROZEN_AFTER: Duration = Duration::from_secs(2);

/// Runs one write or one read at a time. It connects when it is first used, and again after an
/// error. If a call is cancelled, the connection is closed, which undoes what it had begun.
pub struct QueueConnection {
    store: Store,
    postgres: Option<PgConnection>,
}

/// SQLite's one writing connection, which is closed unless its transaction has ended.
struct SqliteWriter {
    connection: PoolConnection<Sqlite>,
    is_in_transaction: bool,
}

impl Drop for SqliteWriter {
    fn drop(&mut self) {
        if self.is_in_transaction {
            self.connection.close_on_drop();
        }
    }
}

impl Store {
    /// A connection for the queue's hot statements.
    pub fn queue_connection(&self) -> QueueConnection {
        QueueConnection {
            store: self.clone(),
            postgres: None,
        }
    }

    /// Whether it helps to have several writes in flight. SQLite takes only one at a time.
    pub fn takes_parallel_writes(&self) -> bool {
        self.db.postgres().is_some()
    }

    /// The network's round trip to the database, as it was at the start. It is zero for SQLite.
    pub fn round_trip(&self) -> Duration {
        self.db
            .postgres()
            .map_or(Duration::ZERO, |server| server.round_trip)
    }

    /// How much longer a write may take because it carries this many bytes.
    pub fn time_to_send(bytes: usize) -> Duration {
        Database::time_to_send(bytes)
    }
}

impl QueueConnection {
    /// Stores all of the batch and commits, or stores nothing.
    pub async fn write(&mut self, batch: &Batch) -> Result<Written> {
        let store = self.store.clone();
        let server = match &store.db.engine {
            Engine::Postgres(server) => server,
            Engine::Sqlite { writer, .. } => {
                let connection = writer.acquire().await?;
                return write_to_sqlite(
                    SqliteWriter {
                        connection,
                        is_in_transaction: true,
                    },
                    batch,
                )
                .await;
            }
        };
        let mut db = self.begin(server, batch.bytes()).await?;
        let result = postgres_write::write(&mut db, batch).await;
        self.end(server, db, result).await
    }

    /// Reads the rows. Replies that come with them are put where [`Store::reply`] finds them.
    pub async fn read(&mut self, lookup: &Lookup) -> Result<Found> {
        let store = self.store.clone();
        let server = match &store.db.engine {
            Engine::Postgres(server) => server,
            Engine::Sqlite { readers, .. } => {
                return Session::Sqlite(&mut *readers.acquire().await?)
                    .look_up(lookup)
                    .await;
            }
        };
        let mut db = self.begin(server, 0).await?;
        let result = Session::Postgres(&mut db).look_up(lookup).await;
        let mut found = self.end(server, db, result).await?;
        for call in found.replies.drain(..) {
            store.remember_stored_reply(&call.0);
        }
        Ok(found)
    }

    /// Behind a pooler, only a transaction keeps a statement's parse and its execution together.
    async fn begin(&mut self, server: &Postgres, bytes: usize) -> Result<PgConnection> {
        let mut db = match self.postgres.take() {
            Some(db) => db,
            None => server.connect().await?,
        };
        if server.behind_pooler {
            let idle_limit = (FROZEN_AFTER + Database::time_to_send(bytes)).as_millis();
            let mut script =
                format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {idle_limit}");
            for setting in USE_INDEXES {
                script.push_str(&format!("; SET LOCAL {setting}"));
            }
            db.execute(AssertSqlSafe(script)).await?;
        }
        Ok(db)
    }

    async fn end<T>(
        &mut self,
        server: &Postgres,
        mut db: PgConnection,
        result: Result<T>,
    ) -> Result<T> {
        let ending = match result.as_ref().map_err(Error::trouble) {
            Ok(_) => "COMMIT",
            Err(Trouble::Duplicate | Trouble::BadData) => "ROLLBACK",
            Err(Trouble::Lasting | Trouble::Outage) => {
                server.note_broken_connection();
                return result;
            }
        };
        if server.behind_pooler {
            db.execute(ending).await?;
        }
        self.postgres = Some(db);
        result
    }
}

async fn write_to_sqlite(mut writer: SqliteWriter, batch: &Batch) -> Result<Written> {
    let db = &mut *writer.connection;
    if let Err(error) = sqlx::query("BEGIN IMMEDIATE").execute(&mut *db).await {
        writer.is_in_transaction = false;
        return Err(error.into());
    }
    let result = sqlite_write::write(db, batch).await;
    if result.is_ok() {
        sqlx::query("COMMIT").execute(db).await?;
    } else if sqlx::query("ROLLBACK").execute(db).await.is_err() {
        return result;
    }
    writer.is_in_transaction = false;
    result
}
