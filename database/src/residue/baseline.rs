//! What the database held before a run.

use std::collections::HashMap;

use sea_query::{Asterisk, Expr, ExprTrait};

use crate::error::Result;
use crate::journal::{self, Mark, State};
use crate::rows::{Reading, select};
use crate::schema::Schema;
use crate::sql::Session;

/// What the database held at one moment, to compare with later.
#[derive(Debug, Clone)]
pub struct Baseline {
    /// By the mark's name, which changes with the table's key.
    pub(super) marks: HashMap<String, Mark>,
    /// How many rows each table had, by its name, if its keys were too many to note.
    pub(super) counts: HashMap<String, u64>,
    pub(super) tables: Vec<String>,
    pub(super) had_live_instances: bool,
}

pub async fn baseline(session: &mut Session, schema: &Schema) -> Result<Baseline> {
    let tables = checked_tables(schema);
    let mut baseline = Baseline {
        marks: HashMap::new(),
        counts: HashMap::new(),
        tables: schema
            .tables
            .iter()
            .map(|table| table.model.clone())
            .collect(),
        had_live_instances: has_live_instances(session, schema).await?,
    };
    for (&number, mark) in tables
        .iter()
        .zip(journal::take_marks(session, schema, &tables).await?)
    {
        let table = &schema.tables[number];
        if matches!(mark, Mark::TooMany) {
            baseline
                .counts
                .insert(table.model.clone(), count(session, schema, number).await?);
        }
        baseline.marks.insert(journal::mark_name(table), mark);
    }
    Ok(baseline)
}

pub fn checked_tables(schema: &Schema) -> Vec<usize> {
    let is_checked =
        |&table: &usize| schema.tables[table].is_readable && !schema.tables[table].is_ignored;
    (0..schema.tables.len()).filter(is_checked).collect()
}

pub async fn has_live_instances(session: &mut Session, schema: &Schema) -> Result<bool> {
    if !schema.has_journal {
        return Ok(false);
    }
    let live = journal::with_state(schema.engine, &[State::Live]);
    Ok(!session
        .run_one("cannot read the journal", live)
        .await?
        .rows
        .is_empty())
}

pub async fn count(session: &mut Session, schema: &Schema, table: usize) -> Result<u64> {
    let mut select = select(&schema.tables[table], &[], Reading::Plain);
    select.expr(Expr::col(Asterisk).count());
    let outcome = session
        .run_one("cannot count a table's rows", schema.engine.render(&select))
        .await?;
    Ok(outcome.value().as_integer().unwrap_or(0) as u64)
}
