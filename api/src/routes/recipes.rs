//! Uploads, and the scenarios that they make.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use setpiece_queue::use_cases::apps;
use setpiece_queue::use_cases::recipes::{self, Scenario, Upload};
use utoipa::ToSchema;

use crate::access::AnyToken;
use crate::extract::{Body, InSnapshot, Path, Query, RawBody};
use crate::problem::Result;

/// The paths under which planners upload. In each, the setup's id is the app's name.
pub const PLANNER_SETUPS: [&str; 2] = ["/setups/{app}", "/v1/setup/setups/{app}"];

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewSetup {
    /// The app's name.
    pub application_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct Setup {
    pub id: String,
}

/// Upload a recipe file
#[utoipa::path(post, path = "/v1/apps/{app}/recipes", tag = "recipes", params(("app" = String, Path), InSnapshot), request_body = Value,
    responses((status = 200, description = "What was stored", body = Upload)))]
pub async fn upload_recipes(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Query(to): Query<InSnapshot>,
    RawBody(file): RawBody,
) -> Result<Json<Upload>> {
    Ok(Json(
        recipes::upload(&session, &app, to.snapshot.as_deref(), file).await?,
    ))
}

/// Get the id that a planner uploads to
#[utoipa::path(post, path = "/v1/setup/setups", tag = "recipes", request_body = NewSetup, responses((status = 201, description = "The setup", body = Setup)))]
pub async fn create_setup(
    AnyToken(session): AnyToken,
    Body(new): Body<NewSetup>,
) -> Result<(StatusCode, Json<Setup>)> {
    let app = apps::get(&session, &new.application_id).await?;
    Ok((StatusCode::CREATED, Json(Setup { id: app.name })))
}

/// After its recipes, a planner sends its other files and then its status. Setpiece has no use for
/// either, but the planner fails unless they are accepted.
pub async fn accept_and_ignore(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    _: RawBody,
) -> Result<Json<serde_json::Value>> {
    apps::get(&session, &app).await?;
    Ok(Json(serde_json::json!({ "ok": true, "stored": false })))
}

/// List a snapshot's scenarios
#[utoipa::path(get, path = "/v1/apps/{app}/scenarios", tag = "recipes", params(("app" = String, Path), InSnapshot),
    responses((status = 200, description = "By name", body = Vec<Scenario>)))]
pub async fn list_scenarios(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Query(of): Query<InSnapshot>,
) -> Result<Json<Vec<Scenario>>> {
    Ok(Json(
        recipes::list_scenarios(&session, &app, of.snapshot.as_deref()).await?,
    ))
}
