//! The store's errors, and what each means for a caller who wants to try again.

use std::sync::Arc;
use std::time::Duration;

use sea_orm::{ConnAcquireErr, DbErr, RuntimeErr};
use setpiece_core::error::VaultError;

/// The result of anything that uses the database.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do something. It converts into the error that the rest of Setpiece uses.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The database failed or could not be reached.
    #[error("database: {0}")]
    Database(#[from] DbErr),
    /// Anything else, such as a refusal or a damaged value.
    #[error(transparent)]
    Other(#[from] setpiece_core::Error),
}

/// What a failed write says about trying it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    /// A unique index refused a row, and nothing was written.
    Duplicate,
    /// The database refused the values, and nothing was written. It will refuse them again.
    BadData,
    /// Nothing will work until an operator mends something, such as a revoked grant.
    Lasting,
    /// The database is away or busy. The write may have gone through all the same.
    Outage,
}

impl Error {
    /// The error of a statement that got no answer within `limit`.
    pub fn timed_out(limit: Duration) -> Self {
        let cause = format!("no answer in {} s", limit.as_secs());
        sqlx::Error::Io(std::io::Error::new(std::io::ErrorKind::TimedOut, cause)).into()
    }

    /// Whether SQLite's one lock for writing was not free in time. Nothing was written then.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Database(error) if is_busy(error))
    }

    /// Sorts the error by what can be done about it.
    pub fn trouble(&self) -> Trouble {
        match self {
            Self::Database(error) => trouble_of(error),
            Self::Other(error) if error.is_transient() => Trouble::Outage,
            Self::Other(_) => Trouble::Lasting,
        }
    }
}

fn driver_error(error: &DbErr) -> Option<&sqlx::Error> {
    match error {
        DbErr::Conn(RuntimeErr::SqlxError(error))
        | DbErr::Exec(RuntimeErr::SqlxError(error))
        | DbErr::Query(RuntimeErr::SqlxError(error)) => Some(error),
        _ => None,
    }
}

fn trouble_of(error: &DbErr) -> Trouble {
    match driver_error(error) {
        Some(sqlx::Error::Database(refusal)) => trouble_of_refusal(refusal.as_ref()),
        Some(sqlx::Error::Encode(_)) => Trouble::BadData,
        Some(sqlx::Error::ColumnDecode { .. } | sqlx::Error::TypeNotFound { .. }) => {
            Trouble::Lasting
        }
        _ => Trouble::Outage,
    }
}

fn trouble_of_refusal(refusal: &dyn sqlx::error::DatabaseError) -> Trouble {
    if refusal.is_unique_violation() {
        return Trouble::Duplicate;
    }
    if let Some(code) = sqlite_code(refusal) {
        return match code {
            // SQLITE_TOOBIG and SQLITE_CONSTRAINT.
            18 | 19 => Trouble::BadData,
            // SQLITE_ERROR (a missing table, say), SQLITE_READONLY, SQLITE_CORRUPT and SQLITE_NOTADB.
            1 | 8 | 11 | 26 => Trouble::Lasting,
            _ => Trouble::Outage,
        };
    }
    match refusal.code().unwrap_or_default().get(..2) {
        // Bad values, broken constraints, exceeded limits, and errors that a trigger raises.
        Some("22" | "23" | "54" | "P0") => Trouble::BadData,
        // A refused login, a missing database or schema, and a missing table or privilege.
        Some("28" | "3D" | "3F" | "42") => Trouble::Lasting,
        _ => Trouble::Outage,
    }
}

/// Whether the connection is of no more use, so that the statement may work on another.
pub(crate) fn is_broken_connection(error: &DbErr) -> bool {
    match driver_error(error) {
        Some(sqlx::Error::Io(_) | sqlx::Error::Protocol(_)) => true,
        // The server has shut down or crashed, or it has become a standby.
        Some(sqlx::Error::Database(refusal)) => {
            let code = refusal.code().unwrap_or_default();
            code.starts_with("57P") || code == "25006"
        }
        _ => false,
    }
}

pub(crate) fn is_busy(error: &DbErr) -> bool {
    const SQLITE_BUSY: u32 = 5;
    match driver_error(error) {
        Some(sqlx::Error::Database(refusal)) => sqlite_code(refusal.as_ref()) == Some(SQLITE_BUSY),
        _ => matches!(error, DbErr::ConnectionAcquire(ConnAcquireErr::Timeout)),
    }
}

/// SQLite's primary result code, which is the low byte of the extended one.
fn sqlite_code(refusal: &dyn sqlx::error::DatabaseError) -> Option<u32> {
    refusal.try_downcast_ref::<sqlx::sqlite::SqliteError>()?;
    Some(refusal.code()?.parse::<u32>().ok()? & 0xff)
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(DbErr::Conn(RuntimeErr::SqlxError(error.into())))
    }
}

impl From<VaultError> for Error {
    fn from(error: VaultError) -> Self {
        Self::Other(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(error.into())
    }
}

impl From<Error> for setpiece_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Database(error) => Self::Database(Arc::new(error)),
            Error::Other(error) => error,
        }
    }
}

pub(crate) fn corrupt(what: impl Into<String>) -> Error {
    setpiece_core::Error::Corrupt(what.into()).into()
}

pub(crate) fn bad_setting(what: impl Into<String>) -> Error {
    setpiece_core::Error::Setting(what.into()).into()
}
