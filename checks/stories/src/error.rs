//! Why a story could not be acted out or judged.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use setpiece_browser::BrowserError;
use setpiece_checks::error::describe;
use setpiece_checks::http::SendError;
use setpiece_checks::scope::TokenError;
use setpiece_checks::source::Invalid;

const WANTED_OUTPUT: &str =
    r#"print JSON such as {"events": […]} on standard output, and all else on standard error"#;

/// A story has a token that the instance gives no value for.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {token}. Tokens come from the instance of `--scenario`")]
pub struct UnfilledToken {
    pub file: String,
    pub token: TokenError,
}

/// A call to the model's server that has failed for good.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the model cannot be reached")]
    Unreachable(#[source] SendError),
    #[error("the model's server answered {excerpt}{hint}")]
    Refused { excerpt: String, hint: &'static str },
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// It is shared, since all calls after an outage fail with the same error.
    #[error(transparent)]
    Call(#[from] Arc<CallError>),
    #[error("the model's answer was cut off at its limit of tokens")]
    CutOff,
    #[error("the server's content filter held the model's answer back")]
    Filtered,
    #[error("the model refused: {0}")]
    Declined(String),
    #[error(
        "the model's server answered with no message; is SETPIECE_LLM_URL an OpenAI-compatible API?"
    )]
    NoMessage,
    #[error("the model's answer makes no sense")]
    Unusable(#[source] UnusableAnswer),
}

/// What is wrong with an answer. The model is told it too, when it is asked again.
#[derive(Debug, thiserror::Error)]
pub enum UnusableAnswer {
    /// The JSON parser's message, shortened, since it may repeat much of the answer.
    #[error("{0}")]
    WrongShape(String),
    #[error("it has no JSON object")]
    NoObject,
    #[error("it has several JSON objects that differ")]
    SeveralObjects,
    #[error("it names no known action")]
    UnknownAction,
    #[error("it lacks `{0}`")]
    MissingKey(String),
    #[error("for {key}, {problem}")]
    ForStatement {
        key: String,
        problem: Box<UnusableAnswer>,
    },
    #[error("it cites event {0}, and there is none of that number")]
    UnknownEvent(usize),
    #[error("it calls a statement true, and quotes no event")]
    NoQuote,
    #[error(
        "it quotes words that are not in the event that it cites, or not whole, in that order and from one object"
    )]
    FalseQuote,
}

#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error("the trajectory lacks a part of the story")]
    MissingPart,
    #[error(
        "the verdict depends on the part of a body that was cut, in which nothing can be shown to be absent; start a new run with a higher `--max-body`"
    )]
    CutBody,
    #[error(transparent)]
    Token(#[from] UnfilledToken),
    #[error(transparent)]
    Model(#[from] ModelError),
}

#[derive(Debug, thiserror::Error)]
pub enum ActError {
    #[error("there is no base URL; give `--base-url`")]
    NoBaseUrl,
    #[error("chaos needs the app's address; give `--base-url`")]
    NoChaosTarget,
    #[error("cannot start the chaos proxy")]
    Proxy(#[source] io::Error),
    #[error("the app answered no request: {0}")]
    AppUnreached(String),
    #[error("cannot run the actor")]
    CommandNotRun(#[source] io::Error),
    /// What went wrong and the end of the command's log, masked together.
    #[error("{0}")]
    CommandFailed(String),
    #[error("{} (after request {requests_made})", describe(error))]
    ModelMidway {
        error: ModelError,
        requests_made: u16,
    },
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Token(#[from] UnfilledToken),
    #[error(transparent)]
    Browser(#[from] BrowserError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// Why the user's command gave no trajectory. Each message goes on from "the actor".
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoTrajectory {
    #[error("took more than {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("ended with {0}, and printed no trajectory")]
    Failed(ExitStatus),
    #[error("printed no trajectory ({0}); {WANTED_OUTPUT}")]
    NotJson(serde_json::Error),
    #[error("printed no events; {WANTED_OUTPUT}")]
    NoEvents,
}
