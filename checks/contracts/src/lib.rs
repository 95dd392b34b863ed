//! Contracts: chained HTTP steps.
//!
//! `check` turns a file into a `Contract`, and `Contract::run` sends its steps and reports on each.
//! `openapi` reads an API's description, from which a first contract can be written, and against
//! which the answers of a run can be checked.

mod body;
mod check;
mod comments;
mod condition;
mod contract;
mod exchange;
mod failure;
mod file;
pub mod folder;
mod literal;
mod login;
mod names;
pub mod openapi;
mod part;
mod request;
mod run;
mod statuses;
mod values;
mod verify;

pub use check::{RunWith, check};
pub use contract::Contract;
pub use file::json_schema;
pub use run::Actors;

#[cfg(test)]
mod tests;
