//! For operators: probes, the state of the queue, sweeps and key rotation.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use setpiece_core::Refusal;
use setpiece_queue::use_cases::operations::{self, Rotation, Status};
use setpiece_scheduler::Sweep;
use utoipa::{IntoParams, ToSchema};

use crate::access::{AdminToken, AnyToken};
use crate::extract::Query;
use crate::problem::Result;
use crate::state::Api;

#[derive(Serialize, ToSchema)]
pub struct Probe {
    ok: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfApp {
    /// Only this app's figures.
    app: Option<String>,
}

/// Whether the process runs
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, description = "It does", body = Probe)))]
pub async fn healthz() -> Json<Probe> {
    Json(Probe { ok: true })
}

/// Whether a request would be stored: not while the database takes no writes, nor during shutdown
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = 200, description = "It would", body = Probe)))]
pub async fn readyz(State(api): State<Arc<Api>>) -> Result<Json<Probe>> {
    if api.stopping.is_cancelled() {
        return Err(Refusal::Unavailable
            .because("shutting_down", "this process is shutting down")
            .into());
    }
    api.service.queue.check_ready()?;
    Ok(Json(Probe { ok: true }))
}

/// The state of the queue and its workers
#[utoipa::path(get, path = "/v1/status", tag = "operations", params(OfApp), responses((status = 200, description = "For a CI token, of its own app", body = Status)))]
pub async fn status(AnyToken(session): AnyToken, Query(of): Query<OfApp>) -> Result<Json<Status>> {
    Ok(Json(operations::status(&session, of.app.as_deref()).await?))
}

/// Queue all overdue teardowns now, and prune
#[utoipa::path(post, path = "/v1/sweep", tag = "operations", responses((status = 200, description = "What was done", body = Sweep)))]
pub async fn sweep(_: AdminToken, State(api): State<Arc<Api>>) -> Result<Json<Sweep>> {
    Ok(Json(
        setpiece_scheduler::sweep_with_retries(&api.service.queue).await?,
    ))
}

/// Encrypt all that is stored with the current master key, so that the others can go
#[utoipa::path(post, path = "/v1/keys/rotate", tag = "operations", responses((status = 200, description = "Done", body = Rotation)))]
pub async fn rotate_keys(AdminToken(admin): AdminToken) -> Result<Json<Rotation>> {
    Ok(Json(operations::rotate_keys(&admin).await?))
}
