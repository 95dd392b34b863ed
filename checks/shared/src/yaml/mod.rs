//! YAML 1.2, read so that each scalar is still as it was typed.
//!
//! Whether `1.10` is a number or a version depends on where it stands. So `parse` gives a tree of
//! text, and whoever knows the place decides: a Rust type through `deserialize`, or the caller.

mod deserialize;
mod error;
mod parse;
mod tree;
mod write;

pub use deserialize::deserialize;
pub use error::YamlError;
pub use parse::parse;
pub use tree::{At, Yaml};
pub use write::write;

#[cfg(test)]
mod tests;
