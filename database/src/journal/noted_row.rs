//! What the journal keeps of a row: how to find it, and how to know that it is still the same one.

use serde::{Deserialize, Serialize};

use crate::rows::{Row, RowId};
use crate::schema::Schema;
use crate::sql::{Cell, digest};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NotedRow {
    pub table: String,
    /// Its place in the recipe. Parents that were made for the recipe's records come after them.
    pub position: usize,
    pub is_in_recipe: bool,
    pub has_key: bool,
    /// The key's columns and values, or all of them if there is no key.
    identity: Vec<(String, Cell)>,
    /// Hashes of values that no other row is likely to have, such as generated ones.
    distinctive: Vec<(String, u64)>,
    /// Hashes of the recipe's own text, or else of all the values.
    ordinary: Vec<(String, u64)>,
    /// Whether `ordinary` is the whole row, all of which must then match.
    is_whole: bool,
}

impl NotedRow {
    /// `distinctive` and `given` are the columns with generated values, and with the recipe's text.
    pub fn new(
        schema: &Schema,
        row: &Row,
        position: usize,
        is_in_recipe: bool,
        distinctive: &[usize],
        given: &[usize],
    ) -> Self {
        let table = &schema.tables[row.table];
        let name = |column: usize| table.columns[column].name.clone();
        let hashes = |columns: &[usize]| {
            columns
                .iter()
                .map(|&column| (name(column), hash(&row.cells[column])))
                .collect()
        };
        let is_whole = distinctive.is_empty() && given.is_empty();
        Self {
            table: table.model.clone(),
            position,
            is_in_recipe,
            has_key: !table.key.is_empty(),
            identity: table
                .identity()
                .into_iter()
                .map(|column| (name(column), row.cells[column].clone()))
                .collect(),
            distinctive: hashes(distinctive),
            ordinary: if is_whole {
                hashes(&table.all_columns())
            } else {
                hashes(given)
            },
            is_whole,
        }
    }

    /// The name of its entry. Equal rows with no key each get one of their own.
    pub fn name(&self) -> String {
        let name = entry_name(&self.table, self.identity.iter().map(|(_, cell)| cell));
        if self.has_key {
            name
        } else {
            format!("{}{:08x}", &name[..KEYLESS_PREFIX], self.position)
        }
    }

    /// `None` if its table is gone, or has another key now.
    pub fn id(&self, schema: &Schema) -> Option<RowId> {
        let number = schema.table(&self.table)?;
        let table = &schema.tables[number];
        let names = table
            .identity()
            .into_iter()
            .map(|column| &table.columns[column].name);
        if !names.eq(self.identity.iter().map(|(name, _)| name)) {
            return None;
        }
        Some(RowId {
            table: number,
            key: self.identity.iter().map(|(_, cell)| cell.clone()).collect(),
        })
    }

    /// Whether the row that has this key now shows that it is the one that was noted.
    pub fn is_recognised(&self, schema: &Schema, row: &Row) -> bool {
        let table = &schema.tables[row.table];
        let is_same = |(name, noted): &&(String, u64)| {
            table
                .column(name)
                .is_some_and(|column| hash(&row.cells[column]) == *noted)
        };
        if !self.distinctive.is_empty() {
            return self.distinctive.iter().any(|value| is_same(&value));
        }
        let matches = self.ordinary.iter().filter(is_same).count();
        if self.is_whole {
            matches == self.ordinary.len()
        } else {
            matches * 2 > self.ordinary.len()
        }
    }
}

fn hash(cell: &Cell) -> u64 {
    digest([cell]) as u64
}

/// The entries of equal rows with no key share this much of their names.
pub const KEYLESS_PREFIX: usize = 24;

fn entry_name<'a>(model: &str, key: impl Iterator<Item = &'a Cell>) -> String {
    let mut parts = vec![Cell::text(model)];
    parts.extend(key.cloned());
    format!("{:032x}", digest(&parts))
}

/// The name of this row's entry, or how that starts if its table has no key.
pub fn row_name(schema: &Schema, id: &RowId) -> String {
    let table = &schema.tables[id.table];
    let mut name = entry_name(&table.model, id.key.iter());
    if table.key.is_empty() {
        name.truncate(KEYLESS_PREFIX);
    }
    name
}
