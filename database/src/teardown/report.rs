//! What a teardown tells its caller.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::schema::{ForeignKey, Schema};

/// With more rows than this, reading a whole table slows a teardown noticeably.
pub const LARGE_TABLE: u64 = 10_000;

/// What a teardown did.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Teardown {
    /// How many rows it deleted, by table.
    pub deleted: BTreeMap<String, usize>,
    /// How many rows it kept with a key set to null, by table.
    pub set_to_null: BTreeMap<String, usize>,
    /// Rows that it kept because they may not be the instance's, and indexes that it lacked.
    pub warnings: Vec<String>,
}

/// What to say if finding this key's rows means reading their whole table.
pub fn index_advice(schema: &Schema, key: &ForeignKey) -> Option<String> {
    let table = &schema.tables[key.child];
    if key
        .columns
        .iter()
        .any(|column| table.indexed.contains(column))
    {
        return None;
    }
    Some(format!(
        "`{}` has no index, so a teardown reads all of that large table for each row that it deletes from `{}`. Add one",
        table.label(&key.columns),
        schema.tables[key.parent].model
    ))
}
