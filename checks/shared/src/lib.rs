//! Checks that run against a base URL, with an instance's data and login.
//!
//! They share how files are read (`source`), tokens are filled in (`scope`), requests are sent
//! (`http`) and results are told (`report`). They know no database: the caller hands them an `Actor`.

pub mod family;
pub mod files;
pub mod http;
pub mod playbook;
pub mod report;
pub mod scope;
pub mod source;
