//! Reading requests. What cannot be read is refused with a problem document.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use setpiece_core::{Error, Refusal, limits, names};
use setpiece_queue::use_cases::provision::RequestHeaders;
use setpiece_queue::{Goal, Wait};
use utoipa::IntoParams;

use crate::problem::{Problem, Result};

/// A recipe file, and room for the rest of a request.
const BODY_BYTES: usize = limits::FILE_BYTES + (1 << 20);
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Path<T>(pub T);
pub struct Query<T>(pub T);
pub struct Body<T>(pub T);
pub struct RawBody(pub Bytes);
pub struct Headers(pub RequestHeaders);

/// PostgreSQL cannot compare text that holds a NUL.
fn refuse_nul(encoded: &str) -> Result<()> {
    if encoded.contains("%00") {
        Err(Error::invalid("the URL holds a NUL character").into())
    } else {
        Ok(())
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        refuse_nul(parts.uri.path())?;
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| {
            Problem::new(StatusCode::NOT_FOUND, "not_found", rejection.body_text())
        })
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = parts.uri.query().unwrap_or_default();
        refuse_nul(query)?;
        let fields =
            serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        Ok(Self(serde_path_to_error::deserialize(fields).map_err(
            |error| Error::invalid(format!("in the query, {error}")),
        )?))
    }
}

impl<S: Sync> FromRequest<S> for RawBody {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let limit = format!("{} MiB", limits::FILE_BYTES >> 20);
        Ok(Self(read_body(request, BODY_BYTES, &limit).await?))
    }
}

/// Reads a body of up to `most` bytes. A refusal gives the limit as `limit_in_words`.
pub async fn read_body(request: Request, most: usize, limit_in_words: &str) -> Result<Bytes> {
    let too_large = || {
        let message = format!("a request's body may have {limit_in_words} at most");
        Problem::from(Refusal::TooLarge.because("too_large", message))
    };
    if axum::body::HttpBody::size_hint(request.body()).lower() > most as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(
        BODY_TIMEOUT,
        axum::body::to_bytes(request.into_body(), most),
    )
    .await
    {
        Ok(body) => body.map_err(|_| too_large()),
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "body_timeout",
            "the request's body did not arrive in time",
        )),
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let RawBody(body) = RawBody::from_request(request, state).await?;
        let text = setpiece_common::body::text(&body);
        match serde_json::from_str(&text) {
            Ok(value) => Ok(Self(value)),
            Err(error) => Err(bad_body::<T>(&text, &error)),
        }
    }
}

/// Tracking the path slows reading down, so the body is read again to find the place of its error.
fn bad_body<T: DeserializeOwned>(text: &str, error: &serde_json::Error) -> Problem {
    let mut place = String::new();
    let mut again = serde_json::Deserializer::from_str(text);
    if let Err(tracked) = serde_path_to_error::deserialize::<_, T>(&mut again) {
        let path = tracked.path().to_string();
        if path != "." && path != "?" {
            place = format!(" at `{path}`");
        }
    }
    let status = if error.is_data() {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::BAD_REQUEST
    };
    let cause = without_value(&error.to_string());
    Problem::new(
        status,
        "invalid_request",
        format!("in the body{place}: {cause}"),
    )
}

/// serde quotes a value of the wrong type, and that may be a secret.
fn without_value(message: &str) -> String {
    match message.rsplit_once(", expected") {
        Some((found, expected)) if found.starts_with("invalid type") => {
            format!("expected{expected}")
        }
        _ => message.to_owned(),
    }
}

impl<S: Sync> FromRequestParts<S> for Headers {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let mut headers = RequestHeaders::default();
        if let Some(key) = parts.headers.get("idempotency-key") {
            let key = key
                .to_str()
                .map_err(|_| Error::invalid("Idempotency-Key must be ASCII"))?;
            headers.idempotency_key = Some(key.to_owned());
        }
        if let Some(value) = parts.headers.get("traceparent")
            && let Ok(text) = value.to_str()
            && is_traceparent(text)
        {
            headers.traceparent = Some(text.to_owned());
        }
        Ok(Self(headers))
    }
}

/// W3C Trace Context says to ignore one that is not valid.
fn is_traceparent(value: &str) -> bool {
    let parts: Vec<_> = value.split('-').collect();
    parts.iter().map(|part| part.len()).eq([2, 32, 16, 2])
        && value
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
        && parts[0] != "ff"
        && parts[1..3]
            .iter()
            .all(|id| id.bytes().any(|digit| digit != b'0'))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Waiting {
    /// How many seconds to wait for the work to end.
    #[param(minimum = 0, maximum = 300)]
    pub wait: Option<f64>,
}

impl Waiting {
    pub fn until(&self, goal: Goal) -> Result<Wait> {
        let seconds = names::check_range(
            "`wait`",
            self.wait.unwrap_or(0.0),
            0.0,
            limits::WAIT_SECONDS.into(),
        )?;
        Ok(Wait {
            goal,
            limit: Duration::from_secs_f64(seconds),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InSnapshot {
    /// By default, the active one.
    pub snapshot: Option<String>,
}
