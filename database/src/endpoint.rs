//! The built-in endpoint: the SDK protocol over a [`Database`].

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use ring::hmac;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::database::Database;
use crate::discover::about;
use crate::error::{Error, Result};

/// A `down` sends back the whole reply to `up`, which Setpiece accepts up to 64 MiB.
const LARGEST_BODY: usize = 65 << 20;

struct Endpoint {
    database: Database,
    key: hmac::Key,
    deadline: Option<Duration>,
}

/// Unknown fields are ignored, among them the `refs` and the `refsToken` of a `down`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    action: String,
    test_run_id: Option<String>,
    create: Option<Map<String, Value>>,
}

/// A router that answers the SDK protocol at every path, to calls that are signed with `secret`.
///
/// With a `deadline`, each `up` sets one that long from then, which its owner must
/// [renew](Database::renew). Give none where a server's queue owns the instances.
pub fn router(database: Database, secret: &str, deadline: Option<Duration>) -> Router {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    Router::new()
        .fallback(post(answer))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(Arc::new(Endpoint {
            database,
            key,
            deadline,
        }))
}

async fn answer(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let signature = headers
        .get("x-signature")
        .and_then(|header| hex::decode(header).ok());
    if hmac::verify(&endpoint.key, &body, &signature.unwrap_or_default()).is_err() {
        return refusal(
            StatusCode::UNAUTHORIZED,
            "INVALID_SIGNATURE",
            "the signature is missing or wrong",
        );
    }
    match endpoint.run(&body).await {
        Ok(reply) => Json(reply).into_response(),
        Err(error) => {
            let (status, code) = status_and_code(&error);
            refusal(status, code, &error.to_string())
        }
    }
}

impl Endpoint {
    async fn run(&self, body: &[u8]) -> Result<Value> {
        let request: Request = serde_json::from_slice(body)
            .map_err(|error| Error::Recipe(format!("cannot read the request: {error}")))?;
        let missing = |field: &str| Error::Recipe(format!("`{}` needs `{field}`", request.action));
        let id = request
            .test_run_id
            .as_deref()
            .ok_or_else(|| missing("testRunId"));
        let mut reply = about();
        match request.action.as_str() {
            "discover" => return self.database.discover().await,
            "up" => {
                let (id, create) = (
                    id?,
                    request.create.as_ref().ok_or_else(|| missing("create"))?,
                );
                reply["auth"] = Value::Null;
                reply["refs"] = self.database.up(id, create, self.deadline).await?.into();
                // The protocol has a token, but the journal holds all that a `down` needs.
                reply["refsToken"] = format!("journal:{id}").into();
            }
            "down" => {
                reply["teardown"] = json!(self.database.down(id?).await?);
                reply["ok"] = true.into();
            }
            _ => {
                return Err(Error::Recipe(
                    "`action` must be discover, up or down".into(),
                ));
            }
        }
        Ok(reply)
    }
}

fn status_and_code(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::Recipe(_) | Error::Collision(_) => (StatusCode::BAD_REQUEST, "INVALID_BODY"),
        Error::NotAllowed(_) => (StatusCode::FORBIDDEN, "DATABASE_NOT_ALLOWED"),
        Error::Ended(_) => (StatusCode::CONFLICT, "ALREADY_TORN_DOWN"),
        Error::Waiting(_) => (StatusCode::CONFLICT, "TEARDOWN_WAITING"),
        Error::Kept(_) => (StatusCode::CONFLICT, "ROW_KEPT"),
        Error::Settings(_) => (StatusCode::INTERNAL_SERVER_ERROR, "INVALID_SETTINGS"),
        Error::Address(_) | Error::Connect { .. } => {
            (StatusCode::SERVICE_UNAVAILABLE, "DATABASE_UNREACHABLE")
        }
        Error::Statement { .. } | Error::Journal(_) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "DATABASE_ERROR")
        }
    }
}

fn refusal(status: StatusCode, code: &str, error: &str) -> Response {
    (status, Json(json!({"error": error, "code": code}))).into_response()
}
