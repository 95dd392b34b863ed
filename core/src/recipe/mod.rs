//! Recipes: reading, checking and resolving them. No I/O and no clock.

mod aliases;
mod checked;
mod copies;
mod dates;
mod faker;
mod file;
mod hash;
mod inheritance;
mod likeness;
mod look_alikes;
mod node;
mod order;
mod outline;
mod overrides;
mod problems;
mod records;
mod rows;
mod strategy;
mod structure;
mod template;
mod variables;

#[cfg(test)]
mod language_tests;
#[cfg(test)]
mod tests;

pub use checked::Recipe;
pub use file::{Document, RecipeFile};
pub use outline::{Outline, OutlinedRecord, OutlinedVariable};
pub use overrides::Overrides;
pub use problems::Path as JsonPath;
pub use records::FieldSet;
pub use rows::{NamedRows, RowOrder};
pub use structure::{Changes, Shape, Structure};
pub use variables::Values;

/// The JSON Schema of a recipe file, for editors.
pub const JSON_SCHEMA: &str = include_str!("../../recipes.schema.json");
