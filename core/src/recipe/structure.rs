//! Which models, fields and references a set of recipes uses.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ids, json};

/// Which models, fields and references some recipes use.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Structure {
    /// Each model, by name.
    pub models: BTreeMap<String, Shape>,
}

/// How recipes use one model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Shape {
    /// The fields that any record sets.
    pub fields: BTreeSet<String>,
    /// The models that this one refers to.
    pub refs: BTreeSet<String>,
}

/// How one structure differs from an earlier one.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// Each model, field or reference that is gone.
    pub breaking_changes: Vec<String>,
    /// Each model, field or reference that is new.
    pub additions: Vec<String>,
}

impl Structure {
    pub(super) fn model(&mut self, name: &str) -> &mut Shape {
        self.models.entry(name.to_owned()).or_default()
    }

    /// All that any of these structures uses.
    pub fn union<'a>(structures: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        for (name, shape) in structures
            .into_iter()
            .flat_map(|structure| &structure.models)
        {
            let merged = union.model(name);
            merged.fields.extend(shape.fields.iter().cloned());
            merged.refs.extend(shape.refs.iter().cloned());
        }
        union
    }

    /// A SHA-256 that changes whenever the structure does.
    pub fn fingerprint(&self) -> String {
        ids::sha256_hex(json::text(self))
    }

    /// What was removed and added on the way from this structure to `new`.
    pub fn changes_to(&self, new: &Self) -> Changes {
        Changes {
            breaking_changes: self.missing_from(new, "removed"),
            additions: new.missing_from(self, "added"),
        }
    }

    fn missing_from(&self, other: &Self, verb: &str) -> Vec<String> {
        let mut missing = Vec::new();
        for (model, shape) in &self.models {
            let Some(kept) = other.models.get(model) else {
                missing.push(format!("model {model} was {verb}"));
                continue;
            };
            for field in shape.fields.difference(&kept.fields) {
                missing.push(format!("field {model}.{field} was {verb}"));
            }
            for target in shape.refs.difference(&kept.refs) {
                missing.push(format!("reference {model} -> {target} was {verb}"));
            }
        }
        missing
    }
}
