//! Snapshots: labels that each point at one upload of recipes.

use axum::Json;
use serde::Deserialize;
use setpiece_queue::use_cases::apps::App;
use setpiece_queue::use_cases::snapshots::{self, Diff, Snapshot};
use utoipa::IntoParams;

use crate::access::AnyToken;
use crate::extract::{Path, Query};
use crate::problem::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Base {
    /// By default, the active snapshot.
    from: Option<String>,
}

/// List an app's snapshots
#[utoipa::path(get, path = "/v1/apps/{app}/snapshots", tag = "recipes", params(("app" = String, Path)),
    responses((status = 200, description = "Newest first", body = Vec<Snapshot>)))]
pub async fn list_snapshots(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
) -> Result<Json<Vec<Snapshot>>> {
    Ok(Json(snapshots::list(&session, &app).await?))
}

/// Make a snapshot the pending one. A new one starts as a copy of the active one
#[utoipa::path(post, path = "/v1/apps/{app}/snapshots/{id}/begin", tag = "recipes", params(("app" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The app", body = App)))]
pub async fn begin_snapshot(
    AnyToken(session): AnyToken,
    Path((app, id)): Path<(String, String)>,
) -> Result<Json<App>> {
    Ok(Json(snapshots::begin(&session, &app, &id).await?))
}

/// Make a snapshot the active one
#[utoipa::path(post, path = "/v1/apps/{app}/snapshots/{id}/activate", tag = "recipes", params(("app" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The app", body = App)))]
pub async fn activate_snapshot(
    AnyToken(session): AnyToken,
    Path((app, id)): Path<(String, String)>,
) -> Result<Json<App>> {
    Ok(Json(snapshots::activate(&session, &app, &id).await?))
}

/// Compare a snapshot with another
#[utoipa::path(get, path = "/v1/apps/{app}/snapshots/{id}/diff", tag = "recipes", params(("app" = String, Path), ("id" = String, Path), Base),
    responses((status = 200, description = "What changes on the way to this snapshot", body = Diff)))]
pub async fn diff_snapshots(
    AnyToken(session): AnyToken,
    Path((app, to)): Path<(String, String)>,
    Query(base): Query<Base>,
) -> Result<Json<Diff>> {
    Ok(Json(
        snapshots::diff(&session, &app, base.from.as_deref(), &to).await?,
    ))
}
