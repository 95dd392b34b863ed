//! Ties between a recipe's records that follow from their foreign keys.

use std::collections::HashMap;

use super::plan::{Plan, Source};
use crate::schema::Schema;
use crate::sql::Cell;

/// A recipe may tie records by writing the same key in both. The parent must still come first.
pub fn order_by_given_keys(schema: &Schema, plan: &mut Plan) {
    let given = |sources: &[Source], columns: &[usize]| -> Option<Vec<String>> {
        columns
            .iter()
            .map(|&column| {
                sources[column]
                    .cell()
                    .filter(|cell| !cell.is_null())
                    .map(Cell::to_string)
            })
            .collect()
    };
    let mut parents = HashMap::new();
    for (number, row) in plan.rows.iter().enumerate() {
        for &key in &schema.tables[row.table].child_keys {
            if let Some(values) = given(&row.sources, &schema.foreign_keys[key].parent_columns) {
                parents.insert((key, values), number);
            }
        }
    }
    for row in &mut plan.rows {
        for &key in &schema.tables[row.table].parent_keys {
            if let Some(values) = given(&row.sources, &schema.foreign_keys[key].columns) {
                row.after.extend(parents.get(&(key, values)));
            }
        }
    }
}

/// A `_ref` in one column of a composite key ties the key's other columns to the same record.
pub fn share_composite_keys(schema: &Schema, plan: &mut Plan, row: usize) {
    for key in schema.parent_keys(plan.rows[row].table) {
        let referred =
            key.pairs().find_map(
                |(column, parent_column)| match plan.rows[row].sources[column] {
                    Source::Reference {
                        row: parent,
                        column,
                    } if plan.rows[parent].table == key.parent && column == parent_column => {
                        Some(parent)
                    }
                    _ => None,
                },
            );
        let Some(parent) = referred else {
            continue;
        };
        for (column, parent_column) in key.pairs() {
            let (own, theirs) = (plan.origin(row, column), plan.origin(parent, parent_column));
            if own == theirs {
                continue;
            }
            if plan.rows[row].sources[column] == Source::Unset {
                plan.rows[row].sources[column] = Source::Reference {
                    row: parent,
                    column: parent_column,
                };
            } else if plan.rows[theirs.0].sources[theirs.1] == Source::Unset {
                // Two parents that share a column, such as a tenant, must agree on it.
                plan.rows[theirs.0].sources[theirs.1] = match &plan.rows[own.0].sources[own.1] {
                    given @ Source::Given(_) => given.clone(),
                    _ => Source::Reference {
                        row: own.0,
                        column: own.1,
                    },
                };
            }
        }
    }
}
