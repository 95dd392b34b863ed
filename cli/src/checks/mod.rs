//! The commands for contracts, drills and stories. The checks themselves are in `checks/`.

pub mod contract;
pub mod drill;
mod errors;
mod instances;
pub mod mcp;
mod openapi;
mod playbook;
mod report;
pub mod story;
