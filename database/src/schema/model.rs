//! Tables, columns and foreign keys. They refer to each other by their places in these lists.

use std::collections::BTreeSet;

use sea_query::{DynIden, IntoTableRef, TableRef};
use setpiece_common::text::suggest;

use super::kind::Kind;
use crate::check::Term;
use crate::sql::Engine;

pub struct Schema {
    pub engine: Engine,
    pub tables: Vec<Table>,
    pub foreign_keys: Vec<ForeignKey>,
    pub has_journal: bool,
}

#[derive(Default)]
pub struct Table {
    /// Its PostgreSQL schema.
    pub namespace: Option<String>,
    pub name: String,
    /// The name that recipes use, which has the schema before it unless that is on the search path.
    pub model: String,
    pub columns: Vec<Column>,
    /// The primary key, or else a unique index with no nulls. It is empty if there is neither.
    pub key: Vec<usize>,
    /// The columns of each unique index.
    pub uniques: Vec<Vec<usize>>,
    /// The first column of each index that covers all rows.
    pub indexed: Vec<usize>,
    pub checks: Vec<Check>,
    /// Whether a trigger or a rule may change what a statement does.
    pub may_have_triggers: bool,
    /// Whether this user can see all of its rows.
    pub is_readable: bool,
    /// Why it must not be written to.
    pub refusal: Option<String>,
    /// Its OID, if other tables inherit from it and their rows would show as its own.
    pub inherited_oid: Option<u32>,
    pub is_lookup: bool,
    pub is_ignored: bool,
    /// The foreign keys from it, the widest first.
    pub parent_keys: Vec<usize>,
    /// The foreign keys to it.
    pub child_keys: Vec<usize>,
}

pub struct Column {
    pub name: String,
    /// The type as the catalog prints it.
    pub declared: String,
    pub kind: Kind,
    pub is_nullable: bool,
    /// The default's SQL, and what was understood of it.
    pub default: Option<(String, Term)>,
    pub origin: Origin,
}

/// Where a column's value comes from if an insert gives none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Its default, or null.
    Plain,
    /// A counter that only rises.
    Serial,
    /// One more than the highest, so that a deleted row's number is used again.
    RowId,
    /// An expression over the other columns. It cannot be given.
    Computed,
}

pub struct Check {
    pub name: String,
    pub sql: String,
    pub term: Term,
    pub columns: Vec<usize>,
}

#[derive(Clone, Default)]
pub struct ForeignKey {
    pub child: usize,
    pub columns: Vec<usize>,
    pub parent: usize,
    pub parent_columns: Vec<usize>,
    /// Whether the database enforces it. If not, it is a link from the project file.
    pub is_declared: bool,
    /// Whether it has `ON DELETE SET NULL`, and no link in the project file overrides that.
    pub sets_null: bool,
    /// Whether the project file says that the parent goes with the child.
    pub owns_parent: bool,
}

impl Column {
    /// Whether its default is worked out for each row, as `now()` is.
    pub fn has_changing_default(&self) -> bool {
        matches!(self.default, Some((_, Term::Call(..) | Term::Unknown)))
    }

    /// Whether an insert fails without a value for it.
    pub fn needs_value(&self) -> bool {
        !self.is_nullable && self.default.is_none() && self.origin == Origin::Plain
    }
}

impl ForeignKey {
    /// Each of its columns, with the parent's column that it refers to.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns
            .iter()
            .copied()
            .zip(self.parent_columns.iter().copied())
    }
}

impl Table {
    pub fn reference(&self) -> TableRef {
        match &self.namespace {
            Some(namespace) => (namespace.clone(), self.name.clone()).into_table_ref(),
            None => self.name.clone().into_table_ref(),
        }
    }

    pub fn column_name(&self, column: usize) -> DynIden {
        self.columns[column].name.clone().into()
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// Says that there is no such column, and which one may have been meant.
    pub fn no_column(&self, name: &str) -> String {
        let hint = suggest(name, self.columns.iter().map(|column| column.name.as_str()));
        format!("the table `{}` has no column `{name}`{hint}", self.model)
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    /// The columns that tell its rows apart: the key, or else all of them.
    pub fn identity(&self) -> Vec<usize> {
        if self.key.is_empty() {
            self.all_columns()
        } else {
            self.key.clone()
        }
    }

    /// The key's column, if the database counts it up.
    pub fn serial_key(&self) -> Option<usize> {
        match self.key[..] {
            [only] if matches!(self.columns[only].origin, Origin::Serial | Origin::RowId) => {
                Some(only)
            }
            _ => None,
        }
    }

    /// Whether a new row may get the key of one that was deleted.
    pub fn reuses_keys(&self) -> bool {
        let [only] = self.key[..] else {
            return true;
        };
        let column = &self.columns[only];
        // A text `id` is nearly always random: a UUID, a CUID or the like.
        let is_random = column.kind == Kind::Uuid || (column.kind.is_text() && column.name == "id");
        column.origin != Origin::Serial && !is_random
    }

    pub fn is_unique(&self, column: usize) -> bool {
        self.uniques.iter().any(|unique| unique.contains(&column))
    }

    /// Such as `orders.user_id`, or `lines.(shop_id, order_id)`.
    pub fn label(&self, columns: &[usize]) -> String {
        let names: Vec<&str> = columns
            .iter()
            .map(|&column| self.columns[column].name.as_str())
            .collect();
        match names[..] {
            [only] => format!("{}.{only}", self.model),
            _ => format!("{}.({})", self.model, names.join(", ")),
        }
    }
}

impl Schema {
    pub fn table(&self, model: &str) -> Option<usize> {
        self.tables.iter().position(|table| table.model == model)
    }

    /// Says that there is no such table, and which one may have been meant.
    pub fn no_table(&self, model: &str) -> String {
        let hint = suggest(model, self.tables.iter().map(|table| table.model.as_str()));
        format!("the database has no table `{model}`{hint}")
    }

    pub fn add_foreign_key(&mut self, key: ForeignKey) {
        let number = self.foreign_keys.len();
        self.tables[key.parent].child_keys.push(number);
        let parent_keys = &mut self.tables[key.child].parent_keys;
        parent_keys.push(number);
        self.foreign_keys.push(key);
        parent_keys.sort_by_key(|&key| std::cmp::Reverse(self.foreign_keys[key].columns.len()));
    }

    pub fn parent_keys(&self, table: usize) -> impl Iterator<Item = &ForeignKey> {
        self.tables[table]
            .parent_keys
            .iter()
            .map(|&key| &self.foreign_keys[key])
    }

    pub fn child_keys(&self, table: usize) -> impl Iterator<Item = &ForeignKey> {
        self.tables[table]
            .child_keys
            .iter()
            .map(|&key| &self.foreign_keys[key])
    }

    pub fn is_in_foreign_key(&self, table: usize, column: usize) -> bool {
        self.parent_keys(table)
            .any(|key| key.columns.contains(&column))
    }

    /// The columns to set to null so that the key refers to nothing. A required key has none.
    pub fn nullable_columns(&self, key: &ForeignKey) -> Vec<usize> {
        let columns = &self.tables[key.child].columns;
        let can_be_set = |&column: &usize| {
            columns[column].is_nullable && columns[column].origin != Origin::Computed
        };
        key.columns.iter().copied().filter(can_be_set).collect()
    }

    pub fn is_required(&self, key: &ForeignKey) -> bool {
        self.nullable_columns(key).is_empty()
    }

    /// Such as `orders.user_id -> users.id`.
    pub fn label(&self, key: &ForeignKey) -> String {
        let from = self.tables[key.child].label(&key.columns);
        format!(
            "{from} -> {}",
            self.tables[key.parent].label(&key.parent_columns)
        )
    }

    /// The tables that a teardown can reach from rows of these.
    pub fn reachable_from(&self, tables: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut pending: Vec<usize> = tables.iter().copied().collect();
        while let Some(table) = pending.pop() {
            let children = self.child_keys(table).map(|key| key.child);
            let owned = self
                .parent_keys(table)
                .filter(|key| key.owns_parent)
                .map(|key| key.parent);
            for next in children.chain(owned) {
                if reached.insert(next) {
                    pending.push(next);
                }
            }
        }
        reached
    }
}
