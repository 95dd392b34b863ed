//! An app's deployments.

use axum::Json;
use axum::http::StatusCode;
use setpiece_core::sdk::Schema;
use setpiece_queue::Goal;
use setpiece_queue::use_cases::calls::{self, Call};
use setpiece_queue::use_cases::deployments::{self, Deployment, DeploymentSettings, Reset};
use setpiece_queue::use_cases::named_urls;
use setpiece_queue::use_cases::previews::EndpointAt;
use setpiece_store::Removal;

use crate::access::{AdminToken, AnyToken};
use crate::extract::{Body, Path, Query, Waiting};
use crate::problem::Result;

/// Add a deployment, or change the one of that name, if it answers `discover`
#[utoipa::path(post, path = "/v1/apps/{app}/deployments", tag = "deployments", params(("app" = String, Path)), request_body = DeploymentSettings,
    responses((status = 201, description = "The deployment", body = Deployment)))]
pub async fn add_deployment(
    AdminToken(admin): AdminToken,
    Path(app): Path<String>,
    Body(settings): Body<DeploymentSettings>,
) -> Result<(StatusCode, Json<Deployment>)> {
    let created = deployments::add(&admin, &app, settings).await?;
    Ok((StatusCode::CREATED, Json(created)))
}

/// List an app's deployments
#[utoipa::path(get, path = "/v1/apps/{app}/deployments", tag = "deployments", params(("app" = String, Path)),
    responses((status = 200, description = "Oldest first", body = Vec<Deployment>)))]
pub async fn list_deployments(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
) -> Result<Json<Vec<Deployment>>> {
    Ok(Json(deployments::list(&session, &app).await?))
}

/// Tear down a deployment's instances, then remove it
#[utoipa::path(delete, path = "/v1/apps/{app}/deployments/{name}", tag = "deployments", params(("app" = String, Path), ("name" = String, Path), Waiting),
    responses((status = 200, description = "Removed", body = Deployment), (status = 202, description = "Closed. A sweep removes it once the teardowns have ended", body = Deployment)))]
pub async fn remove_deployment(
    AdminToken(admin): AdminToken,
    Path((app, name)): Path<(String, String)>,
    Query(waiting): Query<Waiting>,
) -> Result<(StatusCode, Json<Deployment>)> {
    let wait = waiting.until(Goal::Settled)?;
    let (deployment, removal) = deployments::remove(&admin, &app, &name, wait).await?;
    let status = match removal {
        Removal::Done => StatusCode::OK,
        Removal::StillInUse => StatusCode::ACCEPTED,
    };
    Ok((status, Json(deployment)))
}

/// Forget a deployment's instances with no `down`, after its database was wiped
#[utoipa::path(post, path = "/v1/apps/{app}/deployments/{name}/reset", tag = "deployments", params(("app" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "What was done", body = Reset)))]
pub async fn reset_deployment(
    AdminToken(admin): AdminToken,
    Path((app, name)): Path<(String, String)>,
) -> Result<Json<Reset>> {
    Ok(Json(deployments::reset(&admin, &app, &name).await?))
}

/// Find the deployment at a URL, or add it as a preview
#[utoipa::path(put, path = "/v1/apps/{app}/previews", tag = "deployments", params(("app" = String, Path)), request_body = EndpointAt,
    responses((status = 200, description = "The deployment", body = Deployment)))]
pub async fn find_or_add_deployment(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Body(at): Body<EndpointAt>,
) -> Result<Json<Deployment>> {
    Ok(Json(named_urls::find_or_add(&session, &app, &at).await?))
}

/// Ask a deployment which models it knows
#[utoipa::path(post, path = "/v1/apps/{app}/deployments/{name}/discover", tag = "deployments", params(("app" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "What it answered", body = Schema)))]
pub async fn discover(
    AnyToken(session): AnyToken,
    Path((app, name)): Path<(String, String)>,
) -> Result<Json<Schema>> {
    Ok(Json(deployments::discover(&session, &app, &name).await?))
}

/// List a deployment's calls that belong to no instance
#[utoipa::path(get, path = "/v1/apps/{app}/deployments/{name}/calls", tag = "deployments", params(("app" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "The last 200 calls, oldest first", body = Vec<Call>)))]
pub async fn deployment_calls(
    AnyToken(session): AnyToken,
    Path((app, name)): Path<(String, String)>,
) -> Result<Json<Vec<Call>>> {
    Ok(Json(calls::of_deployment(&session, &app, &name).await?))
}
