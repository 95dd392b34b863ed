//! Which rows a planned row waits for, and its values once they are inserted.

use serde_json::Value;

use super::statements::Values;
use crate::fill::{Plan, Source, alias_in};
use crate::order::Dependency;
use crate::rows::{Row, from_json, to_json};
use crate::schema::Schema;
use crate::sql::Cell;

/// What each row must come after, and by which column.
pub fn dependencies(schema: &Schema, plan: &Plan) -> (Vec<Dependency>, Vec<Option<usize>>) {
    let mut dependencies = Vec::new();
    let mut columns = Vec::new();
    for (child, row) in plan.rows.iter().enumerate() {
        let table = &schema.tables[row.table];
        for (column, source) in row.sources.iter().enumerate() {
            let parents = match source {
                Source::Reference { row, .. } => vec![*row],
                Source::Document(value) => rows_in(plan, value),
                _ => continue,
            };
            let is_optional = table.columns[column].is_nullable && !table.key.is_empty();
            for parent in parents {
                dependencies.push(Dependency {
                    child,
                    parent,
                    is_optional,
                });
                columns.push(Some(column));
            }
        }
        for &parent in &row.after {
            dependencies.push(Dependency {
                child,
                parent,
                is_optional: false,
            });
            columns.push(None);
        }
    }
    (dependencies, columns)
}

fn rows_in(plan: &Plan, value: &Value) -> Vec<usize> {
    match (alias_in(value), value) {
        (Some(alias), _) => vec![plan.document_references[alias].0],
        (None, Value::Array(items)) => items.iter().flat_map(|item| rows_in(plan, item)).collect(),
        (None, Value::Object(fields)) => fields
            .values()
            .flat_map(|item| rows_in(plan, item))
            .collect(),
        _ => Vec::new(),
    }
}

pub struct Resolver<'a> {
    pub schema: &'a Schema,
    pub plan: &'a Plan,
    pub inserted: &'a [Option<Row>],
    pub postponed: &'a [(usize, usize)],
}

impl Resolver<'_> {
    pub fn values(&self, row: usize) -> Values {
        let mut values = Vec::new();
        for column in 0..self.plan.rows[row].sources.len() {
            if self.postponed.contains(&(row, column)) {
                values.push((column, Cell::Null));
            } else if let Some(value) = self.value(row, column) {
                values.push((column, value));
            }
        }
        values
    }

    pub fn value(&self, row: usize, column: usize) -> Option<Cell> {
        let kind = &self.schema.tables[self.plan.rows[row].table].columns[column].kind;
        match &self.plan.rows[row].sources[column] {
            Source::Reference { row, column } => match self.referred(*row, *column) {
                Cell::Number(digits) if kind.is_text() => Some(Cell::Text(digits)),
                other => Some(other),
            },
            Source::Document(value) => {
                Some(from_json(self.schema.engine, kind, &self.resolved(value)))
            }
            other => other.cell().cloned(),
        }
    }

    fn referred(&self, row: usize, column: usize) -> Cell {
        let origin = self.plan.origin(row, column);
        for (row, column) in [(row, column), origin] {
            if let Some(inserted) = &self.inserted[row] {
                return inserted.cells[column].clone();
            }
        }
        self.plan.known(row, column).cloned().unwrap_or(Cell::Null)
    }

    fn resolved(&self, value: &Value) -> Value {
        match (alias_in(value), value) {
            (Some(alias), _) => {
                let (row, column) = self.plan.document_references[alias];
                let kind = &self.schema.tables[self.plan.rows[row].table].columns[column].kind;
                to_json(kind, &self.referred(row, column))
            }
            (None, Value::Array(items)) => items.iter().map(|item| self.resolved(item)).collect(),
            (None, Value::Object(fields)) => fields
                .iter()
                .map(|(name, item)| (name.clone(), self.resolved(item)))
                .collect(),
            _ => value.clone(),
        }
    }
}
