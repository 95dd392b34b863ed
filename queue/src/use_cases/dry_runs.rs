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
use super::view::{Instance, Subject, SubjectKind};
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

/// Most dry runs have ended within this time.
const USUAL_LENGTH: Duration = Duration::from_secs(2);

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

/// Starts a dry run, and returns its instance's id once it has ended or has turned out to be slow.
pub async fn start(session: &Session, app: &str, asked: InstanceRequest) -> Result<InstanceId> {
    let request = as_dry_run(asked);
    let headers = RequestHeaders::default();
    let id = provision_instance(session, app, &request, headers, Wait::NO)
        .await?
        .id;
    let session = session.clone();
    let finishing = tokio::spawn(async move {
        session.queue().watch(id, None, UP).await?;
        tear_down_instance(&session, id, DOWN).await
    });
    // If that fails, the instance expires, and its page tells what went wrong.
    _ = tokio::time::timeout(USUAL_LENGTH, finishing).await;
    Ok(id)
}

/// A dry run's instance, and what is amiss between its recipe and its endpoint's models.
pub async fn with_warnings(session: &Session, id: InstanceId) -> Result<(Instance, Vec<String>)> {
    let store = session.store();
    let instance = store.instance(id, session.scope()).await?;
    let deployment = store.current_deployment(&instance).await?;
    let recipe = store.recipe(instance.origin.recipe_id).await?;
    let warnings = deployment.schema(&store.vault)?.warnings(&recipe);
    Ok((Instance::summary(store, &instance).await?, warnings))
}

/// The instance of a scenario's last dry run, if it is still kept.
pub async fn last(session: &Session, app: &str, scenario: &str) -> Result<Option<Instance>> {
    let store = session.store();
    let app_id = session.app(app).await?.info.id;
    let Some(id) = store.last_dry_run(app_id, scenario).await? else {
        return Ok(None);
    };
    let instance = store.instance(id, None).await?;
    Ok(Some(Instance::summary(store, &instance).await?))
}

fn as_dry_run(asked: InstanceRequest) -> InstanceRequest {
    InstanceRequest {
        subject: Some(Subject::new(SubjectKind::DryRun, Uuid::new_v4())),
        ttl_seconds: Some(TTL_SECONDS),
        heartbeat: false,
        ..asked
    }
}

async fn up_and_down(session: Session, app: String, asked: InstanceRequest) -> Result<DryRun> {
    let store = session.store();
    let request = as_dry_run(asked);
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
