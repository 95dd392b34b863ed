//! The rows that an `up` is going to insert.

use std::collections::HashMap;

use serde_json::Value;

use crate::sql::Cell;

/// Where one column's value comes from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// It is left to the database.
    Unset,
    /// The recipe gave it.
    Given(Cell),
    /// It is an ordinary valid value, which other rows may have too.
    Filled(Cell),
    /// It was derived from the instance's id, so it differs from other rows' values.
    Generated(Cell),
    /// It is the value of a column of another planned row.
    Reference { row: usize, column: usize },
    /// It is a document from the recipe with a `_ref` somewhere inside.
    Document(Value),
    /// It will refer to a parent that is still to be planned.
    NeedsParent,
}

impl Source {
    pub fn cell(&self) -> Option<&Cell> {
        match self {
            Self::Given(cell) | Self::Filled(cell) | Self::Generated(cell) => Some(cell),
            _ => None,
        }
    }
}

pub struct PlannedRow {
    pub table: usize,
    /// Where it comes from, for errors. Such as `orders[2]`.
    pub place: String,
    /// How many rows of its table come before it in the plan.
    pub ordinal: u64,
    /// One for each column.
    pub sources: Vec<Source>,
    /// Rows that must be inserted first, although no source refers to them.
    pub after: Vec<usize>,
}

#[derive(Default)]
pub struct Plan {
    /// The recipe's records in its order, and then the parents that were made for them.
    pub rows: Vec<PlannedRow>,
    pub record_count: usize,
    /// For each alias inside a document, the row and the column that it stands for.
    pub document_references: HashMap<String, (usize, usize)>,
    counts: HashMap<usize, u64>,
}

impl Plan {
    pub fn add(&mut self, table: usize, column_count: usize, place: String) -> usize {
        let count = self.counts.entry(table).or_default();
        self.rows.push(PlannedRow {
            table,
            place,
            ordinal: *count,
            sources: vec![Source::Unset; column_count],
            after: Vec::new(),
        });
        *count += 1;
        self.rows.len() - 1
    }

    /// Follows references to the row and column that a value really comes from.
    pub fn origin(&self, mut row: usize, mut column: usize) -> (usize, usize) {
        // The limit ends a ring of references, which has no origin.
        for _ in 0..=self.rows.len() {
            match self.rows[row].sources[column] {
                Source::Reference {
                    row: next,
                    column: next_column,
                } => (row, column) = (next, next_column),
                _ => break,
            }
        }
        (row, column)
    }

    /// The value, if it is known before anything is inserted.
    pub fn known(&self, row: usize, column: usize) -> Option<&Cell> {
        let (row, column) = self.origin(row, column);
        self.rows[row].sources[column].cell()
    }
}
