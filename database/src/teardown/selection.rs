//! The rows that a teardown is going to delete, and all that refers to them.

use std::collections::HashMap;

use crate::rows::{Row, RowId};
use crate::schema::Schema;

pub struct Selected {
    pub row: Row,
    /// Which of the teardown's instances it was reached from. Its children are judged by that one's marks.
    pub instance: usize,
    /// How many rows it stands for. It can be several in a table with no key.
    pub copies: usize,
}

/// What becomes of a row that refers to a selected one, unless it is selected too.
#[derive(Clone, PartialEq, Eq)]
pub enum Verdict {
    Delete,
    SetNull,
    /// This live instance needs it.
    Wait(String),
    /// It cannot be deleted, for this reason.
    Keep(&'static str),
}

pub struct Reference {
    pub child: Row,
    pub foreign_key: usize,
    /// The parent's place among the selected rows.
    pub parent: usize,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Selection {
    pub rows: Vec<Selected>,
    pub references: Vec<Reference>,
    places: HashMap<RowId, usize>,
}

impl Selection {
    /// Selects the row, unless it is selected already.
    pub fn add(&mut self, schema: &Schema, row: Row, instance: usize, copies: usize) {
        let next = self.rows.len();
        let place = *self.places.entry(row.id(schema)).or_insert(next);
        match self.rows.get_mut(place) {
            Some(selected) => selected.copies = selected.copies.max(copies),
            None => self.rows.push(Selected {
                row,
                instance,
                copies,
            }),
        }
    }

    pub fn place(&self, id: &RowId) -> Option<usize> {
        self.places.get(id).copied()
    }

    /// The references from rows that stay.
    pub fn outside_references(&self, schema: &Schema) -> Vec<&Reference> {
        let stays = |reference: &&Reference| self.place(&reference.child.id(schema)).is_none();
        self.references.iter().filter(stays).collect()
    }
}
