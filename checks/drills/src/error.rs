//! Why a part of an attempt could not be done.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use setpiece_checks::error::describe;
use setpiece_checks::source::Invalid;

#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(
        "it declares no services, so it cannot be run here; `setpiece drill verify` runs its steps against a system that is running"
    )]
    VerifyOnly,
    #[error("this drill needs `{}`, which is not installed", .0.join("`, `"))]
    NotInstalled(Vec<String>),
    #[error("this drill needs {}, which is outside the sandbox. Let the folder that it is installed in be read, with `--allow-path`", .0.display())]
    OutsideSandbox(PathBuf),
    #[error(
        "this drill has a volume, a memory limit or firewall rules, so it runs only in a sandbox"
    )]
    NeedsSandbox,
    #[error("`protected` names {}, which is not in the drill's folder", .0.display())]
    NothingToProtect(PathBuf),
    #[error("this drill needs a Docker engine, and none answers. {}", describe(.0))]
    NoDockerEngine(Box<AttemptError>),
    #[error("`docker compose up` failed: {output}")]
    ComposeUp { output: String },

    #[error("cannot {action}")]
    Io {
        action: &'static str,
        source: io::Error,
    },
    #[error("cannot run {program}")]
    Spawn { program: String, source: io::Error },
    #[error("the drill has no `{0}`")]
    NoScript(String),
    #[error("`{name}` exited with {code}: {output}")]
    CommandFailed {
        name: String,
        code: i32,
        output: String,
    },
    #[error("`{name}` did not end within {} s: {output}", limit.as_secs())]
    CommandTimedOut {
        name: String,
        limit: Duration,
        output: String,
    },
    #[error(
        "the repair command could not be run. It runs in the drill's folder, so give a script's whole path. A sandbox has only that file, and what `--allow-path` names: {output}"
    )]
    RepairNotRun { output: String },

    #[error("no port is free for `{0}`")]
    NoPort(String),
    #[error("there is no service `{name}`{suggestion}")]
    UnknownService { name: String, suggestion: String },
    #[error("the service `{name}` is not running. Its log ends:\n{log}")]
    ServiceNotRunning { name: String, log: String },
    #[error("the service `{name}` is not ready. Its log ends:\n{log}")]
    ServiceNotReady { name: String, log: String },

    #[error("`success_target` is not a URL")]
    SuccessTarget(#[source] url::ParseError),
    #[error("the drill's success condition does not hold after {} s", .0.as_secs())]
    StillBroken(Duration),
    #[error("the drill's success condition still holds after {} s", .0.as_secs())]
    StillHealthy(Duration),
}

impl AttemptError {
    /// For `map_err`. The message is "cannot" and then `action`.
    pub fn cannot(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, source }
    }
}
