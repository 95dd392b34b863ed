//! Finds the children or the parents of many rows, in one round trip.

use std::collections::{BTreeMap, HashMap};

use sea_query::{Condition, Expr, ExprTrait, Func, JoinType, SelectStatement};

use super::row::Row;
use super::select::{KEYS_PER_STATEMENT, Reading, equals, has_key, select};
use crate::error::Result;
use crate::schema::{ForeignKey, Kind, Schema};
use crate::sql::{Cell, Engine, Session};

const KNOWN: &str = "setpiece_known";

/// A row that a foreign key ties to one of the given rows. Only its keys are read.
pub struct Related {
    /// The given row's place in its list.
    pub given: usize,
    pub foreign_key: usize,
    pub row: Row,
}

/// The rows that refer to these.
pub async fn children(
    session: &mut Session,
    schema: &Schema,
    rows: &[Row],
    reading: Reading,
) -> Result<Vec<Related>> {
    let mut steps = Vec::new();
    for (table, given) in places_by_table(rows) {
        for &number in &schema.tables[table].child_keys {
            let key = &schema.foreign_keys[number];
            steps.push(Step {
                foreign_key: number,
                from: (table, &key.parent_columns),
                to: (key.child, &key.columns),
                given: given.clone(),
            });
        }
    }
    follow(session, schema, rows, steps, reading).await
}

/// The rows that these refer to, by the foreign keys that are `wanted`.
pub async fn parents(
    session: &mut Session,
    schema: &Schema,
    rows: &[Row],
    wanted: &(dyn Fn(&ForeignKey) -> bool + Sync),
    reading: Reading,
) -> Result<Vec<Related>> {
    let mut steps = Vec::new();
    for (table, given) in places_by_table(rows) {
        for &number in &schema.tables[table].parent_keys {
            let key = &schema.foreign_keys[number];
            if wanted(key) {
                steps.push(Step {
                    foreign_key: number,
                    from: (table, &key.columns),
                    to: (key.parent, &key.parent_columns),
                    given: given.clone(),
                });
            }
        }
    }
    follow(session, schema, rows, steps, reading).await
}

/// One foreign key, followed in one direction. Each end is a table and its columns.
struct Step<'a> {
    foreign_key: usize,
    from: (usize, &'a [usize]),
    to: (usize, &'a [usize]),
    given: Vec<usize>,
}

fn places_by_table(rows: &[Row]) -> BTreeMap<usize, Vec<usize>> {
    let mut places: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (place, row) in rows.iter().enumerate() {
        places.entry(row.table).or_default().push(place);
    }
    places
}

async fn follow(
    session: &mut Session,
    schema: &Schema,
    rows: &[Row],
    steps: Vec<Step<'_>>,
    reading: Reading,
) -> Result<Vec<Related>> {
    let mut statements = Vec::new();
    let mut statement_counts = Vec::new();
    let mut indexes = Vec::new();
    for step in &steps {
        let columns = step.matched_columns(schema);
        let mut index: HashMap<Vec<Cell>, Vec<usize>> = HashMap::new();
        let mut lists = Vec::new();
        for &place in &step.given {
            if rows[place].values(step.from.1).iter().any(Cell::is_null) {
                continue;
            }
            let values = rows[place].values(&columns);
            if !index.contains_key(&values) {
                lists.push(values.clone());
            }
            index.entry(values).or_default().push(place);
        }
        for lists in lists.chunks(KEYS_PER_STATEMENT) {
            statements.push(schema.engine.render(&step.select(schema, lists, reading)));
        }
        statement_counts.push(lists.len().div_ceil(KEYS_PER_STATEMENT));
        indexes.push(index);
    }

    let outcomes = session
        .run("cannot follow a foreign key", &statements)
        .await?;
    let mut outcomes = outcomes.into_iter();
    let mut related = Vec::new();
    for (number, step) in steps.iter().enumerate() {
        let columns = key_columns(schema, step.to.0);
        let matched_columns = step.matched_columns(schema);
        for outcome in outcomes.by_ref().take(statement_counts[number]) {
            for mut values in outcome.rows {
                let matched = values.split_off(columns.len());
                let matched = Row::read(schema, step.from.0, &matched_columns, matched)
                    .values(&matched_columns);
                let row = Row::read(schema, step.to.0, &columns, values);
                for &given in indexes[number].get(&matched).into_iter().flatten() {
                    related.push(Related {
                        given,
                        foreign_key: step.foreign_key,
                        row: row.clone(),
                    });
                }
            }
        }
    }
    Ok(related)
}

impl Step<'_> {
    /// Whether equal values at both ends are always printed alike. Text is not, under a collation
    /// that ignores case, so there only a join can tell which row refers to which.
    fn is_exact(&self, schema: &Schema) -> bool {
        self.from.1.iter().zip(self.to.1).all(|(&from, &to)| {
            let from = &schema.tables[self.from.0].columns[from].kind;
            let to = &schema.tables[self.to.0].columns[to].kind;
            match (from, to) {
                (Kind::Integer { .. }, Kind::Integer { .. }) => true,
                (Kind::Uuid, Kind::Uuid) => schema.engine == Engine::Postgres,
                _ => false,
            }
        })
    }

    /// The columns of a given row by which a result is matched to it.
    fn matched_columns(&self, schema: &Schema) -> Vec<usize> {
        if self.is_exact(schema) {
            self.from.1.to_vec()
        } else {
            schema.tables[self.from.0].identity()
        }
    }

    /// Selects the related rows' keys, and after them the values of the matched columns.
    fn select(&self, schema: &Schema, lists: &[Vec<Cell>], reading: Reading) -> SelectStatement {
        let engine = schema.engine;
        let (from, to) = (&schema.tables[self.from.0], &schema.tables[self.to.0]);
        let mut columns = key_columns(schema, self.to.0);
        if self.is_exact(schema) {
            columns.extend(self.to.1);
            let mut select = select(to, &columns, reading);
            select.cond_where(equals(engine, to, &to.name, self.to.1, lists));
            return select;
        }

        let is_downwards = schema.foreign_keys[self.foreign_key].child == self.to.0;
        let mut joined = Condition::all();
        for (&from_column, &to_column) in self.from.1.iter().zip(self.to.1) {
            let mut known = Expr::col((KNOWN, from.column_name(from_column)));
            let mut other = Expr::col((to.name.clone(), to.column_name(to_column)));
            // A link in the project file may tie a text column to a number or a UUID.

            match (
                from.columns[from_column].kind.is_text(),
                to.columns[to_column].kind.is_text(),
            ) {
                (false, true) => known = as_text(engine, known),
                (true, false) => other = as_text(engine, other),
                _ => {}
            }
            // SQLite takes the collation from the left, and a foreign key uses its parent's.
            joined = joined.add(if is_downwards {
                known.eq(other)
            } else {
                other.eq(known)
            });
        }
        let mut select = select(to, &columns, reading);
        select.join_as(JoinType::InnerJoin, from.reference(), KNOWN, joined);
        select.cond_where(has_key(engine, from, KNOWN, lists));
        for column in from.identity() {
            select.column((KNOWN, from.column_name(column)));
        }
        select
    }
}

fn as_text(engine: Engine, value: Expr) -> Expr {
    match engine {
        // A cast would have the connection's collation, which MySQL refuses to mix with the column's.
        Engine::MySql => Func::cust("concat").arg(value).into(),
        Engine::Postgres | Engine::Sqlite => value.cast_as("text"),
    }
}

/// The columns that identify a row, refer to another, or are referred to.
pub fn key_columns(schema: &Schema, table: usize) -> Vec<usize> {
    let mut columns = schema.tables[table].identity();
    for key in schema.parent_keys(table) {
        columns.extend(&key.columns);
    }
    for key in schema.child_keys(table) {
        columns.extend(&key.parent_columns);
    }
    columns.sort_unstable();
    columns.dedup();
    columns
}
