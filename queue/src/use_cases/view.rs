//! An instance as callers see it.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::{Error, InstanceId, Result, Timestamp, json};
use setpiece_store::{CallError, Store};
use utoipa::ToSchema;

use crate::command::Goal;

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

/// What an instance is for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    /// What sort of work it is.
    pub kind: SubjectKind,
    /// The caller's own id.
    pub id: String,
}

/// The sorts of work that an instance can be for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    /// A run of tests.
    Run,
    /// The writing of tests.
    Generation,
    /// A check that a scenario comes up and goes down.
    DryRun,
}

const SUBJECT_KINDS: [(&str, SubjectKind); 3] = [
    ("run", SubjectKind::Run),
    ("generation", SubjectKind::Generation),
    ("dry-run", SubjectKind::DryRun),
];

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", SUBJECT_KINDS[self.kind as usize].0, self.id)
    }
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (kind, id) = text.split_once(':').unwrap_or_default();
        for (name, known) in SUBJECT_KINDS {
            if name.eq_ignore_ascii_case(kind) && !id.is_empty() {
                return Ok(Self {
                    kind: known,
                    id: id.into(),
                });
            }
        }
        Err("a subject is `run:ID`, `generation:ID` or `dry-run:ID`".into())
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
    /// The values of the recipe's variables. Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub resolved_variables: Option<Box<RawValue>>,
    /// When it was asked for.
    pub requested_at: Time,
    /// When `up` ended.
    pub up_at: Option<Time>,
    /// When its lifetime ends.
    pub expires_at: Option<Time>,
    /// When it was found to have expired.
    pub expired_at: Option<Time>,
    /// When its teardown was asked for.
    pub down_requested_at: Option<Time>,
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
            subject: request
                .subject
                .as_deref()
                .and_then(|subject| subject.parse().ok()),
            status: instance.status,
            auth: None,
            refs: None,
            metadata: None,
            resolved_variables: None,
            requested_at: request.at.into(),
            up_at: instance.up_at.map(Time::from),
            expires_at: instance.expires_at.map(Time::from),
            expired_at: instance.expired_at.map(Time::from),
            down_requested_at: instance.down_asked_at.map(Time::from),
            finished_at: instance.finished_at.map(Time::from),
            tearing_down: instance.is_tearing_down(),
            pooled: request.pooled,
            possible_leak: instance.leak.is_possible,
            leaked_at: instance.leak.listed_at.map(Time::from),
            last_error: store.open_fault(instance.id, instance.error.as_ref())?,
            up_error: store.open_fault(instance.id, instance.up_error.as_ref())?,
        })
    }

    /// The instance with its credentials, for as long as a caller has it.
    pub(super) async fn whole(store: &Store, instance: &lifecycle::Instance) -> Result<Self> {
        let recipe = store.recipe(instance.origin.recipe_id).await?;
        let values = store.values(instance, &recipe)?;
        let mut reply = None;
        if !instance.request.pooled && instance.status != Status::DownSuccess {
            reply = match store.reply(instance).await.map_err(Error::from) {
                // The teardown is stored all the same, and its job tells what is wrong.
                Err(error) if !error.is_transient() && instance.down_asked_at.is_some() => None,
                result => result?,
            };
        }
        let or_null = |part: Option<&RawValue>| Some(part.unwrap_or(RawValue::NULL).to_owned());
        Ok(Self {
            auth: or_null(reply.as_ref().and_then(|reply| reply.auth())),
            refs: or_null(reply.as_ref().and_then(|reply| reply.refs())),
            metadata: or_null(reply.as_ref().and_then(|reply| reply.metadata())),
            resolved_variables: Some(json::raw(&recipe.named(&values))),
            ..Self::summary(store, instance).await?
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

/// What a caller gets who has waited for an instance.
pub enum Awaited {
    /// The work that was waited for has ended, well or not.
    Ended(Instance),
    /// The wait is over, and the work goes on.
    Pending(Instance),
}

impl Awaited {
    pub(super) async fn new(
        store: &Store,
        instance: &lifecycle::Instance,
        goal: Goal,
    ) -> Result<Self> {
        let view = Instance::whole(store, instance).await?;
        Ok(if goal.is_met(instance) {
            Self::Ended(view)
        } else {
            Self::Pending(view)
        })
    }
}
