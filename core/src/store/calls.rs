//! The call log, which also holds the one stored copy of each reply to `up`.
//!
//! A request is not stored: it follows from the pinned recipe, or from the reply. Redaction happens
//! when a call is shown.

use bytes::Bytes;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::catalog::Deployment;
use super::entity::call;
use super::{Store, upsert};
use crate::clock::{self, Millis};
use crate::lifecycle::Instance;
use crate::sdk::{self, CallKind, Exchange, Recorder};
use crate::vault::Sealed;
use crate::{Error, Result, json};

/// Of a body that no `down` needs, only the start is kept.
const LOGGED_BYTES: usize = 16 << 10;
/// The newest calls that are shown.
const SHOWN: u64 = 200;

/// Gathers calls in memory, to be stored with their result.
pub struct CallLog {
    store: Store,
    owner_id: Uuid,
    next_number: i64,
    pub(crate) rows: Vec<call::Model>,
}

impl CallLog {
    pub fn new(store: &Store, owner_id: Uuid) -> Self {
        Self {
            store: store.clone(),
            owner_id,
            next_number: rand::random::<i64>() >> 2,
            rows: Vec::new(),
        }
    }

    pub fn last_number(&self) -> i64 {
        self.next_number - 1
    }

    /// For calls that belong to no instance. A failure to store them is only logged.
    pub async fn save(self) {
        let save = async {
            let db = self.store.write().await?;
            upsert::<call::Entity>(&db, self.rows, &[call::Column::Outcome]).await?;
            Ok::<_, Error>(db.commit().await?)
        };
        if let Err(error) = save.await {
            tracing::warn!(%error, "a call could not be added to the call log");
        }
    }

    /// For calls that were made before their deployment had an id.
    pub fn of_exchanges(store: &Store, owner_id: Uuid, exchanges: &[Exchange]) -> Self {
        let mut log = Self::new(store, owner_id);
        exchanges.iter().for_each(|exchange| log.record(exchange));
        log
    }
}

impl Recorder for Vec<Exchange> {
    fn record(&mut self, exchange: &Exchange) {
        self.push(Exchange {
            body: Bytes::copy_from_slice(&exchange.body[..exchange.body.len().min(LOGGED_BYTES)]),
            ..exchange.clone()
        });
    }
}

impl Recorder for CallLog {
    fn record(&mut self, exchange: &Exchange) {
        // The first line is the error, if any, and the rest is the body.
        let error = exchange.failure.as_ref().map(|failure| {
            json::text(&CallError {
                code: failure.code.into(),
                message: failure.message.clone(),
            })
        });
        let kept = if exchange.is_reply {
            exchange.body.len()
        } else {
            exchange.body.len().min(LOGGED_BYTES)
        };
        let outcome = [
            error.unwrap_or_default().as_bytes(),
            b"\n",
            &exchange.body[..kept],
        ]
        .concat();
        self.rows.push(call::Model {
            owner_id: self.owner_id,
            number: self.next_number,
            started_at: self.store.now() - clock::millis(exchange.duration),
            duration_us: exchange.duration.as_micros() as i64,
            kind: exchange.kind,
            http_status: exchange.status.map(|status| status.as_u16() as i16),
            outcome: self.store.vault.seal(
                Sealed::CALL.of_part(self.owner_id, self.next_number),
                &outcome,
            ),
        });
        self.next_number += 1;
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CallError {
    pub code: String,
    pub message: String,
}

/// A call with its credentials masked.
pub struct ShownCall {
    pub kind: CallKind,
    pub started_at: Millis,
    pub duration_us: i64,
    pub http_status: Option<i16>,
    pub request: Value,
    pub response: Value,
    pub error: Option<CallError>,
}

impl Store {
    pub(super) fn open_call(&self, row: &call::Model) -> Result<(Option<CallError>, Bytes)> {
        let outcome = Bytes::from(
            self.vault
                .open(Sealed::CALL.of_part(row.owner_id, row.number), &row.outcome)?,
        );
        let end = outcome
            .iter()
            .position(|byte| *byte == b'\n')
            .ok_or_else(|| Error::Corrupt("a call has no outcome".into()))?;
        Ok((
            (end > 0)
                .then(|| serde_json::from_slice(&outcome[..end]))
                .transpose()?,
            outcome.slice(end + 1..),
        ))
    }

    /// Oldest first. With no instance, the deployment's own calls.
    pub async fn calls(
        &self,
        deployment: &Deployment,
        instance: Option<&Instance>,
    ) -> Result<Vec<ShownCall>> {
        let owner_id = instance.map_or(deployment.row.id, |instance| instance.id.key());
        let newest = call::Entity::find()
            .filter(call::Column::OwnerId.eq(owner_id))
            .order_by_desc(call::Column::StartedAt);
        let mut rows = newest.limit(SHOWN).all(&self.read().await?).await?;
        rows.sort_by_key(|row| (row.started_at, row.kind as i16, row.number));

        let mut redactor = crate::endpoint::redactor(deployment.endpoint.targets());
        let mut requests = vec![(CallKind::Discover, sdk::DISCOVER_REQUEST.to_owned())];
        if let Some(instance) = instance {
            let recipe = self.recipe(instance.recipe_id).await?;
            requests.push((
                CallKind::Up,
                sdk::up_request(&recipe, &self.values(instance, &recipe)?, instance.id),
            ));
            if let Some(reply) = self.reply(instance).await? {
                requests.extend([CallKind::Down, CallKind::DownWithoutRefs].map(|kind| {
                    (
                        kind,
                        reply.down_request(instance.id, kind == CallKind::Down),
                    )
                }));
            }
        }
        let outcomes = rows
            .iter()
            .map(|row| self.open_call(row))
            .collect::<Result<Vec<_>>>()?;
        for document in requests
            .iter()
            .map(|(_, request)| request.as_bytes())
            .chain(outcomes.iter().map(|(_, body)| &body[..]))
        {
            redactor.learn(document);
        }

        let mut shown = |body: &[u8]| redactor.json(readable(body));
        let requests: Vec<_> = requests
            .iter()
            .map(|(kind, request)| (*kind, shown(request.as_bytes())))
            .collect();
        let show = |(row, (error, body)): (&call::Model, (_, Bytes))| ShownCall {
            kind: row.kind,
            started_at: row.started_at,
            duration_us: row.duration_us,
            http_status: row.http_status,
            request: requests
                .iter()
                .find(|(kind, _)| *kind == row.kind)
                .map(|(_, request)| request.clone())
                .unwrap_or_default(),
            response: shown(&body),
            error,
        };
        Ok(rows.iter().zip(outcomes).map(show).collect())
    }
}

fn readable(body: &[u8]) -> Value {
    let text = String::from_utf8_lossy(body);
    json::lenient(&text).unwrap_or_else(|_| match text.trim_start().chars().next() {
        None => Value::Null,
        // Without its structure, there is no telling which parts are credentials.
        Some(first) if first == '{' || text.contains("\"auth\"") => {
            format!("({} bytes of broken JSON, not shown)", body.len()).into()
        }
        Some(_) => text.chars().take(LOGGED_BYTES).collect::<String>().into(),
    })
}
