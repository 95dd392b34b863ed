//! The built-in endpoint for SQL databases, and the residue check.

mod check;
mod error;
mod fill;
mod journal;
mod order;
mod residue;
mod rows;
mod schema;
mod settings;
mod sql;
mod teardown;
mod up;
