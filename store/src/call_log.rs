//! Recording calls. The call log also holds the one stored copy of each reply to `up`.
//!
//! A request is not stored: it follows from the pinned recipe, or from the reply.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setpiece_core::lifecycle::Fault;
use setpiece_core::sdk::{CallKind, Exchange, Recorder};
use setpiece_core::vault::Sealed;
use setpiece_core::{DeploymentId, InstanceId, json};
use uuid::Uuid;

use crate::database::upsert;
use crate::entity::call;
use crate::error::{Result, corrupt};
use crate::store::Store;

/// Of a body that no `down` needs, only the start is kept.
pub const LOGGED_BYTES: usize = 16 << 10;

/// One encrypted row of the call log.
#[derive(Debug, Clone)]
pub struct CallRecord(pub(crate) call::Model);

/// Gathers an instance's calls in memory, to be stored in one commit with their result.
pub struct CallLog {
    store: Store,
    owner_id: Uuid,
    next_number: i64,
    records: Vec<Arc<CallRecord>>,
}

/// Gathers the calls to a deployment that belong to no instance. It may have no id yet.
#[derive(Default)]
pub struct UnstoredCalls(Vec<Exchange>);

/// Why a call or an instance failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CallError {
    /// Stable, for programs.
    pub code: String,
    /// The cause and the cure, for people.
    pub message: String,
}

impl CallRecord {
    /// How many bytes it takes to store.
    pub fn bytes(&self) -> usize {
        self.0.outcome.len()
    }

    /// Whether it records an `up`.
    pub fn is_up(&self) -> bool {
        self.0.kind == CallKind::Up as i16
    }
}

impl CallLog {
    /// An empty log for one job of this instance.
    pub fn new(store: &Store, instance: InstanceId) -> Self {
        Self::of(store, instance.key())
    }

    fn of(store: &Store, owner_id: Uuid) -> Self {
        // Starting anywhere keeps two jobs' numbers apart without asking the database.
        let next_number = rand::random::<i64>() >> 2;
        Self {
            store: store.clone(),
            owner_id,
            next_number,
            records: Vec::new(),
        }
    }

    /// The number of the call that was recorded last.
    pub fn last_number(&self) -> i64 {
        self.next_number - 1
    }

    /// The rows to store.
    pub fn into_records(self) -> Vec<Arc<CallRecord>> {
        self.records
    }
}

impl Recorder for CallLog {
    fn record(&mut self, exchange: &Exchange) {
        // The first line is the error, if any, and the rest is the body.
        let mut error = String::new();
        if let Some(failure) = &exchange.failure {
            error = json::text(&CallError {
                code: failure.code.to_string(),
                message: failure.message.clone(),
            });
        }
        let body = if exchange.is_reply {
            &exchange.body
        } else {
            start_of(&exchange.body)
        };
        let outcome = [error.as_bytes(), b"\n", body].concat();
        let cell = Sealed::CALL.of_part(self.owner_id, self.next_number);
        self.records.push(Arc::new(CallRecord(call::Model {
            owner_id: self.owner_id,
            number: self.next_number,
            started_at: (self.store.now() - exchange.duration).as_millis(),
            duration_us: exchange.duration.as_micros() as i64,
            kind: exchange.kind as i16,
            http_status: exchange.status.map(|status| status.as_u16() as i16),
            outcome: self.store.vault.seal(cell, &outcome),
        })));
        self.next_number += 1;
    }
}

impl Recorder for UnstoredCalls {
    fn record(&mut self, exchange: &Exchange) {
        self.0.push(Exchange {
            body: Bytes::copy_from_slice(start_of(&exchange.body)),
            ..exchange.clone()
        });
    }
}

impl Store {
    /// Adds calls to a deployment's own log. A failure to store them is only logged.
    pub async fn log_calls(&self, deployment_id: DeploymentId, calls: UnstoredCalls) {
        let mut log = CallLog::of(self, deployment_id.0);
        for exchange in &calls.0 {
            log.record(exchange);
        }
        let rows = log.records.iter().map(|record| record.0.clone()).collect();
        if let Err(error) =
            upsert::<call::Entity>(&self.db.write(), rows, &[call::Column::Outcome]).await
        {
            tracing::warn!(%error, "a call could not be added to the call log");
        }
    }

    /// An instance's error in plain text.
    pub fn open_fault(&self, id: InstanceId, fault: Option<&Fault>) -> Result<Option<CallError>> {
        let Some(fault) = fault else {
            return Ok(None);
        };
        Ok(Some(CallError {
            code: fault.code.to_string(),
            message: fault.message(&self.vault, id)?,
        }))
    }

    /// A call's error, if it failed, and the body of its answer.
    pub(crate) fn open_call(&self, row: &call::Model) -> Result<(Option<CallError>, Bytes)> {
        let cell = Sealed::CALL.of_part(row.owner_id, row.number);
        let outcome = Bytes::from(self.vault.open(cell, &row.outcome)?);
        let Some(line_end) = outcome.iter().position(|byte| *byte == b'\n') else {
            return Err(corrupt("a call has no outcome"));
        };
        let mut error = None;
        if line_end > 0 {
            error = Some(serde_json::from_slice(&outcome[..line_end])?);
        }
        Ok((error, outcome.slice(line_end + 1..)))
    }
}

fn start_of(body: &[u8]) -> &[u8] {
    &body[..body.len().min(LOGGED_BYTES)]
}
