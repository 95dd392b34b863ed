//! An instance as callers see it.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::{InstanceId, Result, Timestamp, json};
use setpiece_store::{CallError, Store};
use utoipa::ToSchema;

pub use super::subject::{Subject, SubjectKind};

/// A point in time, which the API writes in RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub DateTime<Utc>);

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(time.into())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

/// One provisioning of a scenario.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// Also the `testRunId`.
    #[schema(value_type = uuid::Uuid)]
    pub id: InstanceId,
    /// The app's name.
    pub app: String,
    /// The deployment's name.
    pub deployment: String,
    /// The scenario's name.
    pub scenario: String,
    /// Null if the request brought its own recipes.
    pub snapshot: Option<String>,
    /// What it is for.
    pub subject: Option<Subject>,
    /// How far it has come.
    pub status: Status,
    /// The login that the endpoint returned. Null before `up` and after the teardown; left out of
    /// lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub auth: Option<Box<RawValue>>,
    /// The records that the endpoint created. Null or left out when `auth` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub refs: Option<Box<RawValue>>,
    /// Whatever else the endpoint returned. Null or left out when `auth` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub metadata: Option<Box<RawValue>>,
    /// Each alias's row, or its list of rows if it has a `_count`. Null or left out when `auth` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub records: Option<Box<RawValue>>,
    /// The aliases that `records` leaves out because their rows are not certain, each with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub uncertain_records: BTreeMap<String, String>,
    /// The alias of the record whose login a test starts with, if the recipe names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// `auth` as Playwright's `storageState`. Null or left out when `auth` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub storage_state: Option<Box<RawValue>>,
    /// The scheme, host and port of the endpoint that made the data. It comes with the credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// What is allowed in its recipe, but probably not meant. Left out of lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The values of the recipe's variables. Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub resolved_variables: Option<Box<RawValue>>,
    /// When it was asked for.
    pub requested_at: Time,
    /// The name of the token that asked for it. Null for a pool's, and with no server.
    pub requested_by: Option<String>,
    /// When `up` ended.
    pub up_at: Option<Time>,
    /// When its lifetime ends.
    pub expires_at: Option<Time>,
    /// When it was found to have expired.
    pub expired_at: Option<Time>,
    /// When its teardown was asked for.
    pub down_requested_at: Option<Time>,
    /// The name of the token that first asked for that. Null if it expired, and with no server.
    pub torn_down_by: Option<String>,
    /// Since when it has had neither data in use nor a call pending.
    pub finished_at: Option<Time>,
    /// A teardown was asked for and has not ended.
    pub tearing_down: bool,
    /// It waits in a warm pool, and no one has its credentials.
    pub pooled: bool,
    /// Its `up` may have made rows, and no token came back to remove them with.
    pub possible_leak: bool,
    /// Since when `leaks` lists it.
    pub leaked_at: Option<Time>,
    /// The last thing that went wrong.
    pub last_error: Option<CallError>,
    /// Why `up` failed, if it did, whatever has gone wrong since.
    pub up_error: Option<CallError>,
}

impl Instance {
    /// The instance without its credentials.
    pub(super) async fn summary(store: &Store, instance: &lifecycle::Instance) -> Result<Self> {
        let origin = &instance.origin;
        let request = &instance.request;
        let (app, deployment) = store
            .app_and_deployment(origin.app_id, origin.deployment_id, 0)
            .await?;
        Ok(Self {
            id: instance.id,
            app: app.info.name.clone(),
            deployment: deployment.name.clone(),
            scenario: origin.scenario.clone(),
            snapshot: request.snapshot.clone(),
            subject: Subject::of(request),
            status: instance.status,
            auth: None,
            refs: None,
            metadata: None,
            resolved_variables: None,
            records: None,
            uncertain_records: BTreeMap::new(),
            login: None,
            storage_state: None,
            origin: None,
            warnings: Vec::new(),
            requested_at: request.at.into(),
            requested_by: request.by.clone(),
            up_at: instance.up_at.map(Time::from),
            expires_at: instance.expires_at.map(Time::from),
            expired_at: instance.expired_at.map(Time::from),
            down_requested_at: instance.down_asked_at.map(Time::from),
            torn_down_by: instance.down_asked_by.clone(),
            finished_at: instance.finished_at.map(Time::from),
            tearing_down: instance.is_tearing_down(),
            pooled: request.pooled,
            possible_leak: instance.is_possible_leak(),
            leaked_at: instance.leak.listed_at.map(Time::from),
            last_error: store.open_fault(instance.id, instance.error.as_ref())?,
            up_error: store.open_fault(instance.id, instance.up_error.as_ref())?,
        })
    }

    /// What is worth saying beside the status.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            (self.tearing_down, "tearing down"),
            (self.pooled, "pooled"),
            (self.expired_at.is_some(), "expired"),
            (self.leaked_at.is_some(), "leak"),
        ];
        flags
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, flag)| flag)
    }

    /// Whether its teardown has failed, and is still being tried.
    pub fn is_teardown_failing(&self) -> bool {
        let is_other_error = self.last_error.is_some() && self.last_error != self.up_error;
        self.tearing_down && is_other_error && self.status != Status::Requested
    }

    /// Why `up` failed, if `last_error` tells of something later.
    pub fn earlier_error(&self) -> Option<&CallError> {
        self.up_error
            .as_ref()
            .filter(|_| self.up_error != self.last_error)
    }

    /// The status as the API spells it, such as `UP_SUCCESS`.
    pub fn status_name(&self) -> String {
        json::text(&self.status).replace('"', "")
    }
}
