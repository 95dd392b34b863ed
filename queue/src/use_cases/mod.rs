//! What a caller can do, with the types that are asked and answered. The API's routes and the
//! dashboard's pages are thin layers over these functions.
//!
//! Each takes a [`Session`], which knows who is calling, or an [`Admin`] if only an admin may.

pub mod apps;
pub mod calls;
pub mod deployments;
mod discovery;
pub mod dry_runs;
pub mod instances;
pub mod leaks;
pub mod operations;
pub mod patterns;
pub mod pools;
mod previews;
pub mod provision;
pub mod recipes;
mod session;
pub mod snapshots;
pub mod teardown;
pub mod tokens;
pub mod view;

pub use session::{Admin, Service, Session};
