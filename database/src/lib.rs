//! The built-in endpoint for SQL databases, and the residue check.
//!
//! [`Database::connect`] opens the app's own test database. With no SDK endpoint, [`router`] serves
//! the SDK protocol on it. With one, [`Database::baseline`] and [`Database::residue`] name the rows
//! that a run has left. `docs/database.md` says what is deleted, and what never is.
//!
//! An `up` goes from `endpoint` through `lifecycle` to `up`, which has `fill` plan the rows and
//! writes them to the `journal`. A `down` goes to `teardown`, which walks the foreign keys from
//! those rows. Only `sql` and the catalog queries in `schema` differ much between the engines.

#![warn(missing_docs)]

mod check;
mod database;
mod discover;
mod endpoint;
mod error;
mod fill;
mod guard;
mod journal;
mod lifecycle;
mod order;
mod residue;
mod rows;
mod schema;
mod settings;
mod sql;
mod summary;
mod teardown;
mod transactions;
mod up;

pub use database::{Database, absolute_url};
pub use endpoint::router;
pub use error::{Error, Result};
pub use lifecycle::Sweep;
pub use residue::{Baseline, Circumstances, Residue, TableResidue};
pub use settings::{Settings, TeardownSettings};
pub use sql::Engine;
pub use summary::{Login, Summary, TableSummary};
pub use teardown::Teardown;
