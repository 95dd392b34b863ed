//! What a schema cannot say, and the project file does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The project file's `lookups` and `teardown`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Tables whose rows are borrowed as parents, and never made.
    pub lookups: Vec<String>,
    /// What a teardown takes besides what the foreign keys say.
    pub teardown: TeardownSettings,
}

/// The project file's `teardown`. A column is written `table.column`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeardownSettings {
    /// From a column to the column that it refers to. Such rows go with their parent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// Columns whose target goes too, unless it is older or still referred to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<String>,
    /// Tables whose new rows are not residue.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
}
