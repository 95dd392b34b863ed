//! Why a request could not be made, or got no answer.

use std::time::Duration;

use crate::scope::TokenError;

#[derive(Debug, thiserror::Error)]
#[error(
    "a base URL is an http:// or https:// address with no login and no query, such as http://localhost:3000"
)]
pub struct InvalidBaseUrl;

#[derive(Debug, thiserror::Error)]
#[error("unknown method `{method}`{suggestion}")]
pub struct UnknownMethod {
    pub method: String,
    pub suggestion: String,
}

/// Why a request could not be put together. Nothing was sent.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("the path {path} has `.` or `..` as a segment")]
    DotSegment { path: String },
    #[error("the path {path} does not make a URL")]
    Path {
        path: String,
        source: url::ParseError,
    },
    #[error("{link} is not a link")]
    Link {
        link: String,
        source: url::ParseError,
    },
    #[error("{origin} is not the base URL's origin, and requests go nowhere else")]
    OtherOrigin { origin: String },
    #[error("`{name}` is not a header's name")]
    HeaderName { name: String },
    #[error("the value of the header `{name}` holds a line break or a control character")]
    HeaderValue { name: String },
    #[error(transparent)]
    Method(#[from] UnknownMethod),
    #[error(transparent)]
    Token(#[from] TokenError),
}

/// Why no whole answer came.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("no answer from {origin}")]
    NoAnswer {
        origin: String,
        source: TransportError,
    },
    #[error("the answer is over the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("the answer is not the `{0}` that its Content-Encoding says")]
    Damaged(String),
    #[error("no answer within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
}

/// A failure of the connection. It shows only its root cause, since the HTTP client's own message
/// repeats the URL, whose query may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("{}", setpiece_common::http::cause(.0))]
pub struct TransportError(pub(super) reqwest::Error);
