//! Inserts a plan's rows, parents first, with one round trip for each level.

use std::collections::HashMap;

use super::references::{Resolver, dependencies};
use super::statements;
use crate::error::{Error, Result};
use crate::fill::{Plan, Source};
use crate::order::parents_first;
use crate::rows::{self, Reading, Row};
use crate::schema::Schema;
use crate::sql::{Cell, Engine, Outcome, Session};

/// Gives each row as the database has it, in the plan's order.
pub async fn insert_all(
    session: &mut Session,
    schema: &Schema,
    plan: &mut Plan,
) -> Result<Vec<Row>> {
    let (dependencies, columns) = dependencies(schema, plan);
    let order = parents_first(plan.rows.len(), &dependencies);
    let mut postponed = Vec::new();
    for &broken in &order.broken {
        postponed.extend(columns[broken].map(|column| (dependencies[broken].child, column)));
    }

    let mut writer = Writer {
        schema,
        inserted: vec![None; plan.rows.len()],
        plan,
        postponed,
    };
    for level in &order.levels {
        writer.insert_rows(session, &level.rows).await?;
        for cycle in &level.cycles {
            writer.insert_cycle(session, cycle).await?;
        }
    }
    writer.finish(session).await
}

struct Writer<'a> {
    schema: &'a Schema,
    plan: &'a mut Plan,
    inserted: Vec<Option<Row>>,
    /// Rows and columns that are null at first, to open a cycle.
    postponed: Vec<(usize, usize)>,
}

impl Writer<'_> {
    async fn insert_rows(&mut self, session: &mut Session, rows: &[usize]) -> Result<()> {
        let engine = self.schema.engine;
        let mut statements = Vec::new();
        let mut row_of_statement = Vec::new();
        for &row in rows {
            let table = &self.schema.tables[self.plan.rows[row].table];
            let values = self.resolver().values(row);
            // With no key to find the new row by, it is the one that was not there before.
            if engine == Engine::MySql && !statements::settles_key(table, &values) {
                statements.push(statements::read_back(engine, table, &values));
            }
            statements.push(statements::insert(
                engine,
                table,
                &values,
                engine != Engine::MySql,
            ));
            if engine == Engine::MySql {
                statements.push(statements::read_back(engine, table, &values));
            }
            row_of_statement.resize(statements.len(), row);
        }
        let outcomes = session.run("", &statements).await;
        let outcomes = outcomes.map_err(|error| self.explain(error, &row_of_statement))?;

        let mut by_row: HashMap<usize, Vec<Outcome>> = HashMap::new();
        for (row, outcome) in row_of_statement.into_iter().zip(outcomes) {
            by_row.entry(row).or_default().push(outcome);
        }
        for &row in rows {
            let mut outcomes = by_row.remove(&row).unwrap_or_default();
            let mut found = outcomes.pop().unwrap_or_default().rows;
            for earlier in outcomes.into_iter().flat_map(|outcome| outcome.rows) {
                if let Some(place) = found.iter().position(|values| *values == earlier) {
                    found.swap_remove(place);
                }
            }
            self.keep(row, found)?;
        }
        Ok(())
    }

    /// Rows that require each other need their keys before any of them exists.
    async fn insert_cycle(&mut self, session: &mut Session, rows: &[usize]) -> Result<()> {
        let engine = self.schema.engine;
        let mut reserved: HashMap<(usize, usize), i128> = HashMap::new();
        for &row in rows {
            let number = self.plan.rows[row].table;
            let table = &self.schema.tables[number];
            let referred = self
                .schema
                .child_keys(number)
                .flat_map(|key| key.parent_columns.clone());
            for column in table
                .key
                .iter()
                .copied()
                .chain(referred)
                .collect::<Vec<_>>()
            {
                let is_null =
                    table.columns[column].is_nullable && table.columns[column].default.is_none();
                if self.plan.rows[row].sources[column] != Source::Unset || is_null {
                    continue;
                }
                let next = engine.render(&statements::next_value(engine, table, column));
                let mut value = session
                    .run_one("cannot reserve a key", next)
                    .await?
                    .value()
                    .clone();
                if let Some(next) = value.as_integer() {
                    // Without a sequence, the next value stays the same until a row is inserted.
                    let last = reserved.entry((number, column)).or_insert(next - 1);
                    *last = next.max(*last + 1);
                    value = Cell::number(*last);
                }
                self.plan.rows[row].sources[column] = Source::Filled(value);
            }
        }

        let mut inserts = Vec::new();
        let mut selects = Vec::new();
        for &row in rows {
            let table = &self.schema.tables[self.plan.rows[row].table];
            inserts.push(statements::insert(
                engine,
                table,
                &self.resolver().values(row),
                false,
            ));
            selects.push(statements::read_back(
                engine,
                table,
                &self.resolver().values(row),
            ));
        }
        let inserted = session.run("", &engine.together(inserts)).await;
        inserted.map_err(|error| self.explain(error, rows))?;
        for (&row, outcome) in rows
            .iter()
            .zip(session.run("cannot read a new row", &selects).await?)
        {
            self.keep(row, outcome.rows)?;
        }
        Ok(())
    }

    /// Sets what was postponed, and reads again the rows that this or a trigger may have changed.
    async fn finish(self, session: &mut Session) -> Result<Vec<Row>> {
        let schema = self.schema;
        let mut rows: Vec<Row> = self.inserted.iter().flatten().cloned().collect();
        let mut updates = Vec::new();
        for &(row, column) in &self.postponed {
            let value = self.resolver().value(row, column).unwrap_or(Cell::Null);
            let table = &schema.tables[rows[row].table];
            updates.push(statements::update(
                schema.engine,
                table,
                rows[row].id(schema).key,
                column,
                &value,
            ));
        }
        session
            .run("cannot close a cycle of references", &updates)
            .await?;

        let mut places = HashMap::new();
        for (place, row) in rows.iter().enumerate() {
            let table = &schema.tables[row.table];
            if !table.key.is_empty() && (table.may_have_triggers || !updates.is_empty()) {
                places.insert(row.id(schema), place);
            }
        }
        for row in rows::find(
            session,
            schema,
            places.keys().cloned().collect(),
            Reading::Plain,
        )
        .await?
        {
            if let Some(&place) = places.get(&row.id(schema)) {
                rows[place] = row;
            }
        }
        Ok(rows)
    }

    fn keep(&mut self, row: usize, found: Vec<Vec<Cell>>) -> Result<()> {
        let planned = &self.plan.rows[row];
        let table = &self.schema.tables[planned.table];
        let Ok([values]) = <[_; 1]>::try_from(found) else {
            return Err(Error::Recipe(format!(
                "`{}`: the new row of `{}` cannot be found, so it could not be removed either. A trigger may have moved it or changed its key",
                planned.place, table.model
            )));
        };
        self.inserted[row] = Some(Row::read(
            self.schema,
            planned.table,
            &table.all_columns(),
            values,
        ));
        Ok(())
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver {
            schema: self.schema,
            plan: self.plan,
            inserted: &self.inserted,
            postponed: &self.postponed,
        }
    }

    /// Names the row that the database refused.
    fn explain(&self, mut error: Error, row_of_statement: &[usize]) -> Error {
        let Error::Statement {
            action, position, ..
        } = &mut error
        else {
            return error;
        };
        let row = &self.plan.rows[row_of_statement[(*position).min(row_of_statement.len() - 1)]];
        let table = &self.schema.tables[row.table];
        *action = format!(
            "`{}`: the database refused this row of `{}`",
            row.place, table.model
        );

        let is_filled = |(column, source): (usize, &Source)| {
            matches!(source, Source::Filled(_) | Source::Generated(_)) && table.is_unique(column)
        };
        if error.is_unique_violation() && row.sources.iter().enumerate().any(is_filled) {
            return Error::Collision(error.to_string());
        }
        error
    }
}
