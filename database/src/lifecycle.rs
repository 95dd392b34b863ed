//! `up`, `down` and the sweep, each as the transactions that it takes.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::fill::Seed;
use crate::journal::{self, table::LONGEST_ID};
use crate::teardown::{self, Outcome, Reason, Teardown};
use crate::transactions::{Transactions, with_retries};
use crate::up::UpRequest;

/// How often an `up` is tried with other values, when one that was filled in is taken.
const ATTEMPTS: u32 = 12;

/// What a sweep did.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize)]
pub struct Sweep {
    /// The instances that it removed.
    pub removed: Vec<String>,
    /// Those that it could not, each with the reason.
    pub failed: Vec<(String, String)>,
}

fn check_id(id: &str) -> Result<()> {
    if id.is_empty() || id.len() > LONGEST_ID || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Recipe(format!(
            "`testRunId` must be 1 to {LONGEST_ID} printable ASCII characters, with no spaces"
        )));
    }
    Ok(())
}

pub async fn up(
    transactions: &Transactions,
    id: &str,
    create: &Map<String, Value>,
    deadline: Option<Duration>,
) -> Result<Map<String, Value>> {
    check_id(id)?;
    let mut request = UpRequest {
        seed: Seed { id, attempt: 0 },
        create,
        deadline,
    };
    loop {
        match with_retries(|| up_once(transactions, &request)).await {
            Err(Error::Collision(_)) if request.seed.attempt + 1 < ATTEMPTS => {
                request.seed.attempt += 1
            }
            other => return other,
        }
    }
}

async fn up_once(
    transactions: &Transactions,
    request: &UpRequest<'_>,
) -> Result<Map<String, Value>> {
    let (mut session, schema) = transactions.write_guarded().await?;
    let refs = crate::up::up(&mut session, &schema, request).await;
    session.end(refs).await
}

pub async fn down(transactions: &Transactions, id: &str) -> Result<Teardown> {
    check_id(id)?;
    let outcome = tear_down(transactions, id, Reason::Asked).await?;
    // Their own `down` is sent again and reports any failure, so none is reported here.
    sweep_these(transactions, outcome.going).await;
    Ok(outcome.report)
}

pub async fn sweep(transactions: &Transactions) -> Result<Sweep> {
    let (mut session, schema) = transactions.read().await?;
    let mut ids = Ok(Vec::new());
    if schema.has_journal {
        ids = journal::past_deadline(&mut session, schema.engine).await;
    }
    Ok(sweep_these(transactions, session.end(ids).await?).await)
}

/// One instance may be waiting for another, so this goes round for as long as any is removed.
async fn sweep_these(transactions: &Transactions, mut ids: Vec<String>) -> Sweep {
    let mut sweep = Sweep::default();
    loop {
        let removed_before = sweep.removed.len();
        sweep.failed.clear();
        for id in ids {
            match tear_down(transactions, &id, Reason::Swept).await {
                Ok(outcome) => sweep.removed.extend(outcome.removed),
                Err(error) => sweep.failed.push((id, error.to_string())),
            }
        }
        if sweep.removed.len() == removed_before {
            return sweep;
        }
        ids = sweep.failed.iter().map(|(id, _)| id.clone()).collect();
    }
}

async fn tear_down(transactions: &Transactions, id: &str, reason: Reason) -> Result<Outcome> {
    let mut outcome = with_retries(|| down_once(transactions, id, reason)).await;
    // Two instances that need each other may both have seen the other as live. Once each has said
    // that it is going, the second try of at least one of them sees that.
    if matches!(outcome, Err(Error::Waiting(_) | Error::Kept(_)))
        && with_retries(|| set_going(transactions, id)).await?
    {
        outcome = with_retries(|| down_once(transactions, id, Reason::Swept)).await;
    }
    for warning in outcome.iter().flat_map(|outcome| &outcome.report.warnings) {
        tracing::warn!(instance = id, "{warning}");
    }
    outcome
}

async fn down_once(transactions: &Transactions, id: &str, reason: Reason) -> Result<Outcome> {
    // What the journal holds may always be removed, even if the guard would refuse a new `up`.
    let (mut session, mut schema) = transactions.write().await?;
    if !schema.has_journal {
        session.end(Ok(())).await?;
        (session, schema) = match transactions.write_guarded().await {
            Err(Error::NotAllowed(_)) => return Ok(Outcome::default()),
            other => other?,
        };
    }
    let outcome = teardown::down(&mut session, &schema, id, reason).await;
    session.end(outcome).await
}

/// Says whether the instance was live until now.
async fn set_going(transactions: &Transactions, id: &str) -> Result<bool> {
    let (mut session, schema) = transactions.write().await?;
    let was_live = journal::set_going(&mut session, schema.engine, id).await;
    session.end(was_live).await
}
