//! Starts transactions that each have the current schema, and runs them again after a deadlock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use crate::error::{Error, Result};
use crate::schema::{self, Schema};
use crate::settings::Settings;
use crate::sql::{Cell, Engine, Pool, Session};
use crate::{guard, journal};

/// A database may stop being plainly one for tests, so the guard looks again after this long.
const GUARD_LASTS: Duration = Duration::from_secs(5);
/// MySQL counts a schema change when it starts, so a slow one may be missed. It is found after this long.
const MYSQL_SCHEMA_LASTS: Duration = Duration::from_secs(10);

pub struct Transactions {
    pub pool: Pool,
    settings: Settings,
    cached: Mutex<Option<Cached>>,
}

struct Cached {
    schema: Arc<Schema>,
    version: Vec<Vec<Cell>>,
    read_at: Instant,
    guard_passed_at: Option<Instant>,
}

impl Transactions {
    pub fn new(pool: Pool, settings: Settings) -> Self {
        Self {
            pool,
            settings,
            cached: Mutex::new(None),
        }
    }

    fn cached(&self) -> MutexGuard<'_, Option<Cached>> {
        self.cached.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A transaction that cannot write.
    pub async fn read(&self) -> Result<(Session, Arc<Schema>)> {
        self.begin(false).await
    }

    /// A transaction for what only changes the journal's own instances. The journal may not exist.
    pub async fn write(&self) -> Result<(Session, Arc<Schema>)> {
        self.begin(true).await
    }

    /// A transaction on a database that has passed the guard, and has a journal.
    pub async fn write_guarded(&self) -> Result<(Session, Arc<Schema>)> {
        let (mut session, schema) = self.begin(true).await?;
        let passed_at = self
            .cached()
            .as_ref()
            .and_then(|cached| cached.guard_passed_at);
        if passed_at.is_none_or(|time| time.elapsed() > GUARD_LASTS) {
            if let Err(error) = guard::check(&mut session, &self.pool, &schema).await {
                return session.end(Err(error)).await;
            }
            if let Some(cached) = self.cached().as_mut() {
                cached.guard_passed_at = Some(Instant::now());
            }
        }
        self.with_journal(session, schema).await
    }

    /// Makes the journal if it is missing, in a transaction of its own, and then starts another.
    pub async fn with_journal(
        &self,
        mut session: Session,
        schema: Arc<Schema>,
    ) -> Result<(Session, Arc<Schema>)> {
        if schema.has_journal {
            return Ok((session, schema));
        }
        let created = journal::table::create(&mut session, schema.engine).await;
        session.end(created).await?;
        *self.cached() = None;
        self.begin(true).await
    }

    async fn begin(&self, is_writing: bool) -> Result<(Session, Arc<Schema>)> {
        let engine = self.pool.engine;
        let mut session = self.pool.session().await?;
        let mut statements = self.pool.begin(is_writing);
        statements.push(schema::version_query(engine).into());
        let mut version = session
            .run("cannot start a transaction", &statements)
            .await?
            .pop()
            .unwrap_or_default()
            .rows;
        version.push(vec![Cell::number(self.pool.file_version())]);

        if let Some(cached) = self.cached().as_ref()
            && cached.version == version
            && (engine != Engine::MySql || cached.read_at.elapsed() < MYSQL_SCHEMA_LASTS)
        {
            return Ok((session, cached.schema.clone()));
        }
        let mut schema = schema::read(&mut session, engine).await?;
        if let Err(error) = schema::apply(&mut schema, &self.settings) {
            return session.end(Err(error)).await;
        }
        let schema = Arc::new(schema);
        *self.cached() = Some(Cached {
            schema: schema.clone(),
            version,
            read_at: Instant::now(),
            guard_passed_at: None,
        });
        Ok((session, schema))
    }
}

/// Runs a transaction again if it was a deadlock's victim or lost its connection.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(
    transaction: impl FnMut() -> F,
) -> Result<T> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(5))
        .with_max_delay(Duration::from_millis(500))
        .with_max_times(20)
        .with_jitter();
    transaction.retry(pauses).when(Error::is_transient).await
}
