//! Plans an instance's rows, inserts them, and writes them to the journal.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use sea_query::Order;
use serde_json::{Map, Value};

use super::insert::insert_all;
use super::note::note;
use crate::error::{Error, Result};
use crate::fill::{self, Lookups, Plan, Seed, Source};
use crate::journal::{self, Instance, NotedRow, State};
use crate::rows::{self, Reading, Row, to_json};
use crate::schema::Schema;
use crate::sql::{Cell, Engine, Session};

/// How many rows of a lookup table are read, to choose parents among.
const LOOKUP_ROWS: u64 = 200;

pub struct UpRequest<'a> {
    pub seed: Seed<'a>,
    pub create: &'a Map<String, Value>,
    pub deadline: Option<Duration>,
}

/// Gives the `refs`: for each model of the recipe, its whole rows in the recipe's order.
pub async fn up(
    session: &mut Session,
    schema: &Schema,
    request: &UpRequest<'_>,
) -> Result<Map<String, Value>> {
    let id = request.seed.id;
    let mut plan = fill::read_records(schema, request.create, id)?;
    let instance = journal::claim(session, schema.engine, id).await?;
    match instance.state {
        State::New => {}
        State::Live => {
            return Ok(refs(
                schema,
                request.create,
                &read_again(session, schema, &instance).await?,
            ));
        }
        State::Going | State::Ended => return Err(Error::Ended(id.to_owned())),
    }
    let lookups = read_lookups(session, schema).await?;
    fill::complete(schema, &request.seed, &lookups, &mut plan)?;

    let tables: BTreeSet<usize> = plan.rows.iter().map(|row| row.table).collect();
    let mut to_mark = schema.reachable_from(&tables);
    for &number in &tables {
        // A row with no key may equal an older one. And a later instance, which may reach this
        // table, needs a mark to copy that does not hold this instance's keys.
        let table = &schema.tables[number];
        if table.key.is_empty() || (table.reuses_keys() && !table.parent_keys.is_empty()) {
            to_mark.insert(number);
        }
    }
    let marks = journal::marks_for_up(session, schema, &to_mark).await?;

    let rows = insert_all(session, schema, &mut plan).await?;
    check_given_keys(session, schema, &plan, &rows).await?;
    let noted: Vec<NotedRow> = rows
        .iter()
        .enumerate()
        .map(|(place, row)| note(schema, &plan, place, row))
        .collect();
    journal::record(session, schema, id, &noted, &marks, request.deadline).await?;
    if schema.engine == Engine::Postgres {
        // If the server crashes now, the rows and their journal are lost together, which leaks nothing.
        session
            .run_one("cannot commit", "SET LOCAL synchronous_commit = off".into())
            .await?;
    }
    Ok(refs(schema, request.create, &rows[..plan.record_count]))
}

/// A deferred foreign key would fail only at the commit, where no record can be named.
async fn check_given_keys(
    session: &mut Session,
    schema: &Schema,
    plan: &Plan,
    rows: &[Row],
) -> Result<()> {
    let mut missing = BTreeSet::new();
    let mut places = Vec::new();
    for (place, row) in rows.iter().enumerate() {
        for &number in &schema.tables[row.table].parent_keys {
            let key = &schema.foreign_keys[number];
            let is_given =
                |&column: &usize| matches!(plan.rows[place].sources[column], Source::Given(_));
            if key.is_declared
                && key.columns.iter().any(is_given)
                && !row.values(&key.columns).iter().any(Cell::is_null)
            {
                missing.insert((place, number));
                places.push(place);
            }
        }
    }
    places.dedup();
    let children: Vec<Row> = places.iter().map(|&place| rows[place].clone()).collect();
    for parent in rows::parents(
        session,
        schema,
        &children,
        &|key| key.is_declared,
        Reading::Plain,
    )
    .await?
    {
        missing.remove(&(places[parent.given], parent.foreign_key));
    }
    match missing.first() {
        Some(&(place, key)) => Err(Error::Recipe(format!(
            "`{}`: its value for `{}` refers to no row",
            plan.rows[place].place,
            schema.label(&schema.foreign_keys[key])
        ))),
        None => Ok(()),
    }
}

/// The first rows of each lookup table, without those that a teardown will take away.
pub async fn read_lookups(session: &mut Session, schema: &Schema) -> Result<Lookups> {
    let mut tables = Vec::new();
    let mut statements = Vec::new();
    for (number, table) in schema
        .tables
        .iter()
        .enumerate()
        .filter(|(_, table)| table.is_lookup)
    {
        let columns = rows::key_columns(schema, number);
        let mut select = rows::select(table, &columns, Reading::Plain);
        for &column in &table.key {
            select.order_by(table.column_name(column), Order::Asc);
        }
        statements.push(schema.engine.render(select.limit(LOOKUP_ROWS)));
        tables.push((number, columns));
    }
    let mut rows = Vec::new();
    for ((table, columns), outcome) in tables.into_iter().zip(
        session
            .run("cannot read a lookup table", &statements)
            .await?,
    ) {
        rows.extend(
            outcome
                .rows
                .into_iter()
                .map(|values| Row::read(schema, table, &columns, values)),
        );
    }

    let ownerships = journal::ownership(session, schema, &rows, &|_| false, &|_| None).await?;
    let mut lookups = Lookups::new();
    for (row, ownership) in rows.into_iter().zip(ownerships) {
        if !ownership.is_noted {
            lookups.entry(row.table).or_default().push(row);
        }
    }
    Ok(lookups)
}

/// The recipe's rows of an instance that is up already.
async fn read_again(
    session: &mut Session,
    schema: &Schema,
    instance: &Instance,
) -> Result<Vec<Row>> {
    let in_recipe = instance.rows.iter().filter(|noted| noted.is_in_recipe);
    let ids: Vec<_> = in_recipe.filter_map(|noted| noted.id(schema)).collect();
    let mut found = HashMap::new();
    for row in rows::find(session, schema, ids.clone(), Reading::Plain).await? {
        found.insert(row.id(schema), row);
    }
    Ok(ids.iter().filter_map(|id| found.get(id).cloned()).collect())
}

fn refs(schema: &Schema, create: &Map<String, Value>, rows: &[Row]) -> Map<String, Value> {
    let mut refs: Map<String, Value> = create
        .keys()
        .map(|model| (model.clone(), Value::Array(Vec::new())))
        .collect();
    for row in rows {
        let table = &schema.tables[row.table];
        let mut record = Map::new();
        for (column, cell) in table.columns.iter().zip(&row.cells) {
            record.insert(column.name.clone(), to_json(&column.kind, cell));
        }
        if let Some(Value::Array(records)) = refs.get_mut(&table.model) {
            records.push(record.into());
        }
    }
    refs
}
