//! For operators: the state of the queue, its history, and key rotation.

use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use setpiece_core::{Result, Timestamp};
use setpiece_store::queue::{Lane, Totals};
use utoipa::ToSchema;

use super::session::{Admin, Session};
use super::view::Time;
use super::{audit, breakers};

/// A scheduler that is being restarted is back by then.
const SWEEP_GRACE: Duration = Duration::from_secs(30);

/// The state of the queue and its workers.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = QueueStatus)]
pub struct Status {
    /// The release of Setpiece that answers.
    pub version: String,
    /// Which kind of database it has.
    pub database: String,
    /// The id of the master key that new values are encrypted with. For admins.
    pub key_id: Option<String>,
    /// Instances that were asked for and are not torn down.
    pub live_instances: i64,
    /// Open leaks.
    pub leaks: i64,
    /// How many instances have ever expired.
    pub expired_total: i64,
    /// Ups that wait for a worker.
    pub queued_ups: i64,
    /// Downs that wait for a worker or for their next try.
    pub queued_downs: i64,
    /// SDK calls in flight.
    pub running_calls: i64,
    /// Teardowns that were asked for and have not ended.
    pub teardowns: i64,
    /// Those of them that have failed, and are still being tried.
    #[serde(default)]
    pub failing_teardowns: i64,
    /// Recipes whose ups fail unsent, because the last ones failed alike.
    #[serde(default)]
    pub open_breakers: usize,
    /// When the oldest teardown that has not ended was asked for.
    pub oldest_teardown_at: Option<Time>,
    /// When the `up` that has waited longest for a worker was asked for.
    pub oldest_up_at: Option<Time>,
    /// Since when an instance's time has been over, with no teardown asked for.
    pub oldest_overdue_at: Option<Time>,
    /// No scheduler has ever swept, or its next sweep is long overdue.
    #[serde(default)]
    pub lacks_scheduler: bool,
    /// The last write of the process that answers did not go through.
    #[serde(default)]
    pub cannot_write: bool,
    /// The present time on the database's clock, which all the times above are from.
    pub now: Option<Time>,
    /// A process has gone quiet, and its work is about to be taken over. Only an embedded command looks.
    pub awaits_recovery: bool,
    /// How many live processes send ups.
    pub up_workers: usize,
    /// How many live processes send downs.
    pub down_workers: usize,
    /// The live processes. For admins.
    pub processes: Vec<Process>,
}

/// A process that holds a lease.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    /// Which program it is, such as `server` or `worker`.
    pub role: String,
    /// The name of its machine.
    pub host: String,
    /// Its process id there.
    pub pid: i64,
    /// Which of `up` and `down` it sends.
    pub queues: Vec<String>,
    /// How many calls it makes at once.
    pub concurrency: i32,
    /// When it started.
    pub started_at: Time,
}

/// The result of a key rotation.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// The id of the key that everything is encrypted with now.
    pub key_id: String,
    /// How many stored values were encrypted anew.
    pub values: u64,
}

impl Status {
    /// How long ago one of its times was, or zero if there is none.
    pub fn age(&self, time: Option<Time>) -> Duration {
        let now = self.now.map_or_else(Utc::now, |now| now.0);
        time.and_then(|time| (now - time.0).to_std().ok())
            .unwrap_or_default()
    }
}

impl From<setpiece_store::Process> for Process {
    fn from(process: setpiece_store::Process) -> Self {
        let mut queues = Vec::new();
        if process.works_ups {
            queues.push("up".into());
        }
        if process.works_downs {
            queues.push("down".into());
        }
        Self {
            role: process.role,
            host: process.host,
            pid: process.pid,
            queues,
            concurrency: process.concurrency,
            started_at: process.started_at.into(),
        }
    }
}

/// The state of the queue for one app, or for all that the caller may see.
pub async fn status(session: &Session, app: Option<&str>) -> Result<Status> {
    let store = session.store();
    let app_id = session.app_of_list(app).await?.map(|app| app.info.id);
    let counters = Lane::sum(&store.lanes(app_id).await?);
    let gauges = counters.gauges;
    let processes = store.live_processes().await?;
    let delays = store.delays(app_id).await?;
    let next_sweep_at = store.next_sweep_at().await?;
    let mut open_breakers = breakers::list_all(session).await?;
    open_breakers.retain(|(of_app, _)| app.is_none_or(|wanted| wanted == of_app));
    let is_embedded = session.queue().role().is_embedded();
    let mut status = Status {
        version: env!("CARGO_PKG_VERSION").into(),
        database: store.describe().into(),
        key_id: None,
        live_instances: gauges.live,
        leaks: gauges.leaks,
        expired_total: counters.totals.expired,
        queued_ups: gauges.queued_ups + gauges.queued_refills,
        queued_downs: gauges.queued_downs,
        running_calls: gauges.running,
        teardowns: gauges.tearing_down,
        failing_teardowns: delays.failing_teardowns,
        open_breakers: open_breakers.len(),
        oldest_teardown_at: delays.oldest_teardown_at.map(Time::from),
        oldest_up_at: delays.oldest_up_at.map(Time::from),
        oldest_overdue_at: delays.oldest_overdue_at.map(Time::from),
        lacks_scheduler: next_sweep_at.is_none_or(|time| time + SWEEP_GRACE < store.now()),
        cannot_write: !is_embedded && session.queue().check_ready().is_err(),
        now: Some(store.now().into()),
        awaits_recovery: is_embedded && store.awaits_recovery().await?,
        up_workers: processes.iter().filter(|process| process.works_ups).count(),
        down_workers: processes
            .iter()
            .filter(|process| process.works_downs)
            .count(),
        processes: Vec::new(),
    };
    if session.is_admin() {
        status.key_id = Some(store.vault.current_key_id());
        status.processes = processes.into_iter().map(Process::from).collect();
    }
    Ok(status)
}

/// What happened in each of the last `minutes`, with each minute's start, oldest first.
pub async fn history(session: &Session, minutes: i64) -> Result<Vec<(Timestamp, Totals)>> {
    let store = session.store();
    let current = Lane::sum(&store.lanes(session.scope()).await?).totals;
    Ok(store.history(session.scope(), current, minutes).await?)
}

/// Encrypts all that is stored with the current master key, so that the others can go.
pub async fn rotate_keys(admin: &Admin) -> Result<Rotation> {
    let values = admin.store().rotate_keys().await?;
    let detail = format!("to the key {}", admin.store().vault.current_key_id());
    audit::record(admin, "key.rotate", None, &detail).await;
    Ok(Rotation {
        key_id: admin.store().vault.current_key_id(),
        values,
    })
}
