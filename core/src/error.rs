use std::fmt::Display;

use crate::recipe::Problem;
use crate::vault::VaultError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused {
        kind: Refusal,
        code: &'static str,
        message: String,
    },
    #[error("{}", describe(.0))]
    Recipes(Vec<Problem>),
    #[error("database: {0}")]
    Database(#[from] sea_orm::DbErr),
    #[error(transparent)]
    Vault(#[from] VaultError),
    #[error("stored data cannot be read: {0}")]
    Corrupt(String),
    /// A setting is wrong, so the process cannot start.
    #[error("{0}")]
    Setting(String),
    #[error("{context}: {source}")]
    Io {
        context: String,
        source: std::io::Error,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    TooMany,
    /// The customer's endpoint did not answer as it should.
    Endpoint,
    Unavailable,
}

impl Refusal {
    pub fn because(self, code: &'static str, message: impl Into<String>) -> Error {
        Error::Refused {
            kind: self,
            code,
            message: message.into(),
        }
    }
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Refusal::Invalid.because("invalid_request", message)
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Refusal::Unavailable.because(
            "database_unavailable",
            format!("the database is not answering ({cause}); try again"),
        )
    }

    pub fn io(context: impl Display) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            context: context.to_string(),
            source,
        }
    }

    pub fn is(&self, refusal: Refusal) -> bool {
        matches!(self, Self::Refused { kind, .. } if *kind == refusal)
    }

    /// Whether the same call may work later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Database(_)) || self.is(Refusal::Unavailable)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(sea_orm::DbErr::Conn(sea_orm::RuntimeErr::SqlxError(
            error.into(),
        )))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        // Not the parser's own message, which quotes the value.
        Self::Corrupt(format!("unexpected JSON at column {}", error.column()))
    }
}

fn describe(problems: &[Problem]) -> String {
    let lines: String = problems
        .iter()
        .map(|problem| format!("\n  {problem}"))
        .collect();
    match problems.len() {
        1 => format!("the recipe file has 1 problem:{lines}"),
        count => format!("the recipe file has {count} problems:{lines}"),
    }
}
