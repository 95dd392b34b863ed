//! `contract`.

mod authoring;
mod command;
mod run;

pub use command::{ContractCommand, contract};
