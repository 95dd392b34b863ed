//! Errors as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use setpiece_core::error::RecipeProblem;
use setpiece_core::{Error, Refusal, json};
use utoipa::ToSchema;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    /// Stable, for programs.
    pub code: String,
    pub detail: String,
    /// Each thing that is wrong with a recipe file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<RecipeProblem>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        Self {
            title,
            status: status.as_u16(),
            code: code.into(),
            detail: detail.into(),
            problems: Vec::new(),
        }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The manual explains these by their code.
        if matches!(self.status, 403 | 409 | 424 | 429) {
            write!(f, "{} ({})", self.detail, self.code)
        } else {
            f.write_str(&self.detail)
        }
    }
}

impl std::error::Error for Problem {}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Refused { kind, code, .. } => Self::new(status_of(kind), code, detail),
            Error::Recipes(problems) => Self {
                problems,
                ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_recipes", detail)
            },
            Error::Database(_) => {
                tracing::warn!("{detail}");
                Error::unavailable("the log has the cause").into()
            }
            _ => {
                tracing::error!("{detail}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", detail)
            }
        }
    }
}

fn status_of(refusal: Refusal) -> StatusCode {
    match refusal {
        Refusal::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        Refusal::Unauthorized => StatusCode::UNAUTHORIZED,
        Refusal::Forbidden => StatusCode::FORBIDDEN,
        Refusal::NotFound => StatusCode::NOT_FOUND,
        Refusal::Conflict | Refusal::Stale => StatusCode::CONFLICT,
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::TooMany => StatusCode::TOO_MANY_REQUESTS,
        // Not 502: callers take a 5xx for a fault of this server, and try again.
        Refusal::Endpoint => StatusCode::FAILED_DEPENDENCY,
        Refusal::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (
            self.status(),
            [(header::CONTENT_TYPE, "application/problem+json")],
            json::text(&self),
        )
            .into_response();
        let headers = response.headers_mut();
        if self.status == 401 {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if matches!(self.status, 429 | 503) {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
