//! Recipes: reading, checking and resolving them. No I/O and no clock.

mod checked;
mod faker;
mod file;
mod node;
mod problems;
mod records;
mod structure;
mod template;
mod variable;

#[cfg(test)]
mod tests;

pub use checked::{Recipe, Values};
pub use file::RecipeFile;
pub use structure::{Changes, Shape, Structure};
