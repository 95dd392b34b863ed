//! Finds the instances that rows belong to, or hang on.

use std::collections::{BTreeSet, HashMap};

use sea_query::{Condition, Expr, ExprTrait};

use super::noted_row::{KEYLESS_PREFIX, row_name};
use super::table::{ROW, State, entries};
use crate::error::Result;
use crate::rows::{self, KEYS_PER_STATEMENT, Reading, Row, RowId};
use crate::schema::{ForeignKey, Schema};
use crate::sql::Session;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub instance: String,
    pub state: State,
}

#[derive(Clone, Default)]
pub struct Ownership {
    /// Whether the row itself is one that an `up` made.
    pub is_noted: bool,
    /// The instance that made it, or else all those that it hangs on.
    pub owners: BTreeSet<Owner>,
}

/// Says whose each row is, by following the foreign keys that are `wanted` upwards.
///
/// `known` may give a row's owners, or say that it has none. The search goes no higher from there.
pub async fn ownership(
    session: &mut Session,
    schema: &Schema,
    rows: &[Row],
    wanted: &(dyn Fn(&ForeignKey) -> bool + Sync),
    known: &(dyn Fn(&RowId) -> Option<BTreeSet<Owner>> + Sync),
) -> Result<Vec<Ownership>> {
    let mut graph = Graph::default();
    let mut starts = Vec::new();
    for row in rows {
        starts.push(graph.add(schema, row));
    }

    let mut searched = 0;
    while searched < graph.rows.len() {
        let mut unknown = Vec::new();
        for node in searched..graph.rows.len() {
            match known(&graph.rows[node].id(schema)) {
                Some(owners) => {
                    graph.ownerships[node] = Ownership {
                        is_noted: true,
                        owners,
                    }
                }
                None => unknown.push(node),
            }
        }
        searched = graph.rows.len();
        graph.read_journal(session, schema, &unknown).await?;

        unknown.retain(|&node| !graph.ownerships[node].is_noted);
        let children: Vec<Row> = unknown
            .iter()
            .map(|&node| graph.rows[node].clone())
            .collect();
        for parent in rows::parents(session, schema, &children, wanted, Reading::Plain).await? {
            let node = graph.add(schema, &parent.row);
            graph.children[node].push(unknown[parent.given]);
        }
    }

    graph.pass_owners_down();
    Ok(starts
        .into_iter()
        .map(|node| graph.ownerships[node].clone())
        .collect())
}

/// The rows met so far. The three lists have an item for each.
#[derive(Default)]
struct Graph {
    numbers: HashMap<RowId, usize>,
    rows: Vec<Row>,
    children: Vec<Vec<usize>>,
    ownerships: Vec<Ownership>,
}

impl Graph {
    fn add(&mut self, schema: &Schema, row: &Row) -> usize {
        *self.numbers.entry(row.id(schema)).or_insert_with(|| {
            self.rows.push(row.clone());
            self.children.push(Vec::new());
            self.ownerships.push(Ownership::default());
            self.rows.len() - 1
        })
    }

    async fn read_journal(
        &mut self,
        session: &mut Session,
        schema: &Schema,
        nodes: &[usize],
    ) -> Result<()> {
        if !schema.has_journal {
            return Ok(());
        }
        let mut by_name = HashMap::new();
        let mut statements = Vec::new();
        for nodes in nodes.chunks(KEYS_PER_STATEMENT) {
            let mut any = Condition::any();
            let mut whole_names = Vec::new();
            for &node in nodes {
                let id = self.rows[node].id(schema);
                let name = row_name(schema, &id);
                if schema.tables[id.table].key.is_empty() {
                    any = any.add(Expr::col("name").like(format!("{name}%")));
                } else {
                    whole_names.push(name.clone());
                }
                by_name.insert(name, node);
            }
            let mut select = entries(schema.engine, ROW, &["name", "instance", "state"]);
            select.cond_where(any.add(Expr::col("name").is_in(whole_names)));
            statements.push(schema.engine.render(&select));
        }

        for outcome in session.run("cannot read the journal", &statements).await? {
            for entry in outcome.rows {
                let name = entry[0].to_string();
                let Some(&node) = by_name
                    .get(&name)
                    .or_else(|| by_name.get(name.get(..KEYLESS_PREFIX)?))
                else {
                    continue;
                };
                let ownership = &mut self.ownerships[node];
                ownership.is_noted = true;
                ownership.owners.insert(Owner {
                    instance: entry[1].to_string(),
                    state: State::read(&entry[2]),
                });
            }
        }
        Ok(())
    }

    fn pass_owners_down(&mut self) {
        let mut pending: Vec<usize> = (0..self.rows.len()).collect();
        while let Some(parent) = pending.pop() {
            let owners = self.ownerships[parent].owners.clone();
            for &child in &self.children[parent] {
                if !owners.is_subset(&self.ownerships[child].owners) {
                    self.ownerships[child].owners.extend(owners.iter().cloned());
                    pending.push(child);
                }
            }
        }
    }
}
