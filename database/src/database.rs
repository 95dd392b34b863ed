//! The handle that callers hold.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::error::Result;
use crate::lifecycle::{self, Sweep};
use crate::residue::{self, Baseline, Circumstances, Residue};
use crate::schema::Schema;
use crate::settings::Settings;
use crate::sql::{Address, Engine, Pool, Session};
use crate::summary::{self, Summary};
use crate::teardown::{LARGE_TABLE, Teardown, index_advice};
use crate::transactions::{Transactions, with_retries};
use crate::{discover, guard, journal};

/// The app's test database. Clones share their connections.
#[derive(Clone)]
pub struct Database {
    transactions: Arc<Transactions>,
}

/// The URL in a form that names the same database from any folder, for storing it.
///
/// A SQLite file becomes its absolute path, with a relative one taken from `folder`.
pub fn absolute_url(url: &str, folder: &Path) -> Result<String> {
    Ok(match Address::parse(url, folder)? {
        Address::File(path) => path.to_string_lossy().into_owned(),
        Address::Server { .. } => url.to_owned(),
    })
}

impl Database {
    /// Connects to `postgres://…`, `mysql://…`, `mariadb://…`, `sqlite:…`, `file:…` or a file's path.
    ///
    /// A relative path is taken from `folder`. Nothing is written, and no file is made. The schema
    /// is read when it is first needed, and `settings` are checked against it then.
    pub async fn connect(url: &str, folder: &Path, settings: Settings) -> Result<Self> {
        let pool = Pool::connect(Address::parse(url, folder)?).await?;
        Ok(Self {
            transactions: Arc::new(Transactions::new(pool, settings)),
        })
    }

    /// Which kind of database it is.
    pub fn engine(&self) -> Engine {
        self.transactions.pool.engine
    }

    /// Where it is, with no user or password. This is safe to show.
    pub fn place(&self) -> &str {
        &self.transactions.pool.place
    }

    /// Marks the database as one for tests, which lets Setpiece write to it from any machine.
    pub async fn allow(&self) -> Result<()> {
        let (session, schema) = self.transactions.write().await?;
        let (mut session, _) = self.transactions.with_journal(session, schema).await?;
        let allowed = journal::table::allow(&mut session, self.engine()).await;
        session.end(allowed).await
    }

    /// Fails with [`Error::NotAllowed`](crate::Error::NotAllowed) if an `up` would. It only reads.
    pub async fn check_allowed(&self) -> Result<()> {
        let (mut session, schema) = self.transactions.read().await?;
        let checked = guard::check(&mut session, &self.transactions.pool, &schema).await;
        session.end(checked).await
    }

    /// The reply to `discover`. It only reads.
    pub async fn discover(&self) -> Result<Value> {
        let (session, schema) = self.transactions.read().await?;
        session.end(Ok(discover::reply(&schema))).await
    }

    /// Makes an instance's rows in one transaction, and gives the `refs` of the reply.
    ///
    /// With a `deadline`, [`sweep`](Self::sweep) removes the instance that long from now, unless it
    /// is [renewed](Self::renew). A second call with the same id makes nothing new.
    pub async fn up(
        &self,
        id: &str,
        create: &Map<String, Value>,
        deadline: Option<Duration>,
    ) -> Result<Map<String, Value>> {
        lifecycle::up(&self.transactions, id, create, deadline).await
    }

    /// Removes an instance's rows and what hangs on them, in one transaction.
    ///
    /// It succeeds for an unknown id, whose `up` is then refused.
    pub async fn down(&self, id: &str) -> Result<Teardown> {
        lifecycle::down(&self.transactions, id).await
    }

    /// Sets these instances' deadlines to that long from now. Gives how many of them were live.
    pub async fn renew(&self, ids: &[String], deadline: Duration) -> Result<u64> {
        with_retries(|| async {
            let (mut session, schema) = self.transactions.write().await?;
            let mut renewed = Ok(0);
            if schema.has_journal {
                renewed = journal::renew(&mut session, schema.engine, ids, deadline).await;
            }
            session.end(renewed).await
        })
        .await
    }

    /// Removes the instances that are past their deadlines, and finishes teardowns that were held up.
    pub async fn sweep(&self) -> Result<Sweep> {
        lifecycle::sweep(&self.transactions).await
    }

    /// Notes what the database holds, before a run's `up`. It only reads.
    pub async fn baseline(&self) -> Result<Baseline> {
        let (mut session, schema) = self.transactions.read().await?;
        let baseline = residue::baseline(&mut session, &schema).await;
        session.end(baseline).await
    }

    /// Names the rows that were added since the baseline and are still there. It only reads.
    pub async fn residue(
        &self,
        baseline: &Baseline,
        circumstances: &Circumstances,
    ) -> Result<Residue> {
        let (mut session, schema) = self.transactions.read().await?;
        let residue = residue::check(&mut session, &schema, baseline, circumstances).await;
        session.end(residue).await
    }

    /// Describes the tables, and suggests a first recipe. It only reads.
    pub async fn summary(&self) -> Result<Summary> {
        let (mut session, schema) = self.transactions.read().await?;
        let summary = summary::summarise(&mut session, &schema).await;
        session.end(summary).await
    }

    /// A sentence for each foreign key of a large table that has no index. It only reads.
    pub async fn missing_indexes(&self) -> Result<Vec<String>> {
        let (mut session, schema) = self.transactions.read().await?;
        let advice = missing_indexes(&mut session, &schema).await;
        session.end(advice).await
    }

    /// Closes the connections, so that the server logs none as lost.
    pub async fn close(&self) {
        self.transactions.pool.close().await;
    }
}

async fn missing_indexes(session: &mut Session, schema: &Schema) -> Result<Vec<String>> {
    let mut tables = BTreeSet::new();
    for key in &schema.foreign_keys {
        if index_advice(schema, key).is_some() && schema.tables[key.child].is_readable {
            tables.insert(key.child);
        }
    }
    let mut advice = Vec::new();
    for table in guard::larger_than(session, schema, &Vec::from_iter(tables), LARGE_TABLE).await? {
        advice.extend(
            schema
                .parent_keys(table)
                .filter_map(|key| index_advice(schema, key)),
        );
    }
    Ok(advice)
}
