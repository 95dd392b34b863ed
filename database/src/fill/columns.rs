//! Fills the columns of one row that need a value, or a distinct one.

use std::collections::HashSet;

use super::plan::{Plan, Source};
use super::values::{Generator, Seed};
use crate::error::{Error, Result};
use crate::schema::{Column, Kind, Origin, Schema};
use crate::sql::Engine;

/// The values that earlier rows of the plan have in each unique index, by table and index.
pub type Taken = HashSet<(usize, usize, Vec<Source>)>;

/// Marks the columns of each required foreign key that the recipe left open.
pub fn require_parents(schema: &Schema, plan: &mut Plan, row: usize) {
    let table = &schema.tables[plan.rows[row].table];
    for key in schema.parent_keys(plan.rows[row].table) {
        let sources = &mut plan.rows[row].sources;
        let stays_null = |&column: &usize| match &sources[column] {
            Source::Unset => table.columns[column].is_nullable,
            other => other.cell().is_some_and(|cell| cell.is_null()),
        };
        if key.columns.iter().any(stays_null) {
            continue;
        }
        for &column in &key.columns {
            let definition = &table.columns[column];
            // A default that points into a lookup table is the schema's own choice of a parent.
            let is_borrowed = definition.default.is_some() && schema.tables[key.parent].is_lookup;
            if sources[column] == Source::Unset
                && !is_borrowed
                && definition.origin != Origin::Computed
            {
                sources[column] = Source::NeedsParent;
            }
        }
    }
}

pub fn fill_required(schema: &Schema, seed: &Seed<'_>, plan: &mut Plan, row: usize) -> Result<()> {
    let row = &mut plan.rows[row];
    let table = &schema.tables[row.table];
    for (number, column) in table.columns.iter().enumerate() {
        // MySQL cannot return a key that its default made, so such a key is made here.
        let is_hidden_key = schema.engine == Engine::MySql
            && table.key.contains(&number)
            && column.has_changing_default();
        if row.sources[number] != Source::Unset || !(column.needs_value() || is_hidden_key) {
            continue;
        }
        let generator = Generator::new(seed, schema.engine, table, number, row.ordinal);
        row.sources[number] = generator.plain().ok_or_else(|| {
            Error::Recipe(format!(
                "`{}`: `{}` is required, and Setpiece cannot make a value of its type, {}. Give one in the recipe",
                row.place,
                table.label(&[number]),
                column.declared
            ))
        })?;
    }
    Ok(())
}

/// Gives a distinct value to one column of each unique index in which the row might repeat another.
pub fn fill_unique(
    schema: &Schema,
    seed: &Seed<'_>,
    plan: &mut Plan,
    row: usize,
    taken: &mut Taken,
) {
    let row = &mut plan.rows[row];
    let table = &schema.tables[row.table];
    for (index, unique) in table.uniques.iter().enumerate() {
        let is_borrowed = |column| {
            schema
                .parent_keys(row.table)
                .any(|key| key.columns.contains(&column) && schema.tables[key.parent].is_lookup)
        };
        let is_distinct = |&column: &usize| match &row.sources[column] {
            Source::Generated(_) => true,
            Source::NeedsParent => !is_borrowed(column),
            Source::Unset => is_distinct_by_default(&table.columns[column]),
            _ => false,
        };
        if unique.iter().any(is_distinct) {
            continue;
        }
        // A value from the recipe is trusted to differ from other instances' values.
        let sources: Vec<Source> = unique
            .iter()
            .map(|&column| row.sources[column].clone())
            .collect();
        let is_chosen = sources
            .iter()
            .any(|source| matches!(source, Source::Given(_) | Source::Reference { .. }));
        if is_chosen && taken.insert((row.table, index, sources)) {
            continue;
        }

        let is_free = |&column: &usize| {
            matches!(row.sources[column], Source::Unset | Source::Filled(_))
                && table.columns[column].origin == Origin::Plain
                && table.columns[column].kind != Kind::Boolean
                && !schema.is_in_foreign_key(row.table, column)
        };
        let rank = |&column: &usize| {
            (
                row.sources[column] == Source::Unset,
                narrowness(&table.columns[column].kind),
            )
        };
        if let Some(column) = unique.iter().copied().filter(is_free).min_by_key(rank)
            && let Some(source) =
                Generator::new(seed, schema.engine, table, column, row.ordinal).distinct()
        {
            row.sources[column] = source;
        }
    }
}

/// Nulls do not collide, nor do counters and random defaults. The clock does, within a transaction.
fn is_distinct_by_default(column: &Column) -> bool {
    match column.origin {
        Origin::Plain if column.default.is_none() => true,
        Origin::Plain => column.has_changing_default() && !column.kind.is_temporal(),
        Origin::Serial | Origin::RowId => true,
        Origin::Computed => false,
    }
}

/// The fewer values a kind has, the worse it is for telling rows apart.
fn narrowness(kind: &Kind) -> u8 {
    match kind {
        Kind::Text { .. } | Kind::Bytes { .. } | Kind::Uuid => 0,
        Kind::Integer { .. } | Kind::Decimal { .. } | Kind::Float | Kind::Timestamp => 1,
        _ => 2,
    }
}
