//! Opens connections, and starts transactions on them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sea_query::{Func, Query};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection as _, Executor, MySql, Postgres, Sqlite};
use url::Url;

use super::address::{Address, is_local};
use super::engine::Engine;
use super::session::{Connection, Session};
use crate::error::{Error, Result};

const CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for a lock or a free connection. Both fit in the 60 seconds of a `down`.
const WAIT_SECONDS: u64 = 25;

enum Connections {
    Postgres(sqlx::Pool<Postgres>),
    MySql(sqlx::Pool<MySql>),
    Sqlite(sqlx::Pool<Sqlite>, Arc<WatchedFile>),
}

pub struct Pool {
    pub engine: Engine,
    /// Where the database is, without credentials.
    pub place: String,
    /// Whether its host is loopback or has no dot.
    pub is_local: bool,
    namespace: Option<String>,
    connections: Connections,
}

impl Pool {
    pub async fn connect(address: Address) -> Result<Self> {
        match address {
            Address::Server {
                engine: Engine::Postgres,
                url,
                namespace,
            } => Self::postgres(&url, namespace).await,
            Address::Server { url, .. } => Self::mysql(&url).await,
            Address::File(path) => Ok(Self::sqlite(path)),
        }
    }

    async fn postgres(url: &Url, namespace: Option<String>) -> Result<Self> {
        let options = PgConnectOptions::from_url(url).map_err(bad_url)?;
        // PgBouncer refuses this setting, and PostgreSQL prints floats exactly without it.
        let options = options.extra_float_digits(None).disable_statement_logging();
        let name = options.get_database().unwrap_or(options.get_username());
        let place = format!(
            "postgres://{}:{}/{name}",
            options.get_host(),
            options.get_port()
        );
        let mut hosts = vec![options.get_host().to_owned()];
        hosts.extend(std::env::var("PGHOSTADDR"));
        for (name, value) in url.query_pairs() {
            if name == "hostaddr" {
                hosts.push(value.into_owned());
            }
        }
        try_once(&options, &place).await?;
        Ok(Self {
            engine: Engine::Postgres,
            place,
            is_local: hosts.iter().all(|host| is_local(host)),
            namespace,
            connections: Connections::Postgres(pool_options().connect_lazy_with(options)),
        })
    }

    async fn mysql(url: &Url) -> Result<Self> {
        let options = MySqlConnectOptions::from_url(url).map_err(bad_url)?;
        let options = options.disable_statement_logging();
        let name = options.get_database().unwrap_or_default();
        let place = format!(
            "mysql://{}:{}/{name}",
            options.get_host(),
            options.get_port()
        );
        try_once(&options, &place).await?;
        // The mode is replaced, not added to: `NO_BACKSLASH_ESCAPES` would change what literals mean.
        let pool = pool_options::<MySql>().after_connect(|connection, _| {
            Box::pin(async move {
                let settings = format!(
                    "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', \
                     foreign_key_checks = 1, innodb_lock_wait_timeout = {WAIT_SECONDS}, lock_wait_timeout = {WAIT_SECONDS}; \
                     SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
                );
                connection.execute(sqlx::AssertSqlSafe(settings)).await?;
                Ok(())
            })
        });
        Ok(Self {
            engine: Engine::MySql,
            place,
            is_local: is_local(options.get_host()),
            namespace: None,
            connections: Connections::MySql(pool.connect_lazy_with(options)),
        })
    }

    fn sqlite(path: PathBuf) -> Self {
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .busy_timeout(Duration::from_secs(WAIT_SECONDS))
            .disable_statement_logging();
        let place = path.display().to_string();
        let seen = Mutex::new((inode(&path), Instant::now()));
        let file = Arc::new(WatchedFile { path, seen });
        let watched = file.clone();
        // SQLite has one writer at a time, and a queue for one connection is fairer than its polling.
        let pool =
            pool_options::<Sqlite>()
                .max_connections(1)
                .before_acquire(move |_, connection| {
                    let is_current = connection.age <= watched.look().1.elapsed();
                    Box::pin(async move { Ok(is_current) })
                });
        Self {
            engine: Engine::Sqlite,
            place,
            is_local: true,
            namespace: None,
            connections: Connections::Sqlite(pool.connect_lazy_with(options), file),
        }
    }

    pub async fn session(&self) -> Result<Session> {
        let connection = match &self.connections {
            Connections::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
            Connections::MySql(pool) => pool.acquire().await.map(Connection::MySql),
            Connections::Sqlite(pool, _) => pool.acquire().await.map(Connection::Sqlite),
        };
        let place = self.place.clone();
        Ok(Session::new(
            connection.map_err(|cause| Error::Connect { place, cause })?,
        ))
    }

    /// The statements that start a transaction. Deferred constraints are still checked, at its end.
    pub fn begin(&self, is_writing: bool) -> Vec<String> {
        let statements: &[&str] = match (self.engine, is_writing) {
            (Engine::Postgres, true) => &[
                "BEGIN ISOLATION LEVEL READ COMMITTED",
                "SET CONSTRAINTS ALL DEFERRED",
            ],
            (Engine::Postgres, false) => &["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
            (Engine::MySql, true) => &["START TRANSACTION"],
            (Engine::MySql, false) => &[
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                "START TRANSACTION READ ONLY",
            ],
            (Engine::Sqlite, true) => &["BEGIN IMMEDIATE", "PRAGMA defer_foreign_keys = ON"],
            (Engine::Sqlite, false) => &["BEGIN"],
        };
        let mut statements: Vec<String> = statements.iter().map(|&text| text.into()).collect();
        if self.engine == Engine::Postgres {
            // With this off, a query fails where a policy would have hidden rows from it.
            statements.push("SET LOCAL row_security = off".into());
            statements.push(format!("SET LOCAL lock_timeout = '{WAIT_SECONDS}s'"));
        }
        if let Some(namespace) = &self.namespace {
            let path = Func::cust("concat")
                .arg(Func::cust("quote_ident").arg(namespace))
                .arg(", public");
            let set = Func::cust("set_config")
                .arg("search_path")
                .arg(path)
                .arg(true);
            statements.push(self.engine.render(Query::select().expr(set)));
        }
        statements
    }

    /// Changes when a SQLite file is replaced by another.
    pub fn file_version(&self) -> u64 {
        match &self.connections {
            Connections::Sqlite(_, file) => file.look().0,
            _ => 0,
        }
    }

    pub async fn close(&self) {
        match &self.connections {
            Connections::Postgres(pool) => pool.close().await,
            Connections::MySql(pool) => pool.close().await,
            Connections::Sqlite(pool, _) => pool.close().await,
        }
    }
}

/// A reset often replaces a SQLite file, and an open connection would go on using the old one.
struct WatchedFile {
    path: PathBuf,
    seen: Mutex<(u64, Instant)>,
}

impl WatchedFile {
    /// The file's inode, and when that was first seen.
    fn look(&self) -> (u64, Instant) {
        let current = inode(&self.path);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.0 != current {
            *seen = (current, Instant::now());
        }
        *seen
    }
}

fn inode(path: &Path) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.ino())
}

fn pool_options<D: sqlx::Database>() -> PoolOptions<D> {
    PoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(Duration::from_secs(WAIT_SECONDS))
}

/// A pool tries a refused connection again until it times out, and then hides the reason.
async fn try_once<O>(options: &O, place: &str) -> Result<()>
where
    O: ConnectOptions<Connection: Sized>,
{
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => {
            _ = connection.close().await;
            return Ok(());
        }
        Ok(Err(cause)) => cause,
        Err(_) => sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()),
    };
    Err(Error::Connect {
        place: place.to_owned(),
        cause,
    })
}

fn bad_url(error: sqlx::Error) -> Error {
    Error::Address(format!("cannot read the database's URL: {error}"))
}
