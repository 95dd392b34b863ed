//! Connections to the database, and the two ways to use them: single statements and transactions.

mod handle;
mod helpers;
mod postgres;
mod postgres_url;
mod sqlite;
mod statements;

pub use handle::{Database, Engine};
pub use helpers::{CHUNK, upsert, whole};
pub use postgres::{Postgres, USE_INDEXES};
pub use statements::Statements;
