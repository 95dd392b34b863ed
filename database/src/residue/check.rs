//! Compares the database with a baseline.

use std::collections::{BTreeSet, HashMap, HashSet};

use sea_query::{Expr, ExprTrait};
use serde_json::Value;

use super::baseline::{Baseline, checked_tables, count, has_live_instances};
use super::report::{Residue, TableResidue};
use super::suggest::{Left, suggest};
use crate::error::Result;
use crate::journal::{self, Mark, Owner, State};
use crate::rows::{self, Reading, Row, RowId, from_json};
use crate::schema::{Schema, plain, tables_named};
use crate::sql::{Cell, Session};

/// What the caller knows about a run, and the database does not.
#[derive(Debug, Default, Clone)]
pub struct Circumstances {
    /// Whether the built-in endpoint made the rows. Only then are `links` and `owns` suggested.
    pub is_built_in: bool,
    /// The `refs` of other instances that an SDK endpoint made, and that are still live. Their rows,
    /// and what hangs on those, are not residue. The built-in endpoint's are found in the journal.
    pub live_refs: Vec<Value>,
    /// Whether anything else may have written since the baseline, such as another run.
    pub had_other_writers: bool,
}

pub async fn check(
    session: &mut Session,
    schema: &Schema,
    baseline: &Baseline,
    circumstances: &Circumstances,
) -> Result<Residue> {
    let mut residue = Residue::default();
    let mut left = Left::new();
    let mut counts: HashMap<usize, u64> = HashMap::new();
    let mut marked = Vec::new();
    for number in checked_tables(schema) {
        let model = &schema.tables[number].model;
        match (
            baseline
                .marks
                .get(&journal::mark_name(&schema.tables[number])),
            baseline.counts.get(model),
        ) {
            (Some(_), Some(before)) => {
                let added = count(session, schema, number)
                    .await?
                    .saturating_sub(*before);
                if added > 0 {
                    counts.insert(number, added);
                    left.insert(number, Vec::new());
                    residue.unsure.push(format!(
                        "`{model}` is large and has no serial key, so its rows were only counted"
                    ));
                }
            }
            (Some(mark), None) => marked.push((number, mark)),
            (None, _) if baseline.tables.contains(model) => residue.unsure.push(format!(
                "the key of `{model}` has changed, so it was not checked"
            )),
            (None, _) => marked.push((number, &Mark::Empty)),
        }
    }

    let new_rows = new_rows(session, schema, &marked).await?;
    let live_rows = rows_of(schema, &circumstances.live_refs);
    let known = |id: &RowId| {
        let key: Vec<String> = id.key.iter().map(Cell::to_string).collect();
        let owner = || {
            BTreeSet::from([Owner {
                instance: String::new(),
                state: State::Live,
            }])
        };
        live_rows.contains(&(id.table, key)).then(owner)
    };
    let has_others =
        !circumstances.live_refs.is_empty() || has_live_instances(session, schema).await?;
    let ownerships = journal::ownership(
        session,
        schema,
        &new_rows,
        &|key| has_others && schema.tables[key.parent].is_readable,
        &known,
    )
    .await?;
    for (row, ownership) in new_rows.into_iter().zip(ownerships) {
        if !ownership
            .owners
            .iter()
            .any(|owner| owner.state == State::Live)
        {
            *counts.entry(row.table).or_default() += 1;
            left.entry(row.table).or_default().push(row);
        }
    }

    for &table in left.keys() {
        // Its own keys lead to it, and so do those of other residue that points at it.
        let inwards = schema
            .child_keys(table)
            .filter(|key| key.child != table && left.contains_key(&key.child));
        residue.tables.push(TableResidue {
            table: schema.tables[table].model.clone(),
            rows: counts[&table],
            foreign_keys: schema
                .parent_keys(table)
                .chain(inwards)
                .map(|key| schema.label(key))
                .collect(),
        });
    }
    if !left.is_empty()
        && (has_others || baseline.had_live_instances || circumstances.had_other_writers)
    {
        residue.unsure.push("other instances or runs used the database at the same time, and some of these rows may be theirs".into());
    }
    for table in schema
        .tables
        .iter()
        .filter(|table| !table.is_readable && !table.is_ignored)
    {
        residue.unsure.push(format!(
            "this user cannot see all the rows of `{}`, so it was not checked",
            table.model
        ));
    }
    residue.suggested = suggest(schema, &left, circumstances.is_built_in);
    Ok(residue)
}

/// The rows that their tables' marks did not note.
async fn new_rows(
    session: &mut Session,
    schema: &Schema,
    marked: &[(usize, &Mark)],
) -> Result<Vec<Row>> {
    let mut statements = Vec::new();
    for &(number, mark) in marked {
        let table = &schema.tables[number];
        let mut select = rows::select(table, &rows::key_columns(schema, number), Reading::Plain);
        if let (Mark::Highest(highest), Some(key)) = (mark, table.serial_key()) {
            select.and_where(
                Expr::col(table.column_name(key)).gt(schema.engine.literal(&Cell::number(highest))),
            );
        }
        statements.push(schema.engine.render(&select));
    }

    let mut new_rows = Vec::new();
    for (&(table, mark), outcome) in marked
        .iter()
        .zip(session.run("cannot look for residue", &statements).await?)
    {
        let columns = rows::key_columns(schema, table);
        let mut seen: HashMap<RowId, usize> = HashMap::new();
        for values in outcome.rows {
            let row = Row::read(schema, table, &columns, values);
            let copies = seen.entry(row.id(schema)).or_default();
            *copies += 1;
            if *copies > mark.copies(schema, &row) {
                new_rows.push(row);
            }
        }
    }
    Ok(new_rows)
}

/// The tables and keys that these `refs` seem to name. An SDK's models need not be named as tables are.
fn rows_of(schema: &Schema, live_refs: &[Value]) -> HashSet<(usize, Vec<String>)> {
    let mut rows = HashSet::new();
    for (model, records) in live_refs.iter().filter_map(Value::as_object).flatten() {
        for number in tables_named(schema, model) {
            let table = &schema.tables[number];
            for record in records
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object)
            {
                let value_of = |&column: &usize| {
                    let column = &table.columns[column];
                    let named = record
                        .iter()
                        .find(|(field, _)| plain(field) == plain(&column.name))
                        .map(|(_, value)| value);
                    let value =
                        named.or_else(|| record.get("id").filter(|_| table.key.len() == 1))?;
                    Some(from_json(schema.engine, &column.kind, value).to_string())
                };
                if let Some(key) = table.key.iter().map(value_of).collect() {
                    rows.insert((number, key));
                }
            }
        }
    }
    rows
}
