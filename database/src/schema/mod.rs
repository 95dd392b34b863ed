//! What the database's catalog and the project file say about the app's tables.

mod catalog;
mod kind;
mod model;
mod names;
mod project;

pub use catalog::{read, version_query};
pub use kind::Kind;
pub use model::{Check, Column, ForeignKey, Origin, Schema, Table};
pub use names::{plain, tables_named};
pub use project::apply;
