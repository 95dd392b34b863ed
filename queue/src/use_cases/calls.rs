//! The calls that were made to endpoints.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_core::sdk::CallKind;
use setpiece_core::{InstanceId, Result};
use setpiece_store::{CallError, ShownCall};
use utoipa::ToSchema;

use super::session::Session;
use super::view::Time;

const WITHHELD: &str = "(not shown to a read token)";

/// One call to an SDK endpoint, with its credentials masked.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// `discover`, `up` or `down`.
    pub action: String,
    /// When it was sent.
    pub started_at: Time,
    /// How long it took.
    pub duration_ms: f64,
    /// The answer's HTTP status. Null if no answer came.
    pub status: Option<i16>,
    /// What was sent.
    pub request: Value,
    /// What was answered.
    pub response: Value,
    /// Why it failed, if it did.
    pub error: Option<CallError>,
}

impl From<ShownCall> for Call {
    fn from(call: ShownCall) -> Self {
        let action = match call.kind {
            CallKind::Discover => "discover",
            CallKind::Up => "up",
            CallKind::Down | CallKind::DownWithoutRefs => "down",
        };
        Self {
            action: action.into(),
            started_at: call.started_at.into(),
            duration_ms: call.duration_us as f64 / 1_000.0,
            status: call.http_status,
            request: call.request,
            response: call.response,
            error: call.error,
        }
    }
}

/// An instance's `up` and its last calls, oldest first.
pub async fn of_instance(session: &Session, id: InstanceId) -> Result<Vec<Call>> {
    let store = session.store();
    let instance = store.instance(id, session.scope()).await?;
    let deployment = store.current_deployment(&instance).await?;
    let calls = store.calls(&deployment, Some(&instance)).await?;
    let mut calls: Vec<Call> = calls.into_iter().map(Call::from).collect();
    if session.is_read_only() {
        // Even with credentials masked, the bodies hold the records and the variables' values.
        for call in &mut calls {
            call.request = WITHHELD.into();
            call.response = WITHHELD.into();
        }
    }
    Ok(calls)
}

/// A deployment's last calls that belong to no instance, oldest first.
pub async fn of_deployment(session: &Session, app: &str, name: &str) -> Result<Vec<Call>> {
    let app = session.app(app).await?;
    let calls = session.store().calls(app.deployment(name)?, None).await?;
    Ok(calls.into_iter().map(Call::from).collect())
}
