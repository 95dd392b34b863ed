//! Completes each record, and plans or borrows the parents that it requires.

use std::collections::HashMap;

use super::checks::satisfy_checks;
use super::columns::{Taken, fill_required, fill_unique, require_parents};
use super::plan::{Plan, Source};
use super::values::{Generator, Seed};
use crate::error::{Error, Result};
use crate::rows::Row;
use crate::schema::{ForeignKey, Schema};

const MOST_ROWS: usize = 250_000;

/// Rows that may be borrowed, for each lookup table.
pub type Lookups = HashMap<usize, Vec<Row>>;

pub fn complete(
    schema: &Schema,
    seed: &Seed<'_>,
    lookups: &Lookups,
    plan: &mut Plan,
) -> Result<()> {
    let mut planner = Planner {
        schema,
        seed,
        lookups,
        plan,
        taken: Taken::new(),
        descendants: Vec::new(),
    };
    for row in 0..planner.plan.record_count {
        planner.complete(row)?;
    }
    Ok(())
}

struct Planner<'a> {
    schema: &'a Schema,
    seed: &'a Seed<'a>,
    lookups: &'a Lookups,
    plan: &'a mut Plan,
    taken: Taken,
    /// The rows for whose sake the current one is being planned, and that one.
    descendants: Vec<usize>,
}

impl Planner<'_> {
    fn complete(&mut self, row: usize) -> Result<()> {
        let schema = self.schema;
        let table = self.plan.rows[row].table;
        if let Some(reason) = &schema.tables[table].refusal {
            return Err(self.problem(
                row,
                &format!(
                    "Setpiece does not write to `{}`, since {reason}",
                    schema.tables[table].model
                ),
            ));
        }
        if self.plan.rows.len() > MOST_ROWS {
            return Err(Error::Recipe(format!(
                "with the parents that they require, the records come to over {MOST_ROWS} rows. Let them share parents with `_ref`, or name tables under `lookups`"
            )));
        }
        require_parents(schema, self.plan, row);
        fill_required(schema, self.seed, self.plan, row)?;
        fill_unique(schema, self.seed, self.plan, row, &mut self.taken);
        satisfy_checks(schema, self.seed, self.plan, row)?;

        self.descendants.push(row);
        for key in schema.parent_keys(table) {
            if self.lacks_parent(row, key) {
                self.find_parent(row, key)?;
            }
        }
        self.descendants.pop();

        // A column that only refers to itself, in a cycle, is free to have any value.
        let sources = &mut self.plan.rows[row].sources;
        for source in sources
            .iter_mut()
            .filter(|source| **source == Source::NeedsParent)
        {
            *source = Source::Unset;
        }
        fill_required(schema, self.seed, self.plan, row)
    }

    fn problem(&self, row: usize, why: &str) -> Error {
        Error::Recipe(format!("`{}`: {why}", self.plan.rows[row].place))
    }

    fn lacks_parent(&self, row: usize, key: &ForeignKey) -> bool {
        let mut is_unmet = false;
        for (column, parent_column) in key.pairs() {
            match &self.plan.rows[row].sources[column] {
                Source::Unset => return false,
                Source::NeedsParent => is_unmet = true,
                Source::Reference { row, column } => {
                    is_unmet |= !self.leads_to(
                        (self.plan.rows[*row].table, *column),
                        (key.parent, parent_column),
                        0,
                    );
                }
                other if other.cell().is_some_and(|cell| cell.is_null()) => return false,
                _ => {}
            }
        }
        is_unmet
    }

    /// Whether foreign keys ensure that each value of one column is also in another.
    fn leads_to(&self, from: (usize, usize), to: (usize, usize), depth: usize) -> bool {
        const DEEPEST: usize = 6;
        from == to
            || depth < DEEPEST
                && self.schema.parent_keys(from.0).any(|key| {
                    key.pairs().any(|(column, next)| {
                        column == from.1 && self.leads_to((key.parent, next), to, depth + 1)
                    })
                })
    }

    fn find_parent(&mut self, row: usize, key: &ForeignKey) -> Result<()> {
        if self.schema.tables[key.parent].is_lookup {
            return self.borrow(row, key);
        }
        let is_open = |column: &usize| self.plan.rows[row].sources[*column] == Source::NeedsParent;
        let fits = |parent: &usize| {
            self.plan.rows[*parent].table == key.parent
                && key.pairs().all(|(column, parent_column)| {
                    is_open(&column)
                        || self.plan.origin(row, column) == self.plan.origin(*parent, parent_column)
                })
        };
        // A cycle of required keys is closed on the row that began it. And a parent whose whole
        // key is settled may be in the plan already.
        let existing = if key.columns.iter().any(is_open) {
            self.descendants
                .iter()
                .copied()
                .rfind(|&other| self.plan.rows[other].table == key.parent)
        } else {
            (0..self.plan.rows.len()).find(fits)
        };
        if let Some(parent) = existing {
            self.attach(row, key, parent);
            return Ok(());
        }

        let table = &self.schema.tables[key.parent];
        let place = format!(
            "{}.{}",
            self.plan.rows[row].place, self.schema.tables[key.child].columns[key.columns[0]].name
        );
        let parent = self.plan.add(key.parent, table.columns.len(), place);
        for (column, parent_column) in key.pairs() {
            let source = self.plan.rows[row].sources[column].clone();
            if source != Source::NeedsParent {
                self.plan.rows[parent].sources[parent_column] = source;
            } else if table.columns[parent_column].is_nullable
                && table.columns[parent_column].default.is_none()
            {
                let generator = Generator::new(
                    self.seed,
                    self.schema.engine,
                    table,
                    parent_column,
                    self.plan.rows[parent].ordinal,
                );
                self.plan.rows[parent].sources[parent_column] =
                    generator.distinct().unwrap_or(Source::Unset);
            }
        }
        self.attach(row, key, parent);
        self.complete(parent)
    }

    fn attach(&mut self, row: usize, key: &ForeignKey, parent: usize) {
        let mut is_referred_to = false;
        for (column, parent_column) in key.pairs() {
            let is_itself = self.plan.origin(parent, parent_column) == (row, column);
            if self.plan.rows[row].sources[column] == Source::NeedsParent && !is_itself {
                self.plan.rows[row].sources[column] = Source::Reference {
                    row: parent,
                    column: parent_column,
                };
                is_referred_to = true;
            }
        }
        if !is_referred_to && parent != row {
            self.plan.rows[row].after.push(parent);
        }
    }

    fn borrow(&mut self, row: usize, key: &ForeignKey) -> Result<()> {
        let table = &self.schema.tables[key.child];
        let fits = |parent: &&Row| {
            key.pairs().all(|(column, parent_column)| {
                let value = &parent.cells[parent_column];
                !value.is_null()
                    && self
                        .plan
                        .known(row, column)
                        .is_none_or(|known| known.to_string() == value.to_string())
            })
        };
        let choices: Vec<&Row> = self
            .lookups
            .get(&key.parent)
            .into_iter()
            .flatten()
            .filter(fits)
            .collect();
        if choices.is_empty() {
            return Err(self.problem(row, &format!(
                "`{}` needs a row of `{}`, which `lookups` names, and there is none to borrow. Add one, or take the table out of `lookups`",
                table.label(&key.columns),
                self.schema.tables[key.parent].model
            )));
        }
        // Rows take turns where the same parent twice could break a unique index.
        let is_unique = key.columns.iter().any(|&column| table.is_unique(column));
        let generator = Generator::new(
            self.seed,
            self.schema.engine,
            table,
            key.columns[0],
            self.plan.rows[row].ordinal,
        );
        let turn = if is_unique {
            generator.between(0, choices.len() as i64 - 1) as usize
        } else {
            0
        };
        for (column, parent_column) in key.pairs() {
            let source = &mut self.plan.rows[row].sources[column];
            if *source == Source::NeedsParent {
                *source = Source::Filled(choices[turn].cells[parent_column].clone());
            }
        }
        Ok(())
    }
}
