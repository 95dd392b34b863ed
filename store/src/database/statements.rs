//! Runs sea-orm's queries outside a transaction, in one round trip each and within a time limit.

use std::time::Duration;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, ExecResult,
    QueryResult, RuntimeErr, Statement, TransactionTrait,
};

use super::postgres::{Postgres, USE_INDEXES};
use super::sqlite;
use crate::error::is_broken_connection;

/// Takes only statements that are safe to repeat, since one that meets a broken connection is.
pub struct Statements<'a> {
    pub(super) pool: &'a DatabaseConnection,
    pub(super) postgres: Option<&'a Postgres>,
    /// A connection that is cut without a word shows itself only by its silence.
    pub(super) limit: Duration,
}

impl Statements<'_> {
    /// The same, for a statement that may take longer or must not take as long.
    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    async fn run<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, DbErr>
    where
        F: Future<Output = Result<T, DbErr>>,
    {
        let Some(postgres) = self.postgres else {
            return sqlite::when_free(attempt).await;
        };
        match self.in_time(attempt()).await {
            Err(error) if is_broken_connection(&error) => {
                postgres.note_broken_connection();
                self.in_time(attempt()).await
            }
            result => result,
        }
    }

    async fn in_time<T>(
        &self,
        attempt: impl Future<Output = Result<T, DbErr>>,
    ) -> Result<T, DbErr> {
        tokio::time::timeout(self.limit, attempt)
            .await
            .unwrap_or_else(|_| {
                let silence = sqlx::Error::Io(std::io::ErrorKind::TimedOut.into());
                Err(DbErr::Conn(RuntimeErr::SqlxError(silence.into())))
            })
    }

    /// Behind a pooler, only a transaction keeps a statement's parse and its execution together.
    async fn transaction_if_needed(&self) -> Result<Option<DatabaseTransaction>, DbErr> {
        if !self.postgres.is_some_and(|postgres| postgres.behind_pooler) {
            return Ok(None);
        }
        let transaction = self.pool.begin().await?;
        let settings = USE_INDEXES.map(|setting| format!("SET LOCAL {setting}"));
        transaction.execute_unprepared(&settings.join(";")).await?;
        Ok(Some(transaction))
    }

    async fn execute_once(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        let Some(transaction) = self.transaction_if_needed().await? else {
            return self.pool.execute_raw(statement).await;
        };
        let result = transaction.execute_raw(statement).await?;
        transaction.commit().await?;
        Ok(result)
    }

    async fn query_once(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        let Some(transaction) = self.transaction_if_needed().await? else {
            return self.pool.query_all_raw(statement).await;
        };
        let rows = transaction.query_all_raw(statement).await?;
        transaction.commit().await?;
        Ok(rows)
    }
}

#[async_trait::async_trait]
impl ConnectionTrait for Statements<'_> {
    fn get_database_backend(&self) -> DbBackend {
        self.pool.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.run(|| self.execute_once(statement.clone())).await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.run(|| self.pool.execute_unprepared(sql)).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        let rows = self.query_all_raw(statement).await?;
        Ok(rows.into_iter().next())
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.run(|| self.query_once(statement.clone())).await
    }
}
