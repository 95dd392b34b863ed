//! Finds the rows that an instance's `up` made, among those that have their keys now.
//!
//! A table may have been emptied since, and its keys given to other rows.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::journal::{Instance, NotedRow};
use crate::rows::{self, Reading, Row, RowId};
use crate::schema::{Origin, Schema};
use crate::sql::{Cell, Session};

/// A row that has a noted key, and how many equal ones are the instance's.
pub struct OwnRow {
    pub row: Row,
    pub copies: usize,
}

/// Locks and gives the instance's rows. Those in doubt are left out, and named in `warnings`.
pub async fn own_rows(
    session: &mut Session,
    schema: &Schema,
    instance: &Instance,
    warnings: &mut Vec<String>,
) -> Result<Vec<OwnRow>> {
    let mut noted: HashMap<RowId, Vec<&NotedRow>> = HashMap::new();
    let mut ids = Vec::new();
    for row in &instance.rows {
        let Some(id) = row.id(schema) else {
            warnings.push(format!("the table `{}` is gone or has another key, so the instance's rows were not looked for in it", row.table));
            continue;
        };
        if !noted.contains_key(&id) {
            ids.push(id.clone());
        }
        noted.entry(id).or_default().push(row);
    }

    let found = rows::find(session, schema, ids, Reading::Locking).await?;
    let mut counts: HashMap<RowId, usize> = HashMap::new();
    for row in &found {
        *counts.entry(row.id(schema)).or_default() += 1;
    }
    let mut own = Vec::new();
    let mut changed = Vec::new();
    for row in found {
        let id = row.id(schema);
        let (Some(entries), Some(count)) = (noted.remove(&id), counts.get(&id)) else {
            continue;
        };
        if entries[0].has_key && entries[0].is_recognised(schema, &row) {
            own.push(OwnRow { row, copies: 1 });
        } else if entries[0].has_key {
            changed.push(row);
        } else {
            let older = instance
                .mark(schema, row.table)
                .map_or(0, |mark| mark.copies(schema, &row));
            let copies = entries.len().min(count.saturating_sub(older));
            own.extend((copies > 0).then_some(OwnRow { row, copies }));
        }
    }
    for entries in noted.values().filter(|entries| !entries[0].has_key) {
        warnings.push(format!(
            "a row of `{}`, which has no key, was changed or deleted, and so was not found",
            entries[0].table
        ));
    }

    // While any row is recognised, the database was not reset, and the test changed the others.
    while !own.is_empty() && !changed.is_empty() {
        let ties: HashSet<Tie> = own.iter().flat_map(|own| ties(schema, &own.row)).collect();
        let (accepted, doubted): (Vec<Row>, Vec<Row>) = changed
            .into_iter()
            .partition(|row| is_likely_own(schema, row, &ties));
        changed = doubted;
        if accepted.is_empty() {
            break;
        }
        own.extend(accepted.into_iter().map(|row| OwnRow { row, copies: 1 }));
    }
    for row in changed {
        warnings.push(format!(
            "{} was kept. It has the key of one of the instance's rows but none of its values, so the key may have been used again",
            row.label(schema)
        ));
    }
    Ok(own)
}

/// A foreign key, whether a row is its child or its parent, and the row's values at that end.
type Tie = (usize, bool, Vec<Cell>);

fn ties(schema: &Schema, row: &Row) -> Vec<Tie> {
    let table = &schema.tables[row.table];
    let mut ties = Vec::new();
    for &key in &table.parent_keys {
        ties.push((key, true, row.values(&schema.foreign_keys[key].columns)));
    }
    for &key in &table.child_keys {
        ties.push((
            key,
            false,
            row.values(&schema.foreign_keys[key].parent_columns),
        ));
    }
    ties.retain(|(_, _, values)| !values.iter().any(Cell::is_null));
    ties
}

/// SQLite gives a deleted row's id to the next row, with no reset. So there a changed row must
/// also be the child or the parent of one that is the instance's.
fn is_likely_own(schema: &Schema, row: &Row, own_ties: &HashSet<Tie>) -> bool {
    let table = &schema.tables[row.table];
    if !table
        .key
        .iter()
        .any(|&column| table.columns[column].origin == Origin::RowId)
    {
        return true;
    }
    ties(schema, row)
        .into_iter()
        .any(|(key, is_child, values)| own_ties.contains(&(key, !is_child, values)))
}
