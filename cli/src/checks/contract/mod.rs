//! `contract`.

mod authoring;
mod command;
mod coverage;
mod crawl;
mod digest;
mod run;

pub use command::{ContractCommand, contract};
