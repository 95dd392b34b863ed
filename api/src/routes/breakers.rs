//! An app's breakers.

use axum::Json;
use setpiece_queue::use_cases::breakers::{self, Breaker, BreakerFilter};

use crate::access::{AdminToken, AnyToken};
use crate::extract::{Path, Query};
use crate::problem::Result;

/// List the recipes whose ups fail unsent, because the last ones failed alike
#[utoipa::path(get, path = "/v1/apps/{app}/breakers", tag = "leaks", params(("app" = String, Path)),
    responses((status = 200, description = "The open breakers", body = Vec<Breaker>)))]
pub async fn list_breakers(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
) -> Result<Json<Vec<Breaker>>> {
    Ok(Json(breakers::list(&session, &app).await?))
}

/// Close breakers, so that their ups are sent again
#[utoipa::path(delete, path = "/v1/apps/{app}/breakers", tag = "leaks", params(("app" = String, Path), BreakerFilter),
    responses((status = 200, description = "Those that were open", body = Vec<Breaker>)))]
pub async fn reset_breakers(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
    Query(which): Query<BreakerFilter>,
) -> Result<Json<Vec<Breaker>>> {
    Ok(Json(breakers::reset(&admin, &app, &which).await?))
}
