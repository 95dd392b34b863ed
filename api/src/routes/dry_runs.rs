//! A dry run: `up`, then `down` at once.

use std::time::{Duration, Instant};

use axum::Json;
use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::Status;
use setpiece_core::queue::{Goal, Wait};
use setpiece_core::store::calls::CallError;
use setpiece_core::{Error, InstanceId, limits};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::access::Session;
use crate::extract::{Body, Path};
use crate::problem::Result;
use crate::provision::{Delivery, InstanceRequest};
use crate::view::{Subject, SubjectKind};

const UP: Wait = Wait {
    goal: Goal::UpEnded,
    limit: Duration::from_secs(limits::WAIT_SECONDS as u64),
};
const DOWN: Wait = Wait {
    goal: Goal::Settled,
    limit: Duration::from_secs(30),
};
/// Should this process die between the two.
const TTL_SECONDS: u32 = 60;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DryRunRequest {
    pub scenario: String,
    pub deployment: Option<String>,
    pub snapshot: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DryRun {
    pub scenario: String,
    pub ok: bool,
    #[schema(value_type = Uuid)]
    pub instance_id: InstanceId,
    pub status: Status,
    pub up_ms: u64,
    pub down_ms: u64,
    pub possible_leak: bool,
    pub error: Option<CallError>,
    /// Fields of the recipe that the endpoint does not list.
    pub warnings: Vec<String>,
}

/// Bring a scenario up and tear it down
#[utoipa::path(post, path = "/v1/apps/{app}/dry-runs", tag = "instances", params(("app" = String, Path)), request_body = DryRunRequest,
    responses((status = 200, description = "How it went", body = DryRun)))]
pub async fn dry_run(
    session: Session,
    Path(app): Path<String>,
    Body(asked): Body<DryRunRequest>,
) -> Result<Json<DryRun>> {
    // A task of its own, so that the teardown follows even if the caller hangs up.
    tokio::spawn(up_and_down(session, app, asked))
        .await
        .map_err(|_| Error::Corrupt("the dry run was cut off".into()))?
        .map(Json)
}

async fn up_and_down(
    session: Session,
    app: String,
    DryRunRequest {
        scenario,
        deployment,
        snapshot,
    }: DryRunRequest,
) -> Result<DryRun> {
    let (store, started) = (session.store(), Instant::now());
    let subject = Some(Subject {
        kind: SubjectKind::DryRun,
        id: Uuid::new_v4().to_string(),
    });
    let asked = InstanceRequest {
        scenario,
        deployment,
        snapshot,
        subject,
        ttl_seconds: Some(TTL_SECONDS),
        ..InstanceRequest::default()
    };
    let up = session
        .provision(&app, &asked, Delivery::default(), UP)
        .await?;
    let up_time = started.elapsed();
    let down = session
        .queue()
        .tell(up.id, None, session.down_asked(DOWN), DOWN)
        .await?;
    let down_time = started.elapsed() - up_time;

    let deployment = store.current_deployment(&up).await?;
    let warnings = deployment
        .schema(&store.vault)?
        .warnings(&store.recipe(up.recipe_id).await?.structure);
    Ok(DryRun {
        scenario: asked.scenario,
        ok: up.status == Status::UpSuccess && down.status == Status::DownSuccess,
        instance_id: up.id,
        status: if up.status == Status::UpFailed {
            up.status
        } else {
            down.status
        },
        up_ms: up_time.as_millis() as u64,
        down_ms: down_time.as_millis() as u64,
        possible_leak: down.possible_leak,
        error: store.last_error(&down)?,
        warnings,
    })
}
