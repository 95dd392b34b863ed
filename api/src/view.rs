//! An instance as callers see it.

use std::fmt;
use std::str::FromStr;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use setpiece_core::clock::Millis;
use setpiece_core::lifecycle::{self, Status};
use setpiece_core::queue::Goal;
use setpiece_core::store::Store;
use setpiece_core::store::calls::CallError;
use setpiece_core::{InstanceId, json};
use utoipa::ToSchema;

use crate::problem::Result;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub DateTime<Utc>);

impl From<Millis> for Time {
    fn from(millis: Millis) -> Self {
        Self(DateTime::from_timestamp_millis(millis).unwrap_or_default())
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
    pub kind: SubjectKind,
    /// The caller's own id.
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    Run,
    Generation,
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
        let kind = SUBJECT_KINDS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(kind))
            .filter(|_| !id.is_empty());
        kind.map(|(_, kind)| Self {
            kind: *kind,
            id: id.into(),
        })
        .ok_or_else(|| "a subject is `run:ID`, `generation:ID` or `dry-run:ID`".into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// Also the `testRunId`.
    #[schema(value_type = uuid::Uuid)]
    pub id: InstanceId,
    pub app: String,
    pub deployment: String,
    pub scenario: String,
    /// Null if the request brought its own recipes.
    pub snapshot: Option<String>,
    pub subject: Option<Subject>,
    pub status: Status,
    /// Whatever the endpoint returned. Null before `up` and after the teardown; left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub auth: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub refs: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub metadata: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub resolved_variables: Option<Box<RawValue>>,
    pub requested_at: Time,
    /// When `up` ended.
    pub up_at: Option<Time>,
    pub expires_at: Option<Time>,
    pub expired_at: Option<Time>,
    pub down_requested_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// A teardown was asked for and has not ended.
    pub tearing_down: bool,
    /// It waits in a warm pool, and no one has its credentials.
    pub pooled: bool,
    pub possible_leak: bool,
    /// Since when `leaks` lists it.
    pub leaked_at: Option<Time>,
    pub last_error: Option<CallError>,
}

impl Instance {
    /// Without credentials.
    pub async fn summary(store: &Store, instance: &lifecycle::Instance) -> Result<Self> {
        let (app, deployment) = store
            .place(instance.app_id, instance.deployment_id, 0)
            .await?;
        Ok(Self {
            id: instance.id,
            app: app.row.name.clone(),
            deployment: deployment.row.name.clone(),
            scenario: instance.scenario.clone(),
            snapshot: instance.snapshot.clone(),
            subject: instance
                .subject
                .as_deref()
                .and_then(|subject| subject.parse().ok()),
            status: instance.status,
            auth: None,
            refs: None,
            metadata: None,
            resolved_variables: None,
            requested_at: instance.requested_at.into(),
            up_at: instance.up_at.map(Time::from),
            expires_at: instance.expires_at.map(Time::from),
            expired_at: instance.expired_at.map(Time::from),
            down_requested_at: instance.down_asked_at.map(Time::from),
            finished_at: instance.finished_at.map(Time::from),
            tearing_down: instance.is_tearing_down(),
            pooled: instance.pooled,
            possible_leak: instance.possible_leak,
            leaked_at: instance.leaked_at.map(Time::from),
            last_error: store.last_error(instance)?,
        })
    }

    pub async fn whole(store: &Store, instance: &lifecycle::Instance) -> Result<Self> {
        let recipe = store.recipe(instance.recipe_id).await?;
        let is_handed_over = !instance.pooled && instance.status != Status::DownSuccess;
        let reply = if is_handed_over {
            store.reply(instance).await?
        } else {
            None
        };
        let part = |part: Option<&RawValue>| Some(part.unwrap_or(RawValue::NULL).to_owned());
        Ok(Self {
            auth: part(reply.as_ref().and_then(|reply| reply.auth())),
            refs: part(reply.as_ref().and_then(|reply| reply.refs())),
            metadata: part(reply.as_ref().and_then(|reply| reply.metadata())),
            resolved_variables: Some(json::raw(&recipe.named(&store.values(instance, &recipe)?))),
            ..Self::summary(store, instance).await?
        })
    }

    /// 200 if the work has ended, and 202 if it goes on.
    pub async fn response(
        store: &Store,
        instance: &lifecycle::Instance,
        goal: Goal,
    ) -> Result<Response> {
        let view = Self::whole(store, instance).await?;
        let mut body =
            Vec::with_capacity(1_024 + view.refs.as_ref().map_or(0, |refs| refs.get().len()));
        serde_json::to_writer(&mut body, &view).map_err(setpiece_core::Error::from)?;
        let headers = [
            (header::CONTENT_TYPE, "application/json"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        let status = if goal.is_met(instance) {
            StatusCode::OK
        } else {
            StatusCode::ACCEPTED
        };
        Ok((
            status,
            headers.map(|(name, value)| (name, header::HeaderValue::from_static(value))),
            body,
        )
            .into_response())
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

    pub fn status_name(&self) -> String {
        json::text(&self.status).replace('"', "")
    }
}
