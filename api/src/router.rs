//! Puts the routes and the dashboard together.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use setpiece_queue::Queue;
use setpiece_queue::use_cases::Service;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::problem::Problem;
use crate::state::Api;
use crate::{dashboard, routes};

/// The whole API on this queue. It reports that it is not ready once `stopping` is cancelled.
pub fn router(queue: Queue, stopping: CancellationToken) -> Router {
    let api = Arc::new(Api {
        service: Service::new(queue),
        stopping,
    });
    Router::from(routes::all())
        .route("/openapi.json", get(async || Json(routes::describe())))
        .merge(dashboard::router(&api))
        .route_layer(from_fn(in_span))
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .with_state(api)
}

/// What is logged while a request is handled says which request that was. The span is made only at
/// the level `debug`, since it costs each request a few percent.
async fn in_span(request: Request, next: Next) -> Response {
    let span =
        tracing::debug_span!("request", method = %request.method(), path = request.uri().path());
    next.run(request).instrument(span).await
}

async fn no_such_route() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "not_found",
        "there is no such route; /openapi.json lists them",
    )
}

async fn no_such_method() -> Problem {
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "method_not_allowed",
        "this route does not take that method",
    )
}
