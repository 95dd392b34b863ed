//! Opening the database: pools, migrations, and the check of the master key.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DbBackend, SqlxPostgresConnector, SqlxSqliteConnector,
};
use setpiece_migrations::{Migrator, MigratorTrait};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, PgPool, Row, SqlitePool};

use super::{Store, begin_write};
use crate::settings::Database;
use crate::{Error, Refusal, Result};

const PATIENCE: Duration = Duration::from_secs(5);

/// Slow readers cannot hold up writers, and on PostgreSQL neither can make a lease lapse.
#[derive(Clone)]
pub enum Pools {
    Postgres {
        readers: PgPool,
        writers: PgPool,
        lease: PgPool,
        behind_pooler: bool,
    },
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
}

impl Pools {
    pub async fn open(database: &Database) -> Result<Self> {
        match database {
            Database::Postgres(url) => open_postgres(url.expose()).await,
            Database::Sqlite(file) => open_sqlite(file).await,
        }
    }

    /// For readers, for writers, and for the lease.
    pub fn connections(&self) -> [DatabaseConnection; 3] {
        match self.clone() {
            Self::Postgres {
                readers,
                writers,
                lease,
                ..
            } => [readers, writers, lease].map(SqlxPostgresConnector::from_sqlx_postgres_pool),
            Self::Sqlite { readers, writer } => {
                [readers, writer.clone(), writer].map(SqlxSqliteConnector::from_sqlx_sqlite_pool)
            }
        }
    }
}

async fn open_postgres(url: &str) -> Result<Pools> {
    let options = url.parse::<PgConnectOptions>().map_err(|_| {
        Error::Setting("SETPIECE_DATABASE_URL is not a valid PostgreSQL URL".into())
    })?;
    // PgBouncer refuses start-up parameters that it does not know, such as `extra_float_digits`.
    let mut options = options
        .extra_float_digits(None)
        .application_name("setpiece")
        .disable_statement_logging();
    let place = format!(
        "PostgreSQL at {}:{}",
        options.get_host(),
        options.get_port()
    );
    let is_shared = tokio::time::timeout(2 * PATIENCE, shares_sessions(&options))
        .await
        .unwrap_or(Err(
            std::io::Error::from(std::io::ErrorKind::TimedOut).into()
        ));
    let is_shared = is_shared.map_err(|error| {
        let message = format!("cannot connect to {place}: {error}. Check SETPIECE_DATABASE_URL");
        // A wrong login or database name does not pass.
        let is_lasting = error
            .as_database_error()
            .and_then(|error| error.code())
            .is_some_and(|code| code.starts_with("28") || code.starts_with("3D"));
        if is_lasting {
            Error::Setting(message)
        } else {
            Refusal::Unavailable.because("database_unavailable", message)
        }
    })?;
    let behind_pooler = is_shared || url.contains("statement-cache-capacity=0");
    if behind_pooler {
        tracing::info!(
            "PostgreSQL is behind a transaction pooler: polling, with no prepared statements"
        );
        options = options.statement_cache_capacity(0);
    }
    let pool = |size| {
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(PATIENCE)
            // The pool's own check has no time limit, so a cut connection would keep its place for good.
            .after_release(|connection, _| {
                Box::pin(async {
                    Ok(matches!(
                        tokio::time::timeout(PATIENCE, connection.ping()).await,
                        Ok(Ok(()))
                    ))
                })
            })
            .connect_lazy_with(options.clone())
    };
    Ok(Pools::Postgres {
        readers: pool(5),
        writers: pool(3),
        lease: pool(1),
        behind_pooler,
    })
}

/// Behind a transaction pooler, a connection's server process changes or serves another too.
async fn shares_sessions(options: &PgConnectOptions) -> sqlx::Result<bool> {
    let mut connections: [_; 2] = tokio::try_join!(options.connect(), options.connect())?.into();
    let mut pids = Vec::new();
    for which in [0, 0, 1, 0, 1] {
        pids.push(
            sqlx::raw_sql("SELECT pg_backend_pid()")
                .fetch_one(&mut connections[which])
                .await?
                .try_get::<i32, _>(0)?,
        );
    }
    for connection in connections {
        connection.close().await?;
    }
    Ok(pids[0] == pids[2] || pids != [pids[0], pids[0], pids[2], pids[0], pids[2]])
}

async fn open_sqlite(file: &Path) -> Result<Pools> {
    // SQLite does not wait its turn to switch a new file to WAL, so commands that start together do.
    let (lock, database) = (file.with_added_extension("lock"), file.to_owned());
    let take_turn = move || {
        let create = |path| {
            OpenOptions::new()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)
        };
        let lock = create(&lock)?;
        lock.lock()?;
        // Closing a handle on a database that this process has open would drop SQLite's locks.
        if !database.exists() {
            create(&database)?;
        }
        Ok::<File, std::io::Error>(lock)
    };
    let turn = tokio::task::spawn_blocking(take_turn)
        .await
        .map_err(std::io::Error::from)
        .flatten();
    let _turn = turn.map_err(Error::io(format!("cannot open {}", file.display())))?;

    let options = SqliteConnectOptions::new()
        .filename(file)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // Without it, macOS acknowledges a flush before the disk has the data.
        .pragma("fullfsync", "ON")
        .pragma("wal_autocheckpoint", "4000")
        .busy_timeout(PATIENCE / 2)
        .row_buffer_size(1_024)
        .disable_statement_logging();
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .acquire_timeout(2 * PATIENCE)
            .test_before_acquire(false)
    };
    let writer = pool(1).connect_with(options.clone()).await;
    let writer = writer
        .map_err(|error| Error::Setting(format!("cannot open {}: {error}", file.display())))?;
    Ok(Pools::Sqlite {
        readers: pool(4).connect_lazy_with(options),
        writer,
    })
}

impl Store {
    /// Safe when many processes start at once: one migrates, and the others wait and find it done.
    pub(super) async fn migrate(&self) -> Result<()> {
        let known: Vec<_> = Migrator::migrations()
            .iter()
            .map(|migration| migration.name().to_owned())
            .collect();
        let applied = setpiece_migrations::applied(&self.read().await?).await?;
        if let Some(unknown) = applied.iter().find(|applied| !known.contains(applied)) {
            return Err(Error::Setting(format!(
                "the database's schema is too new for this binary (it has the migration {unknown}); upgrade Setpiece"
            )));
        }
        if applied.len() < known.len() {
            let write = begin_write(&self.writers).await?;
            if write.get_database_backend() == DbBackend::Postgres {
                write
                    .execute_unprepared(
                        "SELECT pg_advisory_xact_lock(hashtext('setpiece migrations'))",
                    )
                    .await?;
            }
            Migrator::up(&write, None).await?;
            write.commit().await?;
        }
        Ok(())
    }
}
