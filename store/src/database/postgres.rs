//! Connecting to PostgreSQL, directly or through a transaction pooler such as PgBouncer.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use setpiece_core::Refusal;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Row};

use super::postgres_url::connect_options;
use crate::error::{Error, Result, Trouble, bad_setting};

const PATIENCE: Duration = Duration::from_secs(5);
/// A firewall may have forgotten a connection that has idled for this long.
const CHECK_AFTER: Duration = Duration::from_secs(30);

/// Without these, PostgreSQL would keep a plan that it made while a table was empty, or for a far
/// more common value. Each is to follow `SET` or `SET LOCAL`.
pub const USE_INDEXES: [&str; 4] = [
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "jit = off",
    "plan_cache_mode = force_custom_plan",
];

/// A PostgreSQL server, and how to connect to it.
#[derive(Clone)]
pub struct Postgres {
    pub options: PgConnectOptions,
    /// A pooler gives each transaction another session, so settings and LISTEN do not last.
    pub behind_pooler: bool,
    pub round_trip: Duration,
    /// When a connection was last found broken. Those that were idle then are broken too, as a rule.
    broke_at: Arc<Mutex<Option<Instant>>>,
}

impl Postgres {
    pub async fn reach(url: &str) -> Result<Self> {
        // PgBouncer refuses start-up parameters that it does not know, such as `extra_float_digits`.
        let mut options = connect_options(url)?
            .extra_float_digits(None)
            .application_name("setpiece")
            .disable_statement_logging();
        let probed = match tokio::time::timeout(2 * PATIENCE, probe(&options)).await {
            Ok(answer) => answer,
            Err(_) => Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into()),
        };
        let probed = probed.map_err(|error| cannot_connect(&options, error))?;
        let behind_pooler = probed.shares_sessions || url.contains("statement-cache-capacity=0");
        if behind_pooler {
            tracing::info!(
                "PostgreSQL is behind a transaction pooler: polling, with no prepared statements"
            );
            options = options.statement_cache_capacity(0);
        }
        Ok(Self {
            options,
            behind_pooler,
            round_trip: probed.round_trip,
            broke_at: Arc::default(),
        })
    }

    /// A connection for the queue, which belongs to no pool.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.options.connect().await?;
        // Its few statements look rows up by key, so one plan fits every value. Planning each call
        // anew would take a tenth of the server's time.
        let plan_once = "SET plan_cache_mode = force_generic_plan; SET enable_hashjoin = off; SET enable_mergejoin = off;";
        self.set_up(&mut connection, plan_once).await?;
        Ok(connection)
    }

    pub fn pool(&self, size: u32) -> PgPool {
        let for_new = self.clone();
        let for_idle = self.clone();
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(PATIENCE)
            .after_connect(move |connection, _| {
                let server = for_new.clone();
                Box::pin(async move { server.set_up(connection, "").await })
            })
            // A check before each use would double the round trips of a read.
            .test_before_acquire(false)
            .before_acquire(move |connection, usage| {
                let is_suspect = for_idle.broke_within(usage.idle_for);
                Box::pin(async move {
                    if is_suspect {
                        return Ok(false);
                    }
                    Ok(
                        usage.idle_for < CHECK_AFTER
                            || answers_ping(connection, PATIENCE / 2).await,
                    )
                })
            })
            // The pool's own check has no time limit, so a cut connection would keep its place for good.
            .after_release(|connection, _| {
                Box::pin(async { Ok(answers_ping(connection, PATIENCE).await) })
            })
            .connect_lazy_with(self.options.clone())
    }

    /// Has the pools replace the connections that are idle now.
    pub fn note_broken_connection(&self) {
        *self.broke_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn broke_within(&self, span: Duration) -> bool {
        let broke_at = self.broke_at.lock().unwrap_or_else(PoisonError::into_inner);
        broke_at.is_some_and(|time| time.elapsed() < span)
    }

    /// During a failover the server's name may lead to a standby, and a connection to that one
    /// would stay read-only for good. So such a connection is refused.
    async fn set_up(&self, connection: &mut PgConnection, more_settings: &str) -> sqlx::Result<()> {
        if self.behind_pooler {
            return Ok(());
        }
        let mut script = String::from("SET default_transaction_isolation = 'read committed';");
        for setting in USE_INDEXES {
            script.push_str(&format!("SET {setting};"));
        }
        script.push_str(more_settings);
        script.push_str("SHOW transaction_read_only");
        let row = sqlx::raw_sql(AssertSqlSafe(script))
            .fetch_one(connection)
            .await?;
        if row.try_get::<&str, _>(0)? == "on" {
            return Err(std::io::Error::other("the server is read-only, as a standby is").into());
        }
        Ok(())
    }
}

async fn answers_ping(connection: &mut PgConnection, limit: Duration) -> bool {
    matches!(
        tokio::time::timeout(limit, connection.ping()).await,
        Ok(Ok(()))
    )
}

fn cannot_connect(options: &PgConnectOptions, error: sqlx::Error) -> Error {
    let host = options.get_host();
    let port = options.get_port();
    let message = format!(
        "cannot connect to PostgreSQL at {host}:{port}: {error}. Check SETPIECE_DATABASE_URL"
    );
    if Error::from(error).trouble() == Trouble::Lasting {
        return bad_setting(message);
    }
    Refusal::Unavailable
        .because("database_unavailable", message)
        .into()
}

/// What a few statements show about the way to the server.
struct Probed {
    /// Behind a transaction pooler, a connection's server process changes or serves another too.
    shares_sessions: bool,
    round_trip: Duration,
}

async fn probe(options: &PgConnectOptions) -> sqlx::Result<Probed> {
    let (mut first, mut second) = tokio::try_join!(options.connect(), options.connect())?;
    let mut round_trip = Duration::MAX;
    let mut timed = async |connection: &mut PgConnection| {
        let asked = Instant::now();
        let process = server_process(connection).await;
        round_trip = round_trip.min(asked.elapsed());
        process
    };
    let of_first = timed(&mut first).await?;
    let mut shares_sessions = timed(&mut first).await? != of_first;
    let of_second = timed(&mut second).await?;
    shares_sessions |= of_second == of_first;
    shares_sessions |= timed(&mut first).await? != of_first;
    shares_sessions |= timed(&mut second).await? != of_second;
    first.close().await?;
    second.close().await?;
    Ok(Probed {
        shares_sessions,
        round_trip,
    })
}

async fn server_process(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let row = sqlx::raw_sql("SELECT pg_backend_pid()")
        .fetch_one(connection)
        .await?;
    row.try_get(0)
}
