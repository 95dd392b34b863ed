//! A dry run: `up`, then `down` at once.

use axum::Json;
use setpiece_queue::use_cases::dry_runs::{self, DryRun};
use setpiece_queue::use_cases::provision::InstanceRequest;

use crate::access::AnyToken;
use crate::extract::{Body, Path};
use crate::problem::Result;

/// Bring a scenario up and tear it down
#[utoipa::path(post, path = "/v1/apps/{app}/dry-runs", tag = "instances", params(("app" = String, Path)), request_body = InstanceRequest,
    responses((status = 200, description = "How it went", body = DryRun)))]
pub async fn dry_run(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Body(asked): Body<InstanceRequest>,
) -> Result<Json<DryRun>> {
    Ok(Json(dry_runs::dry_run(&session, &app, asked).await?))
}
