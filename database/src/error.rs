//! What can go wrong, in words for the person who has to put it right.

use sqlx::mysql::MySqlDatabaseError;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is complete, and never holds the database's password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL or the path names no database.
    #[error("{0}")]
    Address(String),
    /// No connection could be made.
    #[error("cannot connect to {place}: {}", describe(.cause))]
    Connect {
        /// The database, without credentials.
        place: String,
        /// What the driver said.
        cause: sqlx::Error,
    },
    /// The project file names a table or column that the database does not have.
    #[error("{0}")]
    Settings(String),
    /// The database is not known to be one for tests.
    #[error("{0}")]
    NotAllowed(String),
    /// The request or its records cannot be made into rows.
    #[error("{0}")]
    Recipe(String),
    /// A value that was filled in is taken already. Another may not be.
    #[error("{0}")]
    Collision(String),
    /// An `up` came after its own `down`.
    #[error("nothing was made, since the teardown of {0} has been asked for already")]
    Ended(String),
    /// Another live instance needs a row. The teardown is finished together with that instance's.
    #[error("{0}")]
    Waiting(String),
    /// A row had to stay, so the teardown changed nothing.
    #[error("{0}")]
    Kept(String),
    /// The database refused a statement.
    #[error("{action}: {}", describe(.cause))]
    Statement {
        /// What the statement was for.
        action: String,
        /// Its place among those that were sent together.
        position: usize,
        /// What the driver said.
        cause: sqlx::Error,
    },
    /// The journal holds something that this release cannot read.
    #[error("cannot read an entry of the journal, which a later release may have written: {0}")]
    Journal(#[from] serde_json::Error),
}

impl Error {
    /// Whether the same transaction may succeed if it is run again.
    pub(crate) fn is_transient(&self) -> bool {
        const MYSQL_DEADLOCK: u16 = 1213;
        const MYSQL_ROW_CHANGED: u16 = 1020;
        let Self::Statement { cause, .. } = self else {
            return false;
        };
        let sqlx::Error::Database(refusal) = cause else {
            return matches!(cause, sqlx::Error::Io(_));
        };
        if let Some(mysql) = refusal.try_downcast_ref::<MySqlDatabaseError>() {
            return matches!(mysql.number(), MYSQL_DEADLOCK | MYSQL_ROW_CHANGED);
        }
        // These are PostgreSQL's codes for a deadlock and a serialization failure.
        matches!(refusal.code().as_deref(), Some("40P01" | "40001"))
    }

    pub(crate) fn is_unique_violation(&self) -> bool {
        match self {
            Self::Statement {
                cause: sqlx::Error::Database(refusal),
                ..
            } => refusal.is_unique_violation(),
            _ => false,
        }
    }
}

/// PostgreSQL's detail is left out, because it quotes whole rows.
fn describe(cause: &sqlx::Error) -> String {
    match cause {
        sqlx::Error::Database(refusal) => refusal.message().to_owned(),
        other => other.to_string(),
    }
}
