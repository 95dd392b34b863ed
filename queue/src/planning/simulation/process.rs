//! One simulated process, and the statements that it has on the wire.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use setpiece_core::LeaseId;
use setpiece_core::lifecycle::Instance;
use setpiece_store::queue::{Batch, Found, Lookup, Written};
use setpiece_store::{Error, Result};

use crate::planning::{Planner, Ticket};

pub struct Process {
    pub lease: LeaseId,
    pub planner: Planner,
    pub concurrency: usize,
    /// Set for an embedded command.
    pub owner: Option<LeaseId>,
    /// The claims that its workers have been given.
    pub calls: Vec<Arc<Instance>>,
}

/// Something on its way to the database or back. Those for a dead process are dropped.
pub enum Packet {
    /// It has no ticket if its sender has given up on it. It may be stored all the same.
    Write(LeaseId, Option<Ticket>, Arc<Batch>),
    Read(LeaseId, Ticket, Arc<Lookup>),
    WriteAnswer(LeaseId, Ticket, Result<Written>),
    ReadAnswer(LeaseId, Ticket, Found),
    Notice(LeaseId, String),
}

/// The error that a database gives when a unique index refuses a row.
pub fn duplicate() -> Error {
    sqlx::Error::Database(Box::new(UniqueViolation)).into()
}

#[derive(Debug)]
struct UniqueViolation;

impl fmt::Display for UniqueViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("duplicate key")
    }
}

impl std::error::Error for UniqueViolation {}

impl sqlx::error::DatabaseError for UniqueViolation {
    fn message(&self) -> &str {
        "duplicate key"
    }

    fn code(&self) -> Option<Cow<'_, str>> {
        Some("23505".into())
    }

    fn kind(&self) -> sqlx::error::ErrorKind {
        sqlx::error::ErrorKind::UniqueViolation
    }

    fn as_error(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        self
    }

    fn as_error_mut(&mut self) -> &mut (dyn std::error::Error + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn std::error::Error + Send + Sync + 'static> {
        self
    }
}
