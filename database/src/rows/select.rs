//! Statements that find rows by their keys.

use std::collections::BTreeMap;

use sea_query::{Condition, Expr, ExprTrait, Func, LockType, Query, SelectStatement};

use super::row::{Row, RowId};
use crate::error::Result;
use crate::schema::{Kind, Schema, Table};
use crate::sql::{Cell, Engine, Session};

/// A list of composite keys is a chain of `OR`, and SQLite limits an expression's depth to 1,000.
pub const KEYS_PER_STATEMENT: usize = 250;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Plain,
    /// Locks the rows until the transaction ends, so that nothing new can refer to them.
    Locking,
}

/// Selects these columns of all the table's rows.
pub fn select(table: &Table, columns: &[usize], reading: Reading) -> SelectStatement {
    let mut select = Query::select();
    select.from(table.reference());
    for &column in columns {
        select.column((table.name.clone(), table.column_name(column)));
    }
    if let Some(oid) = table.inherited_oid {
        select.and_where(Expr::col((table.name.clone(), "tableoid")).eq(oid));
    }
    if reading == Reading::Locking {
        select.lock(LockType::Update);
    }
    select
}

/// A statement that gives a row only if the table has more than this many. It reads no further.
pub fn exceeds(engine: Engine, table: &Table, rows: u64) -> String {
    engine.render(
        select(table, &[], Reading::Plain)
            .expr(Expr::val(1))
            .limit(1)
            .offset(rows),
    )
}

/// Holds for rows whose columns equal one of these lists. `name` is the table's name or alias.
pub fn equals(
    engine: Engine,
    table: &Table,
    name: &str,
    columns: &[usize],
    lists: &[Vec<Cell>],
) -> Condition {
    let column_of = |column| Expr::col((name.to_owned(), table.column_name(column)));
    let mut condition = Condition::any();
    if let [only] = columns
        && lists.iter().all(|list| !list[0].is_null())
    {
        let values = lists.iter().map(|list| engine.literal(&list[0]));
        return condition.add(column_of(*only).is_in(values));
    }
    for list in lists {
        let mut all = Condition::all();
        for (&column, cell) in columns.iter().zip(list) {
            all = all.add(match cell {
                Cell::Null => column_of(column).is_null(),
                _ => column_of(column).eq(engine.literal(cell)),
            });
        }
        condition = condition.add(all);
    }
    condition
}

/// Holds for the rows that have one of these identities.
pub fn has_key(engine: Engine, table: &Table, name: &str, keys: &[Vec<Cell>]) -> Condition {
    let mut condition = Condition::all();
    if let Some(oid) = table.inherited_oid {
        condition = condition.add(Expr::col((name.to_owned(), "tableoid")).eq(oid));
    }
    if !table.key.is_empty() {
        return condition.add(equals(engine, table, name, &table.key, keys));
    }
    let mut any = Condition::any();
    for values in keys {
        let mut all = Condition::all();
        for (column, cell) in table.columns.iter().zip(values) {
            let value = Expr::col((name.to_owned(), column.name.clone()));
            all = all.add(is_exactly(engine, value, &column.kind, cell));
        }
        any = any.add(all);
    }
    condition.add(any)
}

/// Compares printed forms where a type has no `=`, or one that ignores case or rounds.
fn is_exactly(engine: Engine, value: Expr, kind: &Kind, cell: &Cell) -> Expr {
    let is_exact =
        matches!(kind, Kind::Integer { .. } | Kind::Uuid) || matches!(cell, Cell::Bytes(_));
    match engine {
        _ if cell.is_null() => value.is_null(),
        _ if is_exact => value.eq(engine.literal(cell)),
        Engine::Postgres => {
            let printed = Expr::from(Func::cust("concat").arg(value.clone()));
            printed.eq(cell.to_string()).and(value.is_null().not())
        }
        Engine::MySql => Expr::cust_with_expr("CAST(CONVERT(? USING utf8mb4) AS binary)", value)
            .eq(cell.to_string()),
        Engine::Sqlite => Expr::cust_with_expr("? COLLATE BINARY", value).eq(engine.literal(cell)),
    }
}

/// The keys of these rows, for each table.
pub fn by_table(ids: impl IntoIterator<Item = RowId>) -> BTreeMap<usize, Vec<Vec<Cell>>> {
    let mut keys: BTreeMap<usize, Vec<Vec<Cell>>> = BTreeMap::new();
    for id in ids {
        keys.entry(id.table).or_default().push(id.key);
    }
    keys
}

/// Reads the whole of those rows that exist. No id may be given twice.
pub async fn find(
    session: &mut Session,
    schema: &Schema,
    ids: Vec<RowId>,
    reading: Reading,
) -> Result<Vec<Row>> {
    let mut statements = Vec::new();
    let mut tables = Vec::new();
    for (number, keys) in by_table(ids) {
        let table = &schema.tables[number];
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            let mut select = select(table, &table.all_columns(), reading);
            select.cond_where(has_key(schema.engine, table, &table.name, keys));
            statements.push(schema.engine.render(&select));
            tables.push(number);
        }
    }
    let outcomes = session
        .run("cannot read the instance's rows", &statements)
        .await?;
    let mut rows = Vec::new();
    for (table, outcome) in tables.into_iter().zip(outcomes) {
        let columns = schema.tables[table].all_columns();
        for values in outcome.rows {
            rows.push(Row::read(schema, table, &columns, values));
        }
    }
    Ok(rows)
}
