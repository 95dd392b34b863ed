//! For operators: probes, the state of the queue, sweeps and key rotation.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use setpiece_core::Refusal;
use setpiece_core::lifecycle::{Event, Line};
use setpiece_core::queue::Tally;
use setpiece_core::store::instances::Selection;
use utoipa::{IntoParams, ToSchema};

use crate::Api;
use crate::access::{Admin, Session};
use crate::extract::Query;
use crate::problem::Result;
use crate::view::Time;

#[derive(Serialize, ToSchema)]
pub struct Probe {
    ok: bool,
}

/// Whether the process runs
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, description = "It does", body = Probe)))]
pub async fn healthz() -> Json<Probe> {
    Json(Probe { ok: true })
}

/// Whether a request would be stored: not while the database takes no writes, nor during shutdown
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = 200, description = "It would", body = Probe)))]
pub async fn readyz(State(api): State<Arc<Api>>) -> Result<Json<Probe>> {
    match (api.stopping.is_cancelled(), api.queue.is_in_touch()) {
        (true, _) => Err(Refusal::Unavailable
            .because("shutting_down", "this process is shutting down")
            .into()),
        (_, false) => {
            Err(setpiece_core::Error::unavailable("its last write did not go through").into())
        }
        _ => Ok(Json(Probe { ok: true })),
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = QueueStatus)]
pub struct Status {
    pub version: String,
    pub database: String,
    /// The id of the master key that new values are encrypted with. For admins.
    pub key_id: Option<String>,
    pub live_instances: i64,
    pub leaks: i64,
    /// How many instances have ever expired.
    pub expired_total: i64,
    pub queued_ups: i64,
    pub queued_downs: i64,
    pub running_calls: i64,
    /// Asked for, and not ended.
    pub teardowns: i64,
    /// When the queued teardown that has waited longest was asked for.
    pub oldest_teardown_at: Option<Time>,
    /// A process has gone quiet, and its work is about to be taken over. Only an embedded command looks.
    pub awaits_recovery: bool,
    pub up_workers: usize,
    pub down_workers: usize,
    /// For admins.
    pub processes: Vec<Process>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub role: String,
    pub host: String,
    pub pid: i64,
    pub queues: Vec<String>,
    pub concurrency: i32,
    pub started_at: Time,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfApp {
    pub app: Option<String>,
}

/// The state of the queue and its workers
#[utoipa::path(get, path = "/v1/status", tag = "operations", params(OfApp), responses((status = 200, description = "For a CI token, of its own app", body = Status)))]
pub async fn status(session: Session, Query(of): Query<OfApp>) -> Result<Json<Status>> {
    let app_id = session
        .narrowed(of.app.as_deref())
        .await?
        .map(|app| app.row.id);
    let (store, is_admin) = (session.store(), session.scope().is_none());
    let tally = Tally::sum(&store.lanes(app_id).await?)?;
    let processes = store.live_processes().await?;
    let process = |row: &setpiece_core::store::entity::process::Model| Process {
        role: row.role.clone(),
        host: row.host.clone(),
        pid: row.pid,
        queues: [("up", row.works_ups), ("down", row.works_downs)]
            .into_iter()
            .filter(|(_, works)| *works)
            .map(|(name, _)| name.into())
            .collect(),
        concurrency: row.concurrency,
        started_at: row.started_at.into(),
    };
    Ok(Json(Status {
        version: env!("CARGO_PKG_VERSION").into(),
        database: store.describe().into(),
        key_id: store
            .vault
            .key_ids()
            .into_iter()
            .next()
            .filter(|_| is_admin),
        live_instances: tally.live,
        leaks: tally.leaks,
        expired_total: tally.totals.expired,
        queued_ups: tally.waiting_in(Line::Ups) + tally.waiting_in(Line::Refills),
        queued_downs: tally.waiting_in(Line::Downs),
        running_calls: tally.running,
        teardowns: tally.tearing_down,
        oldest_teardown_at: if tally.waiting_in(Line::Downs) > 0 {
            store.oldest_teardown(app_id).await?.map(Time::from)
        } else {
            None
        },
        awaits_recovery: session.api.is_embedded && store.awaits_recovery().await?,
        up_workers: processes.iter().filter(|process| process.works_ups).count(),
        down_workers: processes
            .iter()
            .filter(|process| process.works_downs)
            .count(),
        processes: processes.iter().filter(|_| is_admin).map(process).collect(),
    }))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Sweep {
    /// Instances whose teardown was asked for because their time was over.
    pub expired: usize,
    /// Teardowns that were waiting after a failure, and are now due.
    pub retried: usize,
    /// Finished instances that were past retention.
    pub pruned: usize,
}

/// Queue all overdue teardowns now, and prune
#[utoipa::path(post, path = "/v1/sweep", tag = "operations", responses((status = 200, description = "What was done", body = Sweep)))]
pub async fn sweep(Admin(session): Admin) -> Result<Json<Sweep>> {
    let now = session.store().now();
    let retried = session
        .queue()
        .tell_all(Selection::waiting_teardowns(), |instance| {
            (instance.due_at > Some(now)).then_some(Event::DownAsked {
                owner: instance.owner,
            })
        });
    let retried = retried.await?.len();
    let (expired, pruned) = session.queue().sweep().await?;
    Ok(Json(Sweep {
        expired,
        retried,
        pruned,
    }))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    pub key_id: String,
    /// How many stored values were encrypted anew.
    pub values: u64,
}

/// Encrypt all that is stored with the current master key, so that the others can go
#[utoipa::path(post, path = "/v1/keys/rotate", tag = "operations", responses((status = 200, description = "Done", body = Rotation)))]
pub async fn rotate_keys(Admin(session): Admin) -> Result<Json<Rotation>> {
    Ok(Json(Rotation {
        values: session.store().reseal().await?,
        key_id: session.store().vault.key_ids().remove(0),
    }))
}
