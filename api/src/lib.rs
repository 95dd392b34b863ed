//! The HTTP API and the dashboard.

mod access;
mod dashboard;
mod extract;
pub mod onboarding;
pub mod problem;
pub mod provision;
pub mod routes;
pub mod view;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use setpiece_core::queue::{Queue, Role};
use setpiece_core::sdk;
use tokio_util::sync::CancellationToken;

use problem::Problem;

pub struct Api {
    queue: Queue,
    sdk: sdk::Client,
    /// Called only from inside a command's own process, by someone who has the database anyway.
    is_embedded: bool,
    stopping: CancellationToken,
}

pub fn router(queue: Queue, stopping: CancellationToken) -> Router {
    let api = Arc::new(Api {
        is_embedded: matches!(queue.role(), Role::Command | Role::Sweep),
        queue,
        sdk: sdk::Client::default(),
        stopping,
    });
    Router::from(routes::all())
        .route("/openapi.json", get(async || Json(routes::describe())))
        .merge(dashboard::router(&api))
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "not_found",
                "there is no such route; /openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this route does not take that method",
            )
        })
        .with_state(api)
}
