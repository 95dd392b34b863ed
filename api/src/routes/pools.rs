//! Warm pools.

use axum::Json;
use setpiece_queue::use_cases::pools::{self, Pool, PoolSettings};

use crate::access::{AdminToken, AnyToken};
use crate::extract::{Body, Path};
use crate::problem::Result;

/// List an app's warm pools
#[utoipa::path(get, path = "/v1/apps/{app}/pools", tag = "pools", params(("app" = String, Path)), responses((status = 200, description = "The pools", body = Vec<Pool>)))]
pub async fn list_pools(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
) -> Result<Json<Vec<Pool>>> {
    Ok(Json(pools::list(&session, &app).await?))
}

/// Keep instances of a scenario up ahead of requests
#[utoipa::path(put, path = "/v1/apps/{app}/pools/{scenario}", tag = "pools", params(("app" = String, Path), ("scenario" = String, Path)), request_body = PoolSettings,
    responses((status = 200, description = "All of the app's pools", body = Vec<Pool>)))]
pub async fn set_pool(
    AdminToken(admin): AdminToken,
    Path((app, scenario)): Path<(String, String)>,
    Body(wanted): Body<PoolSettings>,
) -> Result<Json<Vec<Pool>>> {
    Ok(Json(pools::set(&admin, &app, &scenario, wanted).await?))
}
