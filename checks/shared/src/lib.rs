//! What contracts, drills and stories share.
//!
//! All three read files that people write (`input`, `source`, `yaml`), fill in tokens (`scope`), send
//! requests (`http`) and report results (`report`). None of them knows a database: the caller
//! hands them a base URL, and an `http::Actor` with an instance's data and login.

pub mod error;
pub mod files;
pub mod http;
pub mod input;
pub mod playbook;
pub mod process_tree;
pub mod report;
pub mod scope;
pub mod source;
pub mod value;
pub mod wording;
pub mod yaml;
