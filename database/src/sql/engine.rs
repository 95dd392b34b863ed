//! Turns sea-query's statements into each engine's SQL.
//!
//! Values are written as escaped literals rather than bound. That lets many statements share one
//! round trip, and lets PostgreSQL read each value as its column's type, whatever that is.

use sea_query::{
    Expr, MysqlQueryBuilder, PostgresQueryBuilder, QueryStatementWriter, SqliteQueryBuilder,
};
use serde::Serialize;

use super::cell::Cell;

/// A kind of database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    MySql,
    /// SQLite.
    Sqlite,
}

impl Engine {
    pub(crate) fn render(self, statement: &impl QueryStatementWriter) -> String {
        match self {
            Self::Postgres => statement.to_string(PostgresQueryBuilder),
            Self::MySql => statement.to_string(MysqlQueryBuilder),
            Self::Sqlite => statement.to_string(SqliteQueryBuilder),
        }
    }

    pub(crate) fn literal(self, cell: &Cell) -> Expr {
        match cell {
            Cell::Null => Expr::null(),
            // MySQL would compare a quoted number as a float, and confuse large keys.
            Cell::Number(digits) if self != Self::Postgres && is_number(digits) => {
                Expr::cust(digits.clone())
            }
            Cell::Bytes(bytes) if self != Self::Postgres => Expr::val(bytes.clone()),
            other => Expr::val(other.to_string()),
        }
    }

    /// The database's clock, in milliseconds since 1970.
    pub(crate) fn now(self) -> Expr {
        Expr::cust(match self {
            Self::Postgres => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
            Self::MySql => "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)",
            Self::Sqlite => "CAST(unixepoch('subsec') * 1000 AS integer)",
        })
    }

    /// Makes statements that change rows which require each other succeed or fail as one.
    pub(crate) fn together(self, statements: Vec<String>) -> Vec<String> {
        if self != Self::Postgres || statements.len() < 2 {
            return statements;
        }
        // PostgreSQL checks foreign keys when the whole statement has ended.
        let mut parts = Vec::new();
        for (number, statement) in statements.iter().enumerate() {
            parts.push(format!("setpiece_part_{number} AS ({statement})"));
        }
        vec![format!("WITH {} SELECT 1", parts.join(", "))]
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}
