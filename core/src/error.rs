//! What can go wrong, in terms that a caller can act on.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The result of anything in Setpiece's service that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. It can be cloned, since one failure may answer many callers.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The request was understood, and cannot be granted.
    #[error("{message}")]
    Refused {
        /// What sort of refusal it is, which decides the HTTP status.
        kind: Refusal,
        /// A stable name for programs, such as `app_not_found`.
        code: &'static str,
        /// The cause and the cure, for people.
        message: String,
    },
    /// A recipe file has these problems.
    #[error("{}", describe(.0))]
    Recipes(Vec<RecipeProblem>),
    /// The database failed or could not be reached.
    #[error("database: {0}")]
    Database(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The database refuses to store this, and will not change its mind.
    #[error("this could not be stored: {0}")]
    NotStored(String),
    /// A stored value could not be decrypted.
    #[error(transparent)]
    Vault(#[from] VaultError),
    /// A stored value is missing or makes no sense.
    #[error("stored data cannot be read: {0}")]
    Corrupt(String),
    /// A setting is wrong, so the process cannot start.
    #[error("{0}")]
    Setting(String),
    /// The operating system refused something.
    #[error("{context}: {source}")]
    Io {
        /// What was being done.
        context: String,
        /// What the system said.
        source: Arc<std::io::Error>,
    },
}

/// The sorts of refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The request breaks a rule.
    Invalid,
    /// It has no valid token.
    Unauthorized,
    /// Its token does not allow this.
    Forbidden,
    /// It names something that does not exist.
    NotFound,
    /// It does not fit the present state of things.
    Conflict,
    /// The app changed while the request was being made, so a second try may work.
    Stale,
    /// It is over a limit of size.
    TooLarge,
    /// It is over a limit of number.
    TooMany,
    /// The customer's endpoint did not answer as it should.
    Endpoint,
    /// Setpiece cannot do it at the moment.
    Unavailable,
}

/// Why an encrypted value could not be opened.
#[derive(Debug, Clone, thiserror::Error)]
pub enum VaultError {
    /// The column, and the id of the key that is missing.
    #[error("a value in {0} is encrypted with master key {1}, which this process does not have")]
    UnknownKey(&'static str, String),
    /// The column that holds the value.
    #[error("a value in {0} was changed, or moved from another row")]
    Damaged(&'static str),
}

/// Something wrong with a recipe file, and where.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct RecipeProblem {
    /// A JSON path, such as `$.recipes[0].create.User[1].email`.
    pub path: String,
    /// What is wrong there.
    pub message: String,
    /// The file's name. Only the command line knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in the file, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl RecipeProblem {
    /// Its path, and then that of each part around it.
    pub fn enclosing_paths(&self) -> impl Iterator<Item = &str> {
        let outer = self.path.rmatch_indices(['.', '[']);
        std::iter::once(self.path.as_str()).chain(outer.map(|(end, _)| &self.path[..end]))
    }
}

impl Display for RecipeProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        write!(f, "{}: {}", self.path, self.message)
    }
}

impl Refusal {
    /// A refusal of this sort, with a code for programs and a message for people.
    pub fn because(self, code: &'static str, message: impl Into<String>) -> Error {
        Error::Refused {
            kind: self,
            code,
            message: message.into(),
        }
    }
}

impl Error {
    /// The refusal of a request that breaks a rule.
    pub fn invalid(message: impl Into<String>) -> Self {
        Refusal::Invalid.because("invalid_request", message)
    }

    /// The refusal of a request that was based on an app as it no longer is.
    pub fn stale() -> Self {
        Refusal::Stale.because(
            "concurrent_change",
            "the app was changed while the request was being made; try again",
        )
    }

    /// The refusal of a request that needs the database while it is not answering.
    pub fn unavailable(cause: impl Display) -> Self {
        Refusal::Unavailable.because(
            "database_unavailable",
            format!("the database is not answering ({cause}); try again"),
        )
    }

    /// For `map_err`: adds what was being done to an error of the operating system.
    pub fn io(context: impl Display) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            context: context.to_string(),
            source: Arc::new(source),
        }
    }

    /// Whether this is a refusal of the given sort.
    pub fn is(&self, refusal: Refusal) -> bool {
        matches!(self, Self::Refused { kind, .. } if *kind == refusal)
    }

    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Database(_)) || self.is(Refusal::Unavailable)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        // The parser's own message is left out, because it quotes the value.
        Self::Corrupt(format!("unexpected JSON at column {}", error.column()))
    }
}

fn describe(problems: &[RecipeProblem]) -> String {
    let mut text = match problems.len() {
        1 => "the recipe file has 1 problem:".to_owned(),
        count => format!("the recipe file has {count} problems:"),
    };
    for problem in problems {
        text.push_str(&format!("\n  {problem}"));
    }
    text
}
