//! `contract`.

mod authoring;
mod command;
mod coverage;
mod digest;
mod run;

pub use command::{ContractCommand, contract};
