//! Keeps Setpiece from writing to a database that is not for tests.

use crate::error::{Error, Result};
use crate::journal;
use crate::rows::exceeds;
use crate::schema::Schema;
use crate::sql::{Pool, Session};

/// A database with a larger table than this is not plainly one for tests.
const MOST_ROWS: u64 = 10_000;

pub async fn check(session: &mut Session, pool: &Pool, schema: &Schema) -> Result<()> {
    if schema.has_journal && journal::table::is_allowed(session, schema.engine).await? {
        return Ok(());
    }
    let refuse = |reason: &str| {
        Err(Error::NotAllowed(format!(
            "nothing was written, since {} may not be a test database: {reason}. If it is one, run `setpiece database allow` once",
            pool.place
        )))
    };
    if !pool.is_local {
        return refuse("it is on another host");
    }
    if let Some(table) = schema.tables.iter().find(|table| !table.is_readable) {
        return refuse(&format!(
            "this user cannot see all the rows of `{}`",
            table.model
        ));
    }
    let all: Vec<usize> = (0..schema.tables.len()).collect();
    match larger_than(session, schema, &all, MOST_ROWS).await?.first() {
        Some(&table) => refuse(&format!(
            "`{}` has over 10,000 rows",
            schema.tables[table].model
        )),
        None => Ok(()),
    }
}

/// Those of the tables that have more than this many rows.
pub async fn larger_than(
    session: &mut Session,
    schema: &Schema,
    tables: &[usize],
    rows: u64,
) -> Result<Vec<usize>> {
    let statements: Vec<String> = tables
        .iter()
        .map(|&table| exceeds(schema.engine, &schema.tables[table], rows))
        .collect();
    let mut large = Vec::new();
    for (&table, outcome) in tables.iter().zip(
        session
            .run("cannot count a table's rows", &statements)
            .await?,
    ) {
        if !outcome.rows.is_empty() {
            large.push(table);
        }
    }
    Ok(large)
}
