//! Chooses the values by which a teardown will know a row from another that has got its key.

use crate::fill::{Plan, Source};
use crate::journal::NotedRow;
use crate::rows::Row;
use crate::schema::{Column, Kind, Schema};

/// Shorter values than this repeat by chance.
const SHORTEST: usize = 8;

pub fn note(schema: &Schema, plan: &Plan, place: usize, row: &Row) -> NotedRow {
    let table = &schema.tables[row.table];
    let mut distinctive = Vec::new();
    let mut given = Vec::new();
    for (number, column) in table.columns.iter().enumerate() {
        let source = &plan.rows[place].sources[number];
        if row.cells[number].is_null() {
            continue;
        }
        if is_distinctive(
            column,
            source,
            &row.cells[number].to_string(),
            table.is_unique(number),
        ) {
            distinctive.push(number);
        } else if matches!(source, Source::Given(_))
            && column.kind.is_text()
            && !table.key.contains(&number)
        {
            given.push(number);
        }
    }
    NotedRow::new(
        schema,
        row,
        place,
        place < plan.record_count,
        &distinctive,
        &given,
    )
}

/// Whether a seed or another instance is unlikely to write the same value.
fn is_distinctive(column: &Column, source: &Source, value: &str, is_unique: bool) -> bool {
    let has_changing_default = column.has_changing_default();
    match (source, &column.kind) {
        (Source::Generated(_), Kind::Date | Kind::Enum(_)) => false,
        (Source::Generated(_), _) => value.len() >= SHORTEST,
        (Source::Unset, Kind::Timestamp) => has_changing_default && value.contains('.'),
        (Source::Unset, Kind::Uuid | Kind::Text { .. }) => {
            has_changing_default && is_unique && has_hash(value)
        }
        // A recipe's constant may be a seed's too. What it derives from the instance's id is not.
        (Source::Given(_), Kind::Text { .. } | Kind::Uuid) => is_unique && has_hash(value),
        _ => false,
    }
}

/// Whether it holds something like `{{testRunShortId}}`, as a fake e-mail address does.
fn has_hash(text: &str) -> bool {
    let mut runs = text.split(|character: char| !character.is_ascii_hexdigit());
    runs.any(|run| run.len() >= SHORTEST && run.bytes().any(|digit| digit != b'0'))
}
