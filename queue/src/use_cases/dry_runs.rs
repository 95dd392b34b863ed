//! A dry run: `up`, then `down` at once.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::Status;
use setpiece_core::{Error, InstanceId, Result, limits};
use setpiece_store::CallError;
use tracing::Instrument;
use utoipa::ToSchema;
use uuid::Uuid;

use super::provision::{InstanceRequest, RequestHeaders, provision_instance};
use super::session::Session;
use super::teardown::tear_down_instance;
use super::view::{Subject, SubjectKind};
use crate::command::{Goal, Wait};

const UP: Wait = Wait {
    goal: Goal::UpEnded,
    limit: Duration::from_secs(limits::WAIT_SECONDS as u64),
};
const DOWN: Wait = Wait {
    goal: Goal::Settled,
    limit: Duration::from_secs(30),
};
/// The instance expires after this long, should this process die between the two.
const TTL_SECONDS: u32 = 60;

/// How a dry run went.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DryRun {
    /// The scenario's name.
    pub scenario: String,
    /// Whether it both came up and went down.
    pub ok: bool,
    /// The instance that was made for it.
    #[schema(value_type = Uuid)]
    pub instance_id: InstanceId,
    /// `UP_FAILED` if `up` failed, and otherwise the instance's status after the teardown.
    pub status: Status,
    /// How long `up` took.
    pub up_ms: u64,
    /// How long the teardown took.
    pub down_ms: u64,
    /// Its `up` may have made rows, and no token came back to remove them with.
    pub possible_leak: bool,
    /// What went wrong.
    pub error: Option<CallError>,
    /// Fields of the recipe that the endpoint does not list, and required ones that it lacks.
    pub warnings: Vec<String>,
}

/// Brings a scenario up and tears it down. The request's subject and lifetime are replaced.
pub async fn dry_run(session: &Session, app: &str, asked: InstanceRequest) -> Result<DryRun> {
    // A task of its own, so that the teardown follows even if the caller hangs up.
    let running =
        tokio::spawn(up_and_down(session.clone(), app.to_owned(), asked).in_current_span());
    running
        .await
        .map_err(|_| Error::Corrupt("the dry run was cut off".into()))?
}

async fn up_and_down(session: Session, app: String, asked: InstanceRequest) -> Result<DryRun> {
    let store = session.store();
    let request = InstanceRequest {
        subject: Some(Subject::new(SubjectKind::DryRun, Uuid::new_v4())),
        ttl_seconds: Some(TTL_SECONDS),
        heartbeat: false,
        ..asked
    };
    let started = Instant::now();
    let up = provision_instance(&session, &app, &request, RequestHeaders::default(), UP).await?;
    let up_time = started.elapsed();
    let down = tear_down_instance(&session, up.id, DOWN).await?;
    let down_time = started.elapsed() - up_time;

    let deployment = store.current_deployment(&up).await?;
    let recipe = store.recipe(up.origin.recipe_id).await?;
    Ok(DryRun {
        scenario: request.scenario,
        ok: up.status == Status::UpSuccess && down.status == Status::DownSuccess,
        instance_id: up.id,
        status: if up.status == Status::UpFailed {
            up.status
        } else {
            down.status
        },
        up_ms: up_time.as_millis() as u64,
        down_ms: down_time.as_millis() as u64,
        possible_leak: down.is_possible_leak(),
        error: store.open_fault(down.id, down.error.as_ref())?,
        warnings: deployment.schema(&store.vault)?.warnings(&recipe),
    })
}
