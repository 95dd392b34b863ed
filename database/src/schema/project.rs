//! Adds the project file's `lookups` and `teardown` to a schema.

use super::model::{ForeignKey, Schema};
use crate::error::{Error, Result};
use crate::settings::Settings;

pub fn apply(schema: &mut Schema, settings: &Settings) -> Result<()> {
    for model in &settings.lookups {
        let table = find_table(schema, "lookups", model)?;
        schema.tables[table].is_lookup = true;
    }
    for model in &settings.teardown.ignore {
        let table = find_table(schema, "teardown.ignore", model)?;
        schema.tables[table].is_ignored = true;
    }

    for (from, to) in &settings.teardown.links {
        let (child, column) = find_column(schema, "teardown.links", from)?;
        let (parent, parent_column) = find_column(schema, "teardown.links", to)?;
        let mut is_declared = false;
        for key in &mut schema.foreign_keys {
            if key.child == child
                && key.parent == parent
                && key.pairs().any(|pair| pair == (column, parent_column))
            {
                key.sets_null = false;
                is_declared = true;
            }
        }
        if is_declared {
            continue;
        }
        // A value that several parents share would take the rows of those that stay.
        if !schema.tables[parent].uniques.contains(&vec![parent_column]) {
            return Err(Error::Settings(format!(
                "`teardown.links` points `{from}` at `{to}`, which is not unique. Name the table's key"
            )));
        }
        schema.add_foreign_key(ForeignKey {
            child,
            columns: vec![column],
            parent,
            parent_columns: vec![parent_column],
            ..ForeignKey::default()
        });
    }

    for name in &settings.teardown.owns {
        let (child, column) = find_column(schema, "teardown.owns", name)?;
        if !schema.is_in_foreign_key(child, column) {
            return Err(Error::Settings(format!(
                "`teardown.owns` names `{name}`, which has no foreign key. Say what it points at under `teardown.links`"
            )));
        }
        for key in &mut schema.foreign_keys {
            key.owns_parent |= key.child == child && key.columns.contains(&column);
        }
    }
    Ok(())
}

fn find_table(schema: &Schema, setting: &str, model: &str) -> Result<usize> {
    let missing = || Error::Settings(format!("`{setting}`: {}", schema.no_table(model)));
    schema.table(model).ok_or_else(missing)
}

/// Both names may hold dots, so each dot is tried as the one between them.
fn find_column(schema: &Schema, setting: &str, name: &str) -> Result<(usize, usize)> {
    let mut problem = match name.rsplit_once('.') {
        Some((model, _)) => schema.no_table(model),
        None => format!("write `{name}` as table.column"),
    };
    for (dot, _) in name.match_indices('.') {
        if let Some(table) = schema.table(&name[..dot]) {
            match schema.tables[table].column(&name[dot + 1..]) {
                Some(column) => return Ok((table, column)),
                None => problem = schema.tables[table].no_column(&name[dot + 1..]),
            }
        }
    }
    Err(Error::Settings(format!("`{setting}`: {problem}")))
}
