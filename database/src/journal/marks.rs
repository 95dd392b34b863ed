//! Marks: notes of what a table held, which tell older rows from those made since.

use std::collections::BTreeSet;

use sea_query::{Expr, ExprTrait};
use serde::{Deserialize, Serialize};

use super::table::{INSTANCE, MARK, State, entries};
use crate::error::Result;
use crate::rows::{Reading, Row, exceeds, select};
use crate::schema::{Schema, Table};
use crate::sql::{Cell, Session, digest};

/// The keys of a table with more rows than this are not noted.
const MOST_KEYS: u64 = 100_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Empty,
    /// The highest serial key.
    Highest(i128),
    Keys {
        /// A hash of each row's identity, sorted.
        hashes: Vec<u64>,
        /// Whether no instance had rows then, so that no teardown will delete one of these.
        is_settled: bool,
    },
    /// There were too many rows to note, so all count as older.
    TooMany,
}

impl Mark {
    pub fn is_older(&self, schema: &Schema, row: &Row) -> bool {
        match self {
            Self::Empty => false,
            Self::Highest(highest) => row.id(schema).key[0]
                .as_integer()
                .is_none_or(|key| key <= *highest),
            Self::Keys { .. } => self.copies(schema, row) > 0,
            Self::TooMany => true,
        }
    }

    /// How many noted rows had this one's identity. It can be several in a table with no key.
    pub fn copies(&self, schema: &Schema, row: &Row) -> usize {
        let Self::Keys { hashes, .. } = self else {
            return 0;
        };
        let wanted = digest(&row.id(schema).key) as u64;
        hashes.partition_point(|&hash| hash <= wanted)
            - hashes.partition_point(|&hash| hash < wanted)
    }

    /// Whether a row that this mark noted is missing from a later one.
    pub fn has_lost_rows(&self, later: &Self) -> bool {
        match (self, later) {
            (Self::Keys { hashes, .. }, Self::Keys { hashes: now, .. }) => {
                hashes.iter().any(|hash| now.binary_search(hash).is_err())
            }
            (Self::Keys { .. }, _) => true,
            _ => false,
        }
    }

    /// About how many rows the table had.
    pub fn size(&self) -> u64 {
        match self {
            Self::Empty => 0,
            Self::Highest(highest) => u64::try_from(*highest).unwrap_or(0),
            Self::Keys { hashes, .. } => hashes.len() as u64,
            Self::TooMany => MOST_KEYS,
        }
    }
}

/// It changes with the table's key, so that a mark is never read against other columns.
pub fn mark_name(table: &Table) -> String {
    let mut parts = vec![
        Cell::text(&table.model),
        Cell::number(u8::from(table.serial_key().is_some())),
    ];
    for column in table.identity() {
        parts.push(Cell::text(&table.columns[column].name));
    }
    format!("{:032x}", digest(&parts))
}

/// The marks for a new instance.
///
/// Where keys are used again, a new mark could hold the key of another instance's row, and a later
/// row with that key would look older. So there a live instance's mark is copied, if there is one.
pub async fn marks_for_up(
    session: &mut Session,
    schema: &Schema,
    tables: &BTreeSet<usize>,
) -> Result<Vec<(usize, Mark)>> {
    let engine = schema.engine;
    let (shared, mut to_take): (Vec<usize>, Vec<usize>) = tables
        .iter()
        .partition(|&&table| schema.tables[table].reuses_keys());
    let mut statements = Vec::new();
    for &table in &shared {
        let mut select = entries(engine, MARK, &["body"]);
        select
            .and_where(Expr::col("name").eq(mark_name(&schema.tables[table])))
            .and_where(Expr::col("state").eq(State::Live.name()))
            .limit(1);
        statements.push(engine.render(&select));
    }
    let mut marks = Vec::new();
    for (table, outcome) in shared
        .into_iter()
        .zip(session.run("cannot read the journal", &statements).await?)
    {
        match outcome.value().as_str() {
            Some(body) => marks.push((table, serde_json::from_str(body)?)),
            None => to_take.push(table),
        }
    }
    let taken = take_marks(session, schema, &to_take).await?;
    marks.extend(to_take.into_iter().zip(taken));
    Ok(marks)
}

/// Notes what each of these tables holds now.
pub async fn take_marks(
    session: &mut Session,
    schema: &Schema,
    tables: &[usize],
) -> Result<Vec<Mark>> {
    const ACTION: &str = "cannot note which rows are there already";
    let engine = schema.engine;
    let mut statements = Vec::new();
    for &table in tables {
        let table = &schema.tables[table];
        match table.serial_key() {
            Some(key) => {
                let highest = Expr::col(table.column_name(key)).max();
                statements.push(engine.render(select(table, &[], Reading::Plain).expr(highest)));
            }
            None => statements.push(exceeds(engine, table, MOST_KEYS)),
        }
    }
    let mut marks = Vec::new();
    let mut by_keys = Vec::new();
    for (place, outcome) in session.run(ACTION, &statements).await?.iter().enumerate() {
        let is_serial = schema.tables[tables[place]].serial_key().is_some();
        marks.push(match outcome.value() {
            Cell::Null => Mark::Empty,
            highest if is_serial => highest.as_integer().map_or(Mark::TooMany, Mark::Highest),
            _ => Mark::TooMany,
        });
        if !is_serial && outcome.rows.is_empty() {
            by_keys.push(place);
        }
    }
    if by_keys.is_empty() {
        return Ok(marks);
    }

    let mut statements = Vec::new();
    for &place in &by_keys {
        let table = &schema.tables[tables[place]];
        statements.push(engine.render(&select(table, &table.identity(), Reading::Plain)));
    }
    if schema.has_journal {
        // Asked both before and after, since an instance may come or go in between.
        let mut others = entries(engine, INSTANCE, &["kind"]);
        others
            .and_where(Expr::col("state").is_in([State::Live.name(), State::Going.name()]))
            .limit(1);
        statements.insert(0, engine.render(&others));
        statements.push(engine.render(&others));
    }
    let mut outcomes = session.run(ACTION, &statements).await?;
    let mut is_settled = true;
    if schema.has_journal {
        let before = outcomes.remove(0);
        is_settled =
            before.rows.is_empty() && outcomes.pop().is_some_and(|after| after.rows.is_empty());
    }
    for (place, outcome) in by_keys.into_iter().zip(outcomes) {
        let identity = schema.tables[tables[place]].identity();
        let mut hashes = Vec::new();
        for values in outcome.rows {
            let row = Row::read(schema, tables[place], &identity, values);
            hashes.push(digest(&row.values(&identity)) as u64);
        }
        hashes.sort_unstable();
        if !hashes.is_empty() {
            marks[place] = Mark::Keys { hashes, is_settled };
        }
    }
    Ok(marks)
}
