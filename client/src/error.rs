//! What can go wrong on the caller's side.

use std::path::PathBuf;

use axum::http::StatusCode;
use setpiece_api::problem::Problem;
use setpiece_checks::error::describe;
use setpiece_checks::input::ReadError;
use setpiece_checks::source::Invalid;
use setpiece_core::InstanceId;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each message includes its cause, and can be shown as it is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `SETPIECE_URL` is set to something that is not an HTTP address.
    #[error("SETPIECE_URL must be a server's address, such as https://setpiece.example.com")]
    InvalidServerUrl,

    /// `SETPIECE_TOKEN` cannot be sent in an HTTP header.
    #[error("SETPIECE_TOKEN holds characters that no token has")]
    InvalidToken,

    /// No app was named, and none has been added.
    #[error(
        "there is no app yet; add one with `setpiece app add NAME --url URL`, or give `up` or `run` a `--url`"
    )]
    NoApp,

    /// No app was named, and it could be any of these.
    #[error("there are several apps, so give `--app` or set SETPIECE_APP: {}", .0.join(", "))]
    SeveralApps(Vec<String>),

    /// Custom headers were given with no endpoint URL to send them to.
    #[error("headers go with `--url`; a stored deployment has its own")]
    HeadersWithoutUrl,

    /// The secret that signs calls to the app's endpoint is needed, and was not given.
    #[error("set SETPIECE_SDK_SECRET to the endpoint's shared secret (its AUTONOMA_SHARED_SECRET)")]
    NoSecret,

    /// A recipe file is needed. None was named, and there is none at this default path.
    #[error(
        "there is no {0} here; name the recipes with `--recipes`, or as `recipes` in setpiece.yaml"
    )]
    NoRecipeFile(&'static str),

    /// A folder of recipes was named, and it has none.
    #[error("there is no YAML or JSON file in {}", .0.display())]
    EmptyRecipeFolder(PathBuf),

    /// A file that the caller named cannot be read, or its content is wrong.
    #[error("{}", describe(.0))]
    File(#[from] ReadError),

    /// A URL was given to name a stored deployment, and none or several are there.
    #[error("{}", no_one_deployment(url, names))]
    NoOneDeployment {
        /// The URL, with its query masked.
        url: String,
        /// The deployments that have it.
        names: Vec<String>,
    },

    /// One of an instance's records could not be logged in.
    #[error("cannot log `{alias}` in: {cause}")]
    NoLogin {
        /// The record's alias.
        alias: String,
        /// Why not. It is free of secrets.
        cause: String,
    },

    /// The API answered with an error.
    #[error(transparent)]
    Refused(#[from] Problem),

    /// No connection to the server could be made, so it has not seen the request.
    #[error("cannot reach the server at {server}: {cause}")]
    CannotConnect {
        /// The server's scheme, host and port.
        server: String,
        /// What the network said. It leaves out the URL, whose query may be private.
        cause: String,
    },

    /// No whole answer came. The server may or may not have acted on the request.
    #[error("cannot reach the server at {server}: {cause}")]
    NoAnswer {
        /// The server's scheme, host and port.
        server: String,
        /// What the network said. It leaves out the URL, whose query may be private.
        cause: String,
    },

    /// Something other than Setpiece answered with an error, such as a proxy in front of it.
    #[error("{server} answered {status}, and is not a Setpiece server that is up")]
    ForeignError {
        /// The server's scheme, host and port.
        server: String,
        /// The status that it answered with.
        status: StatusCode,
    },

    /// A request for this path succeeded, but the body is not what Setpiece would send.
    #[error("the answer to {0} is not one of Setpiece's; check SETPIECE_URL")]
    ForeignAnswer(String),

    /// The instance was asked for, and its data is not there to be used.
    #[error(
        "`{scenario}` did not come up: {cause}{}\n`setpiece calls {id}` shows what was sent and answered.",
        leak_hint(*.may_have_left_rows)
    )]
    NotUp {
        /// The instance.
        id: InstanceId,
        /// The name of the scenario that was asked for.
        scenario: String,
        /// Why it is not up.
        cause: String,
        /// Whether the endpoint may have made rows that Setpiece cannot remove.
        may_have_left_rows: bool,
    },

    /// Two of an instance's values would go into the same environment variable.
    #[error("`{key}` and another value of instance {id} would both be {variable}; use `--json`")]
    VariableClash {
        /// The instance.
        id: InstanceId,
        /// The name of the second value.
        key: String,
        /// The variable that both would go into.
        variable: String,
    },

    /// The service in this process could not start, or a recipe is not in its file.
    #[error(transparent)]
    Core(#[from] setpiece_core::Error),

    /// The app's database cannot be reached or read.
    #[error("{0}")]
    Database(#[from] setpiece_database::Error),

    /// An HTTP client could not be set up.
    #[error(transparent)]
    Http(#[from] reqwest::Error),

    /// The working folder or a temporary file could not be used.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the API refused the request with this code, such as `app_not_found`.
    pub fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Refused(problem) if problem.code == code)
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::File(invalid.into())
    }
}

fn no_one_deployment(url: &str, names: &[String]) -> String {
    if names.is_empty() {
        format!("the app has no deployment at {url}; `setpiece deployment ls` lists them")
    } else {
        format!(
            "several deployments are at {url}, so name one: {}",
            names.join(", ")
        )
    }
}

fn leak_hint(may_have_left_rows: bool) -> &'static str {
    if may_have_left_rows {
        "\nIt may have left rows: see `setpiece leaks`."
    } else {
        ""
    }
}
