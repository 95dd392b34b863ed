//! Setpiece's rules, with no database: the instance state machine, recipes, the client for SDK
//! endpoints, and secrets.

#![warn(missing_docs)]

pub mod endpoint;
pub mod error;
pub mod home;
pub mod ids;
pub mod lifecycle;
pub mod limits;
pub mod names;
pub mod offload;
pub mod pattern;
pub mod recipe;
pub mod sdk;
pub mod settings;
pub mod shared_work;
pub mod time;
pub mod vault;

#[cfg(test)]
mod test_support;

pub use error::{Error, Refusal, Result};
pub use ids::{AppId, DeploymentId, InstanceId, LeaseId, PatternId, RecipeId};
pub use setpiece_common::{json, redact};
pub use time::Timestamp;
