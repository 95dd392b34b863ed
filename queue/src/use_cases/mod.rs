//! What a caller can do, with the types that are asked and answered. The API's routes and the
//! dashboard's pages are thin layers over these functions.
//!
//! Each takes a [`Session`], which knows who is calling, or an [`Admin`] if only an admin may.

pub mod apps;
pub mod audit;
pub mod breakers;
pub mod calls;
mod credentials;
pub mod deployments;
mod discovery;
pub mod dry_runs;
mod filter;
pub mod instances;
pub mod leaks;
pub mod named_urls;
pub mod operations;
pub mod patterns;
pub mod pools;
pub mod previews;
pub mod progress;
pub mod provision;
pub mod recipes;
pub mod scenarios;
pub mod search;
mod session;
pub mod sign_ins;
pub mod snapshots;
mod subject;
mod targets;
pub mod teardown;
pub mod tokens;
pub mod view;

pub use credentials::Awaited;
pub use session::{Admin, Service, Session};
