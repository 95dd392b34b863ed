//! Everything that Setpiece stores, on SQLite or PostgreSQL. Only this crate and the migrations
//! know SQL. Most of what it offers are methods of [`Store`], grouped into files by subject.

#![warn(missing_docs)]

mod app_change;
mod apps;
mod audit;
mod backup;
mod breakers;
mod caches;
mod call_log;
mod caller;
mod calls;
mod catalog;
mod database;
mod delays;
mod deployments;
mod entity;
mod error;
mod id_search;
mod instance_row;
mod instances;
mod keys;
mod lanes;
mod life_marks;
mod model;
mod notifications;
mod old_targets;
mod open;
mod patterns;
mod pools;
mod processes;
pub mod queue;
mod recipes;
mod recount;
mod replies;
mod reseal;
mod retention;
mod samples;
mod selection;
mod settings;
mod sign_ins;
mod snapshots;
mod store;
mod tokens;

pub use audit::{AuditEntry, ScenarioChange};
pub use backup::copy_sqlite;
pub use call_log::{CallError, CallLog, CallRecord, UnstoredCalls};
pub use caller::{Caller, Rights, Role};
pub use calls::{SHOWN_CALLS, ShownCall};
pub use delays::Delays;
pub use deployments::{NewDeployment, Removal};
pub use error::{Error, Result, Trouble};
pub use id_search::IDS_AT_ONCE;
pub use instances::instance_not_found;
pub use life_marks::LifeMarks;
pub use model::{
    Access, App, AppInfo, Breaker, DEFAULT, Deployment, Pattern, Pool, Scenario, app_not_found,
};
pub use notifications::{LONGEST_NOTIFICATION_PAUSE, TroubleKind};
pub use pools::AllPoolCounters;
pub use processes::{LEASE, Lapsed, LeaseState, Process};
pub use selection::Selection;
pub use settings::{DatabaseUrl, Settings};
pub use sign_ins::SignIn;
pub use snapshots::{Snapshot, Uploaded};
pub use store::Store;
pub use tokens::{TOKEN_TRUSTED, Token};
