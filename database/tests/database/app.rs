//! An app's empty database, with a connection of the app's own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use serde_json::Value;
use setpiece_database::{Database, Engine, Result};
use setpiece_testing::mariadb::MariaDb;
use setpiece_testing::postgres::Postgres;
use sqlx::{AssertSqlSafe, Connection as _, MySqlConnection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;
use tokio::sync::Mutex;

/// Each table's rows as text, sorted.
pub type Contents = BTreeMap<String, Vec<String>>;

/// Tests that run at the same time share a server, which stops when the last of them ends.
static POSTGRES: Mutex<Weak<Postgres>> = Mutex::const_new(Weak::new());
static MARIADB: Mutex<Weak<MariaDb>> = Mutex::const_new(Weak::new());

async fn shared<T>(slot: &Mutex<Weak<T>>, start: impl Future<Output = T>) -> Arc<T> {
    let mut slot = slot.lock().await;
    if let Some(server) = slot.upgrade() {
        return server;
    }
    let server = Arc::new(start.await);
    *slot = Arc::downgrade(&server);
    server
}

enum Connection {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

pub struct App {
    pub engine: Engine,
    pub url: String,
    connection: Mutex<Connection>,
    /// The server or the folder, which must outlive the test.
    home: Arc<dyn Send + Sync>,
}

impl App {
    /// The user has all rights on this database, and none beyond it.
    pub async fn new(engine: Engine) -> Self {
        let name = format!("app_{}", uuid::Uuid::new_v4().as_u64_pair().0);
        match engine {
            Engine::Postgres => {
                let server = shared(&POSTGRES, Postgres::start()).await;
                let admin = Self::open(
                    engine,
                    setpiece_testing::postgres::url(server.port),
                    server.clone(),
                )
                .await;
                admin.run(&format!("CREATE ROLE {name} LOGIN")).await;
                admin
                    .run(&format!("CREATE DATABASE {name} OWNER {name}"))
                    .await;
                Self::open(
                    engine,
                    format!("postgres://{name}@127.0.0.1:{}/{name}", server.port),
                    server,
                )
                .await
            }
            Engine::MySql => {
                let server = shared(&MARIADB, MariaDb::start()).await;
                let user = format!("{name}@'127.0.0.1'");
                let admin = Self::open(engine, server.url(""), server.clone()).await;
                admin.run(&format!("CREATE DATABASE {name}; CREATE USER {user} IDENTIFIED BY 'p@ss'; GRANT ALL ON {name}.* TO {user}")).await;
                let url = format!("mysql://{name}:p%40ss@127.0.0.1:{}/{name}", server.port);
                Self::open(engine, url, server).await
            }
            Engine::Sqlite => {
                let folder = TempDir::new().unwrap();
                let path = folder.path().join("app.db");
                std::fs::write(&path, "").unwrap();
                Self::open(
                    engine,
                    format!("sqlite://{}", path.display()),
                    Arc::new(folder),
                )
                .await
            }
        }
    }

    pub async fn open(engine: Engine, url: String, home: Arc<dyn Send + Sync>) -> Self {
        let (connection, settings) = match engine {
            Engine::Postgres => (
                Connection::Postgres(PgConnection::connect(&url).await.unwrap()),
                "SET synchronous_commit = off",
            ),
            Engine::MySql => (
                Connection::MySql(MySqlConnection::connect(&url).await.unwrap()),
                "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'",
            ),
            Engine::Sqlite => (
                Connection::Sqlite(SqliteConnection::connect(&url).await.unwrap()),
                "PRAGMA synchronous = OFF",
            ),
        };
        let app = Self {
            engine,
            url,
            connection: Mutex::new(connection),
            home,
        };
        app.run(settings).await;
        app
    }

    /// A second connection to the same database.
    pub async fn another(&self) -> Self {
        Self::open(self.engine, self.url.clone(), self.home.clone()).await
    }

    /// Setpiece's handle on it, with these lines of the project file.
    pub async fn database(&self, settings: Value) -> Database {
        let settings = serde_json::from_value(settings).unwrap();
        Database::connect(&self.url, Path::new("."), settings)
            .await
            .unwrap()
    }

    /// Runs SQL, in which `SERIAL KEY` stands for the engine's own counted primary key.
    pub async fn run(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        let serial = match self.engine {
            Engine::Postgres => "serial PRIMARY KEY",
            Engine::MySql => "integer AUTO_INCREMENT PRIMARY KEY",
            Engine::Sqlite => "integer PRIMARY KEY AUTOINCREMENT",
        };
        let script = sqlx::raw_sql(AssertSqlSafe(sql.replace("SERIAL KEY", serial)));
        let rows = match &mut *self.connection.lock().await {
            Connection::Postgres(connection) => script.fetch_all(connection).await.map(|rows| {
                texts(&rows, |row, index| {
                    row.get_unchecked::<Option<String>, _>(index)
                        .map(String::into_bytes)
                })
            }),
            Connection::MySql(connection) => script
                .fetch_all(connection)
                .await
                .map(|rows| texts(&rows, |row, index| row.get_unchecked(index))),
            Connection::Sqlite(connection) => script
                .fetch_all(connection)
                .await
                .map(|rows| texts(&rows, |row, index| row.get_unchecked(index))),
        };
        rows.unwrap_or_else(|error| panic!("{error}, in: {sql}"))
    }

    /// Each row's values, joined by `|`.
    pub async fn lines(&self, sql: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for row in self.run(sql).await {
            let values: Vec<&str> = row
                .iter()
                .map(|value| value.as_deref().unwrap_or("null"))
                .collect();
            lines.push(values.join("|"));
        }
        lines
    }

    /// All that the app's tables hold.
    pub async fn contents(&self) -> Contents {
        let tables = match self.engine {
            Engine::Postgres => {
                "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND oid >= 16384 AND relname <> 'journal'"
            }
            Engine::MySql => {
                r#"SELECT concat('"', replace(table_name, '"', '""'), '"') FROM information_schema.tables WHERE table_schema = database() AND table_type = 'BASE TABLE'"#
            }
            Engine::Sqlite => {
                r#"SELECT '"' || replace(name, '"', '""') || '"' FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence'"#
            }
        };
        let mut contents = Contents::new();
        for table in self.lines(tables).await {
            if !table.contains("_setpiece_journal") {
                let mut rows = self.lines(&format!("SELECT * FROM {table}")).await;
                rows.sort();
                contents.insert(table, rows);
            }
        }
        contents
    }
}

fn texts<R: Row>(
    rows: &[R],
    bytes: impl Fn(&R, usize) -> Option<Vec<u8>>,
) -> Vec<Vec<Option<String>>> {
    let text =
        |bytes| String::from_utf8(bytes).unwrap_or_else(|error| hex::encode(error.as_bytes()));
    rows.iter()
        .map(|row| {
            (0..row.len())
                .map(|index| bytes(row, index).map(text))
                .collect()
        })
        .collect()
}

pub async fn try_up(database: &Database, id: &str, create: Value) -> Result<Value> {
    database
        .up(id, create.as_object().unwrap(), None)
        .await
        .map(Value::Object)
}
