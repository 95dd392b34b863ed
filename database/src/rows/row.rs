//! A row of one of the app's tables.

use crate::schema::{Kind, Schema};
use crate::sql::{Cell, Engine};

#[derive(Clone)]
pub struct Row {
    pub table: usize,
    /// One for each column. Those that were not read are null.
    pub cells: Vec<Cell>,
}

/// Tells a row from the others. In a table with no key, equal rows share one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RowId {
    pub table: usize,
    pub key: Vec<Cell>,
}

impl Row {
    /// Makes a row from a result that starts with these columns.
    pub fn read(schema: &Schema, table: usize, columns: &[usize], values: Vec<Cell>) -> Self {
        let definitions = &schema.tables[table].columns;
        let mut cells = vec![Cell::Null; definitions.len()];
        for (&column, value) in columns.iter().zip(values) {
            cells[column] = match schema.engine {
                Engine::MySql => typed(&definitions[column].kind, value),
                _ => value,
            };
        }
        Self { table, cells }
    }

    pub fn values(&self, columns: &[usize]) -> Vec<Cell> {
        columns
            .iter()
            .map(|&column| self.cells[column].clone())
            .collect()
    }

    pub fn id(&self, schema: &Schema) -> RowId {
        RowId {
            table: self.table,
            key: self.values(&schema.tables[self.table].identity()),
        }
    }

    /// Such as `orders (id = 7)`. A row with no key shows no values, since any may be a secret.
    pub fn label(&self, schema: &Schema) -> String {
        let table = &schema.tables[self.table];
        if table.key.is_empty() {
            return format!("a row of `{}`", table.model);
        }
        let mut parts = Vec::new();
        for &column in &table.key {
            parts.push(format!(
                "{} = {}",
                table.columns[column].name, self.cells[column]
            ));
        }
        format!("`{}` ({})", table.model, parts.join(", "))
    }
}

/// MySQL sends every value as bytes, but compares numbers and binary strings only as what they are.
fn typed(kind: &Kind, value: Cell) -> Cell {
    match (kind, value) {
        (Kind::Integer { .. } | Kind::Boolean, value) => {
            value.as_integer().map_or(value, Cell::number)
        }
        (Kind::Decimal { .. } | Kind::Float, Cell::Text(digits)) => Cell::Number(digits),
        (Kind::Bytes { .. } | Kind::Bits(_), Cell::Text(text)) => Cell::Bytes(text.into_bytes()),
        (_, value) => value,
    }
}
