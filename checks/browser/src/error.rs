//! Why the browser did not do what it was asked to.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum BrowserError {
    #[error(
        "there is no Chrome or Chromium on the path; install one, or set SETPIECE_BROWSER to its program"
    )]
    NotFound,
    #[error("SETPIECE_BROWSER is `{}`, which is not a program that can be run", .0.display())]
    NotAProgram(PathBuf),
    #[error("cannot start the browser")]
    Spawn(#[from] io::Error),
    #[error("{} did not start as a browser\n{log}", program.display())]
    NotStarted { program: PathBuf, log: String },
    #[error("the browser has ended")]
    Ended,
    #[error("the browser did not answer `{0}` in time; a script may be blocking the page")]
    NoAnswer(String),
    #[error("the browser refused `{method}`: {message}")]
    Refused { method: String, message: String },
    #[error("the browser's answer to `{method}` cannot be read")]
    Unreadable {
        method: String,
        source: serde_json::Error,
    },
    /// The page does not allow it, as when a button is disabled.
    #[error("{0}")]
    NotPossible(String),
}

impl BrowserError {
    /// Whether the tab can still be used.
    pub fn is_recoverable(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::NotPossible(_))
    }
}
