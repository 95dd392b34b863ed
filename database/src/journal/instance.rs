//! Reads and writes one instance's entries.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use sea_query::{Expr, ExprTrait, Query, UpdateStatement};

use super::marks::{Mark, mark_name};
use super::noted_row::NotedRow;
use super::table::{INSTANCE, MARK, ROW, State, add_or_lock, after, entries, journal, new_entries};
use crate::error::Result;
use crate::rows::KEYS_PER_STATEMENT;
use crate::schema::{Schema, Table};
use crate::sql::{Cell, Engine, Session, digest};

const WRITING: &str = "cannot write to the journal";
/// How long an `up` is refused after its own `down`. No request is under way for that long.
const ENDED_FOR: Duration = Duration::from_secs(24 * 3_600);

pub struct Instance {
    pub id: String,
    pub state: State,
    pub is_past_deadline: bool,
    /// In the order of the recipe. A row whose key a later `up` has got is not among them.
    pub rows: Vec<NotedRow>,
    marks: HashMap<String, Mark>,
    /// A short hash of the name of each table that existed at `up`.
    tables: BTreeSet<u32>,
}

impl Instance {
    /// What the table held before this instance, if that is known.
    pub fn mark(&self, schema: &Schema, table: usize) -> Option<&Mark> {
        let table = &schema.tables[table];
        if let Some(mark) = self.marks.get(&mark_name(table)) {
            return Some(mark);
        }
        // A table that was made since has no older rows, unless it is another one renamed.
        let is_new = !self.tables.contains(&table_hash(table))
            && self.tables.is_subset(&table_hashes(schema));
        is_new.then_some(&Mark::Empty)
    }
}

fn table_hash(table: &Table) -> u32 {
    digest([&Cell::text(&table.model)]) as u32
}

fn table_hashes(schema: &Schema) -> BTreeSet<u32> {
    schema.tables.iter().map(table_hash).collect()
}

/// Locks the instance and reads it. This waits for an `up` or a `down` of it that is under way.
pub async fn claim(session: &mut Session, engine: Engine, id: &str) -> Result<Instance> {
    let mut select = Query::select();
    select
        .from(journal(engine))
        .columns(["kind", "name", "state", "body"])
        .expr(Expr::col("deadline").lt(engine.now()))
        .and_where(Expr::col("instance").eq(id));
    let statements = [
        add_or_lock(engine, id, INSTANCE, State::New),
        engine.render(&select),
    ];
    let outcomes = session.run("cannot read the journal", &statements).await?;

    let mut instance = Instance {
        id: id.to_owned(),
        state: State::New,
        is_past_deadline: false,
        rows: Vec::new(),
        marks: HashMap::new(),
        tables: BTreeSet::new(),
    };
    for entry in &outcomes[1].rows {
        let body = entry[3].as_str().unwrap_or_default();
        match entry[0].as_str() {
            Some(INSTANCE) => {
                instance.state = State::read(&entry[2]);
                instance.is_past_deadline = entry[4].is_true();
                instance.tables = serde_json::from_str::<Option<_>>(body)?.unwrap_or_default();
            }
            Some(ROW) => instance.rows.push(serde_json::from_str(body)?),
            Some(MARK) => {
                _ = instance
                    .marks
                    .insert(entry[1].to_string(), serde_json::from_str(body)?)
            }
            _ => {}
        }
    }
    instance.rows.sort_by_key(|row| row.position);
    Ok(instance)
}

/// Makes a claimed instance live, with these rows and marks.
pub async fn record(
    session: &mut Session,
    schema: &Schema,
    id: &str,
    rows: &[NotedRow],
    marks: &[(usize, Mark)],
    deadline: Option<Duration>,
) -> Result<()> {
    let engine = schema.engine;
    let mut keyed_names = Vec::new();
    let mut bodies = Vec::new();
    for row in rows {
        if row.has_key {
            keyed_names.push(row.name());
        }
        bodies.push((ROW, row.name(), serde_json::to_string(row)?));
    }
    for (table, mark) in marks {
        bodies.push((
            MARK,
            mark_name(&schema.tables[*table]),
            serde_json::to_string(mark)?,
        ));
    }

    let mut statements = Vec::new();
    for names in keyed_names.chunks(KEYS_PER_STATEMENT) {
        let mut earlier = entries(engine, ROW, &["instance", "name"]);
        statements.push(engine.render(earlier.and_where(Expr::col("name").is_in(names))));
    }
    let searches = statements.len();
    statements.extend(inserts(engine, id, bodies));
    let mut update = change_state(engine, id, State::Live);
    update.value("body", serde_json::to_string(&table_hashes(schema))?);
    if let Some(deadline) = deadline {
        update.value("deadline", after(engine, deadline));
    }
    statements.push(engine.render(update.and_where(Expr::col("kind").eq(INSTANCE))));
    let outcomes = session.run(WRITING, &statements).await?;

    // An earlier instance that had one of these keys has lost its row, and must not take this one.
    let mut deletes = Vec::new();
    for entry in outcomes[..searches]
        .iter()
        .flat_map(|outcome| &outcome.rows)
    {
        let mut delete = Query::delete();
        delete
            .from_table(journal(engine))
            .and_where(Expr::col("instance").eq(entry[0].to_string()))
            .and_where(Expr::col("kind").eq(ROW))
            .and_where(Expr::col("name").eq(entry[1].to_string()));
        deletes.push(engine.render(&delete));
    }
    session.run(WRITING, &deletes).await?;
    Ok(())
}

/// As few statements as will each fit in one packet.
fn inserts(engine: Engine, id: &str, bodies: Vec<(&str, String, String)>) -> Vec<String> {
    const BYTES_PER_STATEMENT: usize = 256 << 10;
    let mut statements = Vec::new();
    let mut insert = new_entries(engine);
    let mut bytes = 0;
    for (number, (kind, name, body)) in bodies.iter().enumerate() {
        insert.values_panic([id, kind, name, State::Live.name(), body].map(Expr::val));
        bytes += body.len();
        if bytes > BYTES_PER_STATEMENT || number + 1 == bodies.len() {
            statements.push(engine.render(&insert));
            insert = new_entries(engine);
            bytes = 0;
        }
    }
    statements
}

fn change_state(engine: Engine, id: &str, state: State) -> UpdateStatement {
    let mut update = Query::update();
    update
        .table(journal(engine))
        .value("state", state.name())
        .and_where(Expr::col("instance").eq(id));
    update
}

/// Says whether the instance was live until now.
pub async fn set_going(session: &mut Session, engine: Engine, id: &str) -> Result<bool> {
    let mut update = change_state(engine, id, State::Going);
    update.and_where(Expr::col("state").eq(State::Live.name()));
    Ok(session
        .run_one(WRITING, engine.render(&update))
        .await?
        .affected
        > 0)
}

/// Remembers that a claimed instance's `down` has come, although its `up` has not.
pub async fn set_ended(session: &mut Session, engine: Engine, id: &str) -> Result<()> {
    let mut update = change_state(engine, id, State::Ended);
    update.value("deadline", after(engine, ENDED_FOR));
    let mut delete = Query::delete();
    delete
        .from_table(journal(engine))
        .and_where(Expr::col("kind").eq(INSTANCE))
        .and_where(Expr::col("state").eq(State::Ended.name()))
        .and_where(Expr::col("deadline").lt(engine.now()));
    session
        .run(WRITING, &[engine.render(&update), engine.render(&delete)])
        .await?;
    Ok(())
}

/// The statement that removes all of an instance's entries.
pub fn forget(engine: Engine, id: &str) -> String {
    engine.render(
        Query::delete()
            .from_table(journal(engine))
            .and_where(Expr::col("instance").eq(id)),
    )
}

/// The statement that selects the ids of the instances in these states.
pub fn with_state(engine: Engine, states: &[State]) -> String {
    let names = states.iter().map(|state| state.name());
    engine
        .render(entries(engine, INSTANCE, &["instance"]).and_where(Expr::col("state").is_in(names)))
}
