//! Showing the call log. Requests are rebuilt, and credentials masked, when a call is shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::Value;
use setpiece_core::lifecycle::Instance;
use setpiece_core::offload::offload;
use setpiece_core::recipe::{Recipe, Values};
use setpiece_core::redact::Redactor;
use setpiece_core::sdk::{self, CallKind, DownForm, Reply};
use setpiece_core::{InstanceId, Timestamp, endpoint, json};

use crate::call_log::{CallError, LOGGED_BYTES};
use crate::entity::call::{Column, Entity, Model};
use crate::error::{Result, corrupt};
use crate::model::Deployment;
use crate::store::Store;

/// How many calls are shown at most.
pub const SHOWN_CALLS: u64 = 200;
/// A request that is larger than this is shown with the first call that sent it, and not again.
const REPEATED_BYTES: usize = 16 << 10;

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

/// What an instance's requests are rebuilt from.
struct Sources {
    id: InstanceId,
    recipe: Arc<Recipe>,
    values: Values,
    reply: Option<Arc<Reply>>,
}

impl Store {
    /// An instance's `up` and its last calls, oldest first. With no instance, the deployment's own.
    pub async fn calls(
        &self,
        deployment: &Deployment,
        instance: Option<&Instance>,
    ) -> Result<Vec<ShownCall>> {
        let owner_id = instance.map_or(deployment.id.0, |instance| instance.id.key());
        let newest = Entity::find()
            .filter(Column::OwnerId.eq(owner_id))
            .order_by_desc(Column::StartedAt);
        let db = self.db.long_read();
        let mut rows = newest.clone().limit(SHOWN_CALLS).all(&db).await?;
        let up = CallKind::Up as i16;
        if rows.len() as u64 == SHOWN_CALLS
            && rows.iter().all(|row| row.kind != up)
            && let Some(row) = newest.filter(Column::Kind.eq(up)).one(&db).await?
        {
            rows.pop();
            rows.push(row);
        }
        rows.sort_by_key(|row| (row.started_at, row.kind, row.number));
        let mut sources = None;
        let mut bytes: usize = rows.iter().map(|row| row.outcome.len()).sum();
        if let Some(instance) = instance {
            let found = self.sources_of(instance).await?;
            bytes += found.recipe.size() + found.reply.as_ref().map_or(0, |reply| reply.size());
            sources = Some(found);
        }
        let mut redactor = endpoint::redactor(deployment.endpoint.targets());
        for password in sources
            .iter()
            .flat_map(|it| it.recipe.passwords(&it.values))
        {
            redactor.learn_text(&password);
        }
        let store = self.clone();
        offload(bytes, move || {
            store.show(&rows, &requests(sources), redactor)
        })
        .await
    }

    async fn sources_of(&self, instance: &Instance) -> Result<Sources> {
        let recipe = self.recipe(instance.origin.recipe_id).await?;
        let mut reply = self.reply(instance).await?;
        if instance.origin.down_by_id {
            reply.get_or_insert_with(|| Arc::new(Reply::none()));
        }
        Ok(Sources {
            id: instance.id,
            values: self.values(instance, &recipe)?,
            recipe,
            reply,
        })
    }

    fn show(
        &self,
        rows: &[Model],
        requests: &BTreeMap<CallKind, String>,
        mut redactor: Redactor,
    ) -> Result<Vec<ShownCall>> {
        for request in requests.values() {
            redactor.learn(request.as_bytes());
        }
        let mut outcomes = Vec::new();
        for row in rows {
            let (error, body) = self.open_call(row)?;
            redactor.learn(&body);
            outcomes.push((error, body));
        }

        let mut shown: Vec<ShownCall> = Vec::new();
        for (row, (error, body)) in rows.iter().zip(outcomes) {
            let kind = CallKind::from_repr(row.kind)
                .ok_or_else(|| corrupt("a call is of an unknown kind"))?;
            let sent = requests.get(&kind).map_or("", String::as_str);
            let is_repeated = shown.iter().any(|earlier| earlier.kind == kind);
            let request = if is_repeated && sent.len() > REPEATED_BYTES {
                format!("(the same {} bytes as before)", sent.len()).into()
            } else {
                redactor.json(readable(sent.as_bytes()))
            };
            shown.push(ShownCall {
                kind,
                started_at: Timestamp::from_millis(row.started_at),
                duration_us: row.duration_us,
                http_status: row.http_status,
                request,
                response: redactor.json(readable(&body)),
                error,
            });
        }
        Ok(shown)
    }
}

/// Each request that can have been sent. With no instance, that is only `discover`.
fn requests(sources: Option<Sources>) -> BTreeMap<CallKind, String> {
    let mut requests = BTreeMap::from([(CallKind::Discover, sdk::DISCOVER_REQUEST.to_owned())]);
    let Some(Sources {
        id,
        recipe,
        values,
        reply,
    }) = sources
    else {
        return requests;
    };
    requests.insert(CallKind::Up, sdk::up_request(&recipe, &values, id));
    if let Some(reply) = reply {
        requests.insert(
            CallKind::Down,
            sdk::down_request(&reply, id, DownForm::WithRefs),
        );
        requests.insert(
            CallKind::DownWithoutRefs,
            sdk::down_request(&reply, id, DownForm::TokenOnly),
        );
    }
    requests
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
