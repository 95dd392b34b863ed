//! The statements that write one planned row.

use sea_query::{Condition, Expr, ExprTrait, Func, Query, SelectStatement};

use crate::rows::{Reading, has_key, select};
use crate::schema::{Kind, Origin, Table};
use crate::sql::{Cell, Engine};

/// Columns, each with its value.
pub type Values = Vec<(usize, Cell)>;

/// With `is_returning`, the statement gives the whole row. MySQL cannot do that.
pub fn insert(engine: Engine, table: &Table, values: &Values, is_returning: bool) -> String {
    let mut insert = Query::insert();
    insert.into_table(table.reference());
    insert.columns(values.iter().map(|(column, _)| table.column_name(*column)));
    let before_values = engine.render(&insert).len();
    if values.is_empty() {
        insert.or_default_values();
    } else {
        insert.values_panic(values.iter().map(|(_, cell)| engine.literal(cell)));
    }
    if is_returning {
        let columns = table
            .all_columns()
            .into_iter()
            .map(|column| table.column_name(column));
        insert.returning(Query::returning().columns(columns));
    }
    let mut statement = engine.render(&insert);
    // A column that is `GENERATED ALWAYS AS IDENTITY` needs this, and sea-query cannot say it.
    if engine == Engine::Postgres
        && values
            .iter()
            .any(|(column, _)| table.columns[*column].origin == Origin::Serial)
    {
        statement.insert_str(before_values, " OVERRIDING SYSTEM VALUE");
    }
    statement
}

/// Whether these values, with a counter's, are the whole key.
pub fn settles_key(table: &Table, values: &Values) -> bool {
    let is_settled = |column: &usize| {
        table.columns[*column].origin == Origin::Serial
            || values.iter().any(|(given, _)| given == column)
    };
    !table.key.is_empty() && table.key.iter().all(is_settled)
}

/// Selects the row that was just inserted with these values, and any others like it if they do
/// not settle its key.
pub fn read_back(engine: Engine, table: &Table, values: &Values) -> String {
    let has_key = settles_key(table, values);
    let mut all = Condition::all();
    for (number, column) in table.columns.iter().enumerate() {
        let name = Expr::col(table.column_name(number));
        // Other kinds may be rounded when they are stored.
        let is_stored_exactly = matches!(
            column.kind,
            Kind::Integer { .. } | Kind::Text { .. } | Kind::Uuid
        );
        let is_wanted = if has_key {
            table.key.contains(&number)
        } else {
            is_stored_exactly
        };
        let given = values
            .iter()
            .find(|(given, cell)| *given == number && !cell.is_null());
        match given {
            Some((_, cell)) if is_wanted => all = all.add(name.eq(engine.literal(cell))),
            None if has_key && is_wanted => all = all.add(name.eq(Func::cust("LAST_INSERT_ID"))),
            _ => {}
        }
    }
    engine.render(select(table, &table.all_columns(), Reading::Plain).cond_where(all))
}

/// Selects the value that the database would give this column of a new row.
pub fn next_value(engine: Engine, table: &Table, column: usize) -> SelectStatement {
    let mut select = Query::select();
    match &table.columns[column].default {
        Some((sql, _))
            if engine == Engine::Postgres || table.columns[column].origin == Origin::Plain =>
        {
            select.expr(Expr::cust(sql.clone()));
        }
        _ => {
            let highest =
                Func::coalesce([Expr::col(table.column_name(column)).max(), Expr::val(0)]);
            select
                .expr(Expr::from(highest).add(1))
                .from(table.reference());
        }
    }
    select
}

pub fn update(
    engine: Engine,
    table: &Table,
    key: Vec<Cell>,
    column: usize,
    value: &Cell,
) -> String {
    let mut update = Query::update();
    update
        .table(table.reference())
        .value(table.column_name(column), engine.literal(value))
        .cond_where(has_key(engine, table, &table.name, &[key]));
    engine.render(&update)
}
