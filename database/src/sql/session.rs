//! One connection, on which many statements are sent in each round trip.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::mysql::{MySqlQueryResult, MySqlRow};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgQueryResult, PgRow};
use sqlx::sqlite::{SqliteQueryResult, SqliteRow};
use sqlx::{AssertSqlSafe, Either, Executor, MySql, Postgres, Row, Sqlite, TypeInfo, ValueRef};

use super::cell::Cell;
use crate::error::{Error, Result};

/// Well below MySQL's limit for one packet.
const BYTES_PER_TRIP: usize = 512 << 10;

pub enum Connection {
    Postgres(PoolConnection<Postgres>),
    MySql(PoolConnection<MySql>),
    Sqlite(PoolConnection<Sqlite>),
}

/// What one statement gave.
#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Vec<Cell>>,
    pub affected: u64,
}

impl Outcome {
    /// The first value of the first row.
    pub fn value(&self) -> &Cell {
        self.rows
            .first()
            .and_then(|row| row.first())
            .unwrap_or(&Cell::Null)
    }
}

/// If it is dropped before [`Session::end`], its connection is closed, which rolls back.
pub struct Session {
    connection: Connection,
    has_ended: bool,
}

impl Session {
    pub(super) fn new(connection: Connection) -> Self {
        Self {
            connection,
            has_ended: false,
        }
    }

    /// Runs the statements in order, up to the first that fails. `action` starts the error's text.
    pub async fn run(&mut self, action: &str, statements: &[String]) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(statements.len());
        let mut script = String::new();
        for (number, statement) in statements.iter().enumerate() {
            script.push_str(statement);
            if script.len() < BYTES_PER_TRIP && number + 1 < statements.len() {
                script.push(';');
            } else if let Err(cause) = self.send(std::mem::take(&mut script), &mut outcomes).await {
                return Err(Error::Statement {
                    action: action.to_owned(),
                    position: outcomes.len(),
                    cause,
                });
            }
        }
        Ok(outcomes)
    }

    pub async fn run_one(&mut self, action: &str, statement: String) -> Result<Outcome> {
        Ok(self
            .run(action, &[statement])
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// Commits if the work succeeded, and rolls back if not.
    pub async fn end<T>(mut self, work: Result<T>) -> Result<T> {
        if work.is_ok() {
            self.run_one("cannot commit", "COMMIT".into()).await?;
            self.has_ended = true;
        } else {
            self.has_ended = self
                .run_one("cannot roll back", "ROLLBACK".into())
                .await
                .is_ok();
        }
        work
    }

    async fn send(&mut self, script: String, outcomes: &mut Vec<Outcome>) -> sqlx::Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(script));
        match &mut self.connection {
            Connection::Postgres(connection) => {
                let results = connection.fetch_many(script);
                collect(
                    results,
                    PgQueryResult::rows_affected,
                    postgres_cell,
                    outcomes,
                )
                .await
            }
            Connection::MySql(connection) => {
                let results = connection.fetch_many(script);
                collect(
                    results,
                    MySqlQueryResult::rows_affected,
                    mysql_cell,
                    outcomes,
                )
                .await
            }
            Connection::Sqlite(connection) => {
                let results = connection.fetch_many(script);
                collect(
                    results,
                    SqliteQueryResult::rows_affected,
                    sqlite_cell,
                    outcomes,
                )
                .await
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        match &mut self.connection {
            Connection::Postgres(connection) => connection.close_on_drop(),
            Connection::MySql(connection) => connection.close_on_drop(),
            Connection::Sqlite(connection) => connection.close_on_drop(),
        }
    }
}

async fn collect<Done, R: Row>(
    mut results: BoxStream<'_, sqlx::Result<Either<Done, R>>>,
    affected: fn(&Done) -> u64,
    cell: fn(&R, usize) -> sqlx::Result<Cell>,
    outcomes: &mut Vec<Outcome>,
) -> sqlx::Result<()> {
    let mut rows = Vec::new();
    while let Some(result) = results.try_next().await? {
        match result {
            Either::Left(done) => outcomes.push(Outcome {
                rows: std::mem::take(&mut rows),
                affected: affected(&done),
            }),
            Either::Right(row) => {
                let cells: sqlx::Result<_> =
                    (0..row.len()).map(|index| cell(&row, index)).collect();
                rows.push(cells?);
            }
        }
    }
    Ok(())
}

/// Both servers answer a statement that was not prepared in text, whatever the column's type.
fn postgres_cell(row: &PgRow, index: usize) -> sqlx::Result<Cell> {
    let text: Option<String> = row.try_get_unchecked(index)?;
    Ok(text.map_or(Cell::Null, Cell::Text))
}

fn mysql_cell(row: &MySqlRow, index: usize) -> sqlx::Result<Cell> {
    let bytes: Option<Vec<u8>> = row.try_get_unchecked(index)?;
    Ok(bytes.map_or(Cell::Null, text_or_bytes))
}

fn sqlite_cell(row: &SqliteRow, index: usize) -> sqlx::Result<Cell> {
    let value = row.try_get_raw(index)?;
    if value.is_null() {
        return Ok(Cell::Null);
    }
    Ok(match value.type_info().name() {
        "INTEGER" => Cell::number(row.try_get_unchecked::<i64, _>(index)?),
        "REAL" => Cell::Number(format!("{:?}", row.try_get_unchecked::<f64, _>(index)?)),
        "BLOB" => Cell::Bytes(row.try_get_unchecked(index)?),
        _ => text_or_bytes(row.try_get_unchecked(index)?),
    })
}

fn text_or_bytes(bytes: Vec<u8>) -> Cell {
    match String::from_utf8(bytes) {
        Ok(text) => Cell::Text(text),
        Err(error) => Cell::Bytes(error.into_bytes()),
    }
}
