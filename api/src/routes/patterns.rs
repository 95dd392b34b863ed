//! The preview URLs that CI tokens may name.

use axum::Json;
use axum::http::StatusCode;
use setpiece_queue::use_cases::patterns::{self, NewPattern, Pattern};

use crate::access::{AdminToken, AnyToken};
use crate::extract::{Body, Path};
use crate::problem::Result;

/// Allow a pattern, or replace its secret and headers
#[utoipa::path(post, path = "/v1/apps/{app}/patterns", tag = "deployments", params(("app" = String, Path)), request_body = NewPattern,
    responses((status = 201, description = "The pattern", body = Pattern)))]
pub async fn add_pattern(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
    Body(new): Body<NewPattern>,
) -> Result<(StatusCode, Json<Pattern>)> {
    let created = patterns::add(&admin, &app, new).await?;
    Ok((StatusCode::CREATED, Json(created)))
}

/// List an app's patterns
#[utoipa::path(get, path = "/v1/apps/{app}/patterns", tag = "deployments", params(("app" = String, Path)),
    responses((status = 200, description = "In the order in which they are tried", body = Vec<Pattern>)))]
pub async fn list_patterns(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
) -> Result<Json<Vec<Pattern>>> {
    Ok(Json(patterns::list(&session, &app).await?))
}

/// Remove a pattern. Its previews take no more ups
#[utoipa::path(delete, path = "/v1/apps/{app}/patterns/{pattern}", tag = "deployments", params(("app" = String, Path), ("pattern" = String, Path)),
    responses((status = 200, description = "The pattern that was removed", body = Pattern)))]
pub async fn remove_pattern(
    AdminToken(admin): AdminToken,
    Path((app, pattern)): Path<(String, String)>,
) -> Result<Json<Pattern>> {
    Ok(Json(patterns::remove(&admin, &app, &pattern).await?))
}
