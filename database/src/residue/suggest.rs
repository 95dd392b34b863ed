//! Suggests the project file's lines that would deal with residue.

use std::collections::{BTreeMap, BTreeSet};

use crate::rows::Row;
use crate::schema::{Schema, plain, tables_named};
use crate::settings::TeardownSettings;

/// The tables with residue, and those of their rows that are known.
pub type Left = BTreeMap<usize, Vec<Row>>;

/// An SDK's factories do their own teardown, so for them only `ignore` means anything.
pub fn suggest(schema: &Schema, left: &Left, is_built_in: bool) -> TeardownSettings {
    let mut settings = TeardownSettings::default();
    let mut explained = BTreeSet::new();
    for (&table, rows) in left {
        let links = likely_links(schema, table, rows);
        if !links.is_empty() {
            explained.insert(table);
        }
        settings.links.extend(links);
    }
    for &table in left.keys() {
        // Such rows go with their parents, once those do.
        let has_left_parent = schema
            .parent_keys(table)
            .any(|key| key.parent != table && !key.sets_null && left.contains_key(&key.parent));
        if has_left_parent || explained.contains(&table) {
            continue;
        }
        let owners = likely_owners(schema, table, left, &explained);
        if owners.is_empty() && (is_built_in || schema.tables[table].parent_keys.is_empty()) {
            settings.ignore.push(schema.tables[table].model.clone());
        }
        settings.owns.extend(owners);
    }
    if !is_built_in {
        settings.links.clear();
        settings.owns.clear();
    }
    settings
}

/// Keys that were set to null, and columns that are named like a foreign key but are none.
fn likely_links(schema: &Schema, number: usize, rows: &[Row]) -> Vec<(String, String)> {
    let table = &schema.tables[number];
    let mut links = Vec::new();
    for key in schema.parent_keys(number).filter(|key| key.sets_null) {
        if let Some((column, parent_column)) = key.pairs().last()
            && rows.iter().any(|row| row.cells[column].is_null())
        {
            links.push((
                table.label(&[column]),
                schema.tables[key.parent].label(&[parent_column]),
            ));
        }
    }
    for (column, definition) in table.columns.iter().enumerate() {
        let name = plain(&definition.name);
        let Some(stem) = name.strip_suffix("id").filter(|stem| !stem.is_empty()) else {
            continue;
        };
        if schema.is_in_foreign_key(number, column) {
            continue;
        }
        let stem = if matches!(stem, "author" | "owner" | "creator")
            && tables_named(schema, stem).is_empty()
        {
            "user"
        } else {
            stem
        };
        if let [parent] = tables_named(schema, stem)[..]
            && let [key] = schema.tables[parent].key[..]
            && parent != number
        {
            links.push((table.label(&[column]), schema.tables[parent].label(&[key])));
        }
    }
    links
}

/// The columns that point at this table from rows that were deleted, or that a link would delete.
fn likely_owners(
    schema: &Schema,
    table: usize,
    left: &Left,
    explained: &BTreeSet<usize>,
) -> Vec<String> {
    let mut owners = Vec::new();
    for key in schema.child_keys(table) {
        let is_child_gone = !left.contains_key(&key.child) || explained.contains(&key.child);
        if is_child_gone && !key.owns_parent && key.child != table {
            owners.push(schema.tables[key.child].label(&key.columns[key.columns.len() - 1..]));
        }
    }
    owners
}
