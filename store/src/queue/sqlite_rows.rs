//! Writes many rows to SQLite in few statements, by column name.

use std::sync::Arc;

use sea_orm::Value;
use sqlx::error::BoxDynError;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Arguments, AssertSqlSafe, SqliteConnection};

/// There is a statement for 1, 2, 4 and so on up to 64 rows, so a few prepared ones serve any batch.
const SIZES: usize = 7;

/// The statements that insert rows into one table.
pub struct Insert(Vec<Arc<str>>);

impl Insert {
    /// A row whose key is taken is an error.
    pub fn new(table: &str, columns: &[&str]) -> Self {
        Self::with_ending(table, columns, "")
    }

    /// A row whose key is taken is skipped.
    pub fn or_skip(table: &str, columns: &[&str]) -> Self {
        Self::with_ending(table, columns, "ON CONFLICT DO NOTHING")
    }

    /// A row whose `key` is taken replaces the `updated` columns of the stored one.
    pub fn or_update(table: &str, columns: &[&str], key: &str, updated: &[&str]) -> Self {
        let updates: Vec<_> = updated
            .iter()
            .map(|column| format!("{column} = excluded.{column}"))
            .collect();
        let ending = format!("ON CONFLICT ({key}) DO UPDATE SET {}", updates.join(", "));
        Self::with_ending(table, columns, &ending)
    }

    fn with_ending(table: &str, columns: &[&str], ending: &str) -> Self {
        let names = columns.join(", ");
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let mut statements = Vec::new();
        for power in 0..SIZES {
            let rows = vec![row.as_str(); 1 << power].join(",");
            statements.push(format!("INSERT INTO {table} ({names}) VALUES {rows} {ending}").into());
        }
        Self(statements)
    }

    pub async fn run(&self, db: &mut SqliteConnection, rows: Vec<Vec<Value>>) -> sqlx::Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let power = (rows.len().ilog2() as usize).min(SIZES - 1);
            let mut arguments = SqliteArguments::default();
            for value in rows.by_ref().take(1 << power).flatten() {
                bind(&mut arguments, value).map_err(sqlx::Error::Encode)?;
            }
            let statement = AssertSqlSafe(self.0[power].clone());
            sqlx::query_with(statement, arguments)
                .execute(&mut *db)
                .await?;
        }
        Ok(())
    }
}

fn bind(arguments: &mut SqliteArguments, value: Value) -> Result<(), BoxDynError> {
    match value {
        Value::Bool(value) => arguments.add(value),
        Value::SmallInt(value) => arguments.add(value),
        Value::Int(value) => arguments.add(value),
        Value::BigInt(value) => arguments.add(value),
        Value::String(value) => arguments.add(value),
        Value::Bytes(value) => arguments.add(value),
        Value::Uuid(value) => arguments.add(value),
        _ => Err("the queue's tables have no column of this type".into()),
    }
}
