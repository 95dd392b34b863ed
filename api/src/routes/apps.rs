//! Apps and their shared secrets.

use axum::Json;
use axum::http::StatusCode;
use setpiece_queue::use_cases::apps::{self, App, AppLimits, NewApp, NewSecret};

use crate::access::{AdminToken, AnyToken};
use crate::extract::{Body, Path};
use crate::problem::Result;

/// Add an app, if its endpoint answers `discover`
#[utoipa::path(post, path = "/v1/apps", tag = "apps", request_body = NewApp, responses((status = 201, description = "The app", body = App)))]
pub async fn add_app(
    AdminToken(admin): AdminToken,
    Body(new): Body<NewApp>,
) -> Result<(StatusCode, Json<App>)> {
    let created = apps::add(&admin, new).await?;
    Ok((StatusCode::CREATED, Json(created)))
}

/// List apps
#[utoipa::path(get, path = "/v1/apps", tag = "apps", responses((status = 200, description = "For a CI token, its own app", body = Vec<App>)))]
pub async fn list_apps(AnyToken(session): AnyToken) -> Result<Json<Vec<App>>> {
    Ok(Json(apps::list(&session).await?))
}

/// Get an app
#[utoipa::path(get, path = "/v1/apps/{app}", tag = "apps", params(("app" = String, Path)), responses((status = 200, description = "The app", body = App)))]
pub async fn get_app(AnyToken(session): AnyToken, Path(app): Path<String>) -> Result<Json<App>> {
    Ok(Json(apps::get(&session, &app).await?))
}

/// Set an app's cap on live instances
#[utoipa::path(put, path = "/v1/apps/{app}/limits", tag = "apps", params(("app" = String, Path)), request_body = AppLimits,
    responses((status = 200, description = "The app", body = App)))]
pub async fn set_limits(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
    Body(limits): Body<AppLimits>,
) -> Result<Json<App>> {
    Ok(Json(apps::set_limits(&admin, &app, limits).await?))
}

/// Replace an app's shared secret
#[utoipa::path(put, path = "/v1/apps/{app}/secret", tag = "apps", params(("app" = String, Path)), request_body = NewSecret,
    responses((status = 200, description = "The app", body = App)))]
pub async fn rotate_secret(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
    Body(new): Body<NewSecret>,
) -> Result<Json<App>> {
    Ok(Json(apps::rotate_secret(&admin, &app, new).await?))
}

/// Remove an app that has no live instance and no open leak
#[utoipa::path(delete, path = "/v1/apps/{app}", tag = "apps", params(("app" = String, Path)), responses((status = 200, description = "The app that was removed", body = App)))]
pub async fn remove_app(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
) -> Result<Json<App>> {
    Ok(Json(apps::remove(&admin, &app).await?))
}
