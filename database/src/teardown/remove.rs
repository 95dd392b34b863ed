//! Sets keys to null and deletes the selected rows, children first, and checks that it worked.

use std::collections::{BTreeMap, HashMap};

use sea_query::{Expr, ExprTrait, Query};

use super::report::Teardown;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::order::{Dependency, parents_first};
use crate::rows::{self, KEYS_PER_STATEMENT, Reading, Row, RowId, by_table, has_key};
use crate::schema::{Schema, Table};
use crate::sql::{Cell, Engine, Session};

/// The columns to set to null in each row.
type Nulls = HashMap<RowId, Vec<usize>>;

/// No row that stays may require a selected one.
pub async fn remove(
    session: &mut Session,
    schema: &Schema,
    selection: &Selection,
) -> Result<Teardown> {
    let mut report = Teardown::default();
    let mut nulls = Nulls::new();
    let mut dependencies = Vec::new();
    let mut inside = Vec::new();
    for reference in &selection.references {
        let key = &schema.foreign_keys[reference.foreign_key];
        let id = reference.child.id(schema);
        match selection.place(&id) {
            Some(child) => {
                dependencies.push(Dependency {
                    child,
                    parent: reference.parent,
                    is_optional: !schema.is_required(key),
                });
                inside.push((id, key));
            }
            None => nulls
                .entry(id)
                .or_default()
                .extend(schema.nullable_columns(key)),
        }
    }
    for id in nulls.keys() {
        *report
            .set_to_null
            .entry(schema.tables[id.table].model.clone())
            .or_default() += 1;
    }

    // Only MySQL checks each row as it goes, so only there must a cycle be opened first.
    for dependency in &mut dependencies {
        dependency.is_optional &= schema.engine == Engine::MySql
            && !schema.tables[selection.rows[dependency.child].row.table]
                .key
                .is_empty();
    }
    let order = parents_first(selection.rows.len(), &dependencies);
    for &broken in &order.broken {
        let (id, key) = &inside[broken];
        nulls
            .entry(id.clone())
            .or_default()
            .extend(schema.nullable_columns(key));
    }
    set_to_null(session, schema, nulls).await?;

    let mut statements = Vec::new();
    for level in order.levels.iter().rev() {
        statements.extend(deletes(schema, selection, &level.rows));
        for cycle in &level.cycles {
            statements.extend(schema.engine.together(deletes(schema, selection, cycle)));
        }
    }
    let before = count_survivors(session, schema, selection, true).await?;
    session
        .run("cannot delete the instance's rows", &statements)
        .await?;
    let after = count_survivors(session, schema, selection, false).await?;

    for selected in &selection.rows {
        let id = selected.row.id(schema);
        let allowed = before
            .get(&id)
            .map_or(0, |count| count.saturating_sub(selected.copies));
        if after.get(&id).is_some_and(|&count| count > allowed) {
            return Err(survived(
                schema,
                &selected.row,
                "is still there after its deletion",
            ));
        }
        *report
            .deleted
            .entry(schema.tables[id.table].model.clone())
            .or_default() += selected.copies;
    }
    Ok(report)
}

fn survived(schema: &Schema, row: &Row, what: &str) -> Error {
    Error::Kept(format!(
        "nothing was deleted, since {} {what}. A trigger or a rule may be the cause",
        row.label(schema)
    ))
}

async fn set_to_null(session: &mut Session, schema: &Schema, nulls: Nulls) -> Result<()> {
    let mut groups: BTreeMap<(usize, &[usize]), Vec<Vec<Cell>>> = BTreeMap::new();
    for (id, columns) in &nulls {
        groups
            .entry((id.table, columns))
            .or_default()
            .push(id.key.clone());
    }
    let mut statements = Vec::new();
    for ((table, columns), keys) in groups {
        let table = &schema.tables[table];
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            let mut update = Query::update();
            update.table(table.reference()).cond_where(has_key(
                schema.engine,
                table,
                &table.name,
                keys,
            ));
            for column in table
                .all_columns()
                .into_iter()
                .filter(|column| columns.contains(column))
            {
                update.value(table.column_name(column), Expr::null());
            }
            statements.push(schema.engine.render(&update));
        }
    }
    session
        .run("cannot set a foreign key to null", &statements)
        .await?;

    // If a trigger has put a key back, `ON DELETE CASCADE` would take a row that must stay.
    for row in rows::find(
        session,
        schema,
        nulls.keys().cloned().collect(),
        Reading::Plain,
    )
    .await?
    {
        if let Some(columns) = nulls.get(&row.id(schema))
            && !row.values(columns).iter().all(Cell::is_null)
        {
            return Err(survived(schema, &row, "keeps a key that was set to null"));
        }
    }
    Ok(())
}

fn deletes(schema: &Schema, selection: &Selection, places: &[usize]) -> Vec<String> {
    let mut statements = Vec::new();
    let mut keyed = Vec::new();
    for selected in places.iter().map(|&place| &selection.rows[place]) {
        let table = &schema.tables[selected.row.table];
        if table.key.is_empty() {
            statements.push(delete_copies(
                schema.engine,
                table,
                selected.row.id(schema).key,
                selected.copies,
            ));
        } else {
            keyed.push(selected.row.id(schema));
        }
    }
    for (table, keys) in by_table(keyed) {
        let table = &schema.tables[table];
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            let mut delete = Query::delete();
            delete.from_table(table.reference()).cond_where(has_key(
                schema.engine,
                table,
                &table.name,
                keys,
            ));
            statements.push(schema.engine.render(&delete));
        }
    }
    statements
}

/// Deletes that many of the rows with these values, and leaves any further equal ones.
fn delete_copies(engine: Engine, table: &Table, values: Vec<Cell>, copies: usize) -> String {
    let is_equal = has_key(engine, table, &table.name, &[values]);
    let mut delete = Query::delete();
    delete.from_table(table.reference());
    let address: &[&str] = match engine {
        Engine::MySql => return engine.render(delete.cond_where(is_equal).limit(copies as u64)),
        Engine::Postgres => &["tableoid", "ctid"],
        Engine::Sqlite => &["_rowid_"],
    };
    let mut some = Query::select();
    some.columns(address.iter().copied())
        .from(table.reference())
        .cond_where(is_equal)
        .limit(copies as u64);
    let address = Expr::tuple(address.iter().map(|&column| Expr::col(column)));
    engine.render(delete.and_where(address.in_subquery(some)))
}

/// Counts the rows with each selected identity, in the tables where a deletion may be undone.
/// Before the deletion, only tables with no key need counting.
async fn count_survivors(
    session: &mut Session,
    schema: &Schema,
    selection: &Selection,
    is_before: bool,
) -> Result<HashMap<RowId, usize>> {
    let mut ids = Vec::new();
    for selected in &selection.rows {
        let table = &schema.tables[selected.row.table];
        if table.may_have_triggers && (table.key.is_empty() || !is_before) {
            ids.push(selected.row.id(schema));
        }
    }
    let mut counts = HashMap::new();
    for row in rows::find(session, schema, ids, Reading::Plain).await? {
        *counts.entry(row.id(schema)).or_default() += 1;
    }
    Ok(counts)
}
