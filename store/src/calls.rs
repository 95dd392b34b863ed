//! Showing the call log. Requests are rebuilt, and credentials masked, when a call is shown.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::Value;
use setpiece_core::lifecycle::Instance;
use setpiece_core::sdk::{self, CallKind, DownForm};
use setpiece_core::{Timestamp, endpoint, json};

use crate::call_log::{CallError, LOGGED_BYTES};
use crate::entity::call::{Column, Entity};
use crate::error::{Result, corrupt};
use crate::model::Deployment;
use crate::store::Store;

/// How many of the newest calls are shown.
const SHOWN: u64 = 200;

/// A call with its credentials masked.
pub struct ShownCall {
    /// Which request was sent.
    pub kind: CallKind,
    /// When it was sent.
    pub started_at: Timestamp,
    /// How many microseconds it took.
    pub duration_us: i64,
    /// The answer's status, if one came.
    pub http_status: Option<i16>,
    /// What was sent.
    pub request: Value,
    /// What was answered.
    pub response: Value,
    /// Why it failed, if it did.
    pub error: Option<CallError>,
}

impl Store {
    /// An instance's last calls, oldest first. With no instance, the deployment's own.
    pub async fn calls(
        &self,
        deployment: &Deployment,
        instance: Option<&Instance>,
    ) -> Result<Vec<ShownCall>> {
        let owner_id = instance.map_or(deployment.id.0, |instance| instance.id.key());
        let newest = Entity::find()
            .filter(Column::OwnerId.eq(owner_id))
            .order_by_desc(Column::StartedAt);
        let mut rows = newest.limit(SHOWN).all(&self.db.long_read()).await?;
        rows.sort_by_key(|row| (row.started_at, row.kind, row.number));
        let requests = self.requests_of(instance).await?;

        let mut redactor = endpoint::redactor(deployment.endpoint.targets());
        let mut outcomes = Vec::new();
        for (_, request) in &requests {
            redactor.learn(request.as_bytes());
        }
        for row in &rows {
            let (error, body) = self.open_call(row)?;
            redactor.learn(&body);
            outcomes.push((error, body));
        }

        let mut masked_requests = Vec::new();
        for (kind, request) in &requests {
            masked_requests.push((*kind, redactor.json(readable(request.as_bytes()))));
        }
        let mut shown = Vec::new();
        for (row, (error, body)) in rows.iter().zip(outcomes) {
            let kind = CallKind::from_repr(row.kind)
                .ok_or_else(|| corrupt("a call is of an unknown kind"))?;
            let request = masked_requests.iter().find(|(of_kind, _)| *of_kind == kind);
            shown.push(ShownCall {
                kind,
                started_at: Timestamp::from_millis(row.started_at),
                duration_us: row.duration_us,
                http_status: row.http_status,
                request: request
                    .map(|(_, request)| request.clone())
                    .unwrap_or_default(),
                response: redactor.json(readable(&body)),
                error,
            });
        }
        Ok(shown)
    }

    /// Each request that can have been sent for this instance.
    async fn requests_of(&self, instance: Option<&Instance>) -> Result<Vec<(CallKind, String)>> {
        let mut requests = vec![(CallKind::Discover, sdk::DISCOVER_REQUEST.to_owned())];
        let Some(instance) = instance else {
            return Ok(requests);
        };
        let recipe = self.recipe(instance.origin.recipe_id).await?;
        let values = self.values(instance, &recipe)?;
        requests.push((CallKind::Up, sdk::up_request(&recipe, &values, instance.id)));
        if let Some(reply) = self.reply(instance).await? {
            requests.push((
                CallKind::Down,
                sdk::down_request(&reply, instance.id, DownForm::WithRefs),
            ));
            requests.push((
                CallKind::DownWithoutRefs,
                sdk::down_request(&reply, instance.id, DownForm::TokenOnly),
            ));
        }
        Ok(requests)
    }
}

fn readable(body: &[u8]) -> Value {
    let text = setpiece_common::body::text(body);
    if let Ok(document) = json::lenient(&text) {
        return document;
    }
    if text.trim().is_empty() {
        return Value::Null;
    }
    // Without its structure, there is no telling which parts are credentials.
    if text.trim_start().starts_with('{') || text.contains("\"auth\"") {
        return format!("({} bytes of broken JSON, not shown)", body.len()).into();
    }
    text.chars().take(LOGGED_BYTES).collect::<String>().into()
}
