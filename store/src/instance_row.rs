//! Converts between the state machine's `Instance` and its row.

use std::sync::Arc;

use sea_orm::{FromQueryResult, QueryResult};
use setpiece_core::lifecycle::{
    Fault, Idempotency, Instance, Job, JobKind, JobState, Leak, Origin, Request, Status,
    StoredReply,
};
use setpiece_core::sdk::FailureCode;
use setpiece_core::time::{duration, millis};
use setpiece_core::{AppId, DeploymentId, InstanceId, LeaseId, RecipeId, Timestamp};

use crate::entity::instance::{Column, Model};
use crate::error::{Result, corrupt};

/// Whether a change to an instance can change this column. The others hold its id and its `Origin`.
pub fn may_change(column: Column) -> bool {
    use Column::{AppId, DeploymentId, DownById, Id, RecipeId, Scenario, Variables};
    !matches!(
        column,
        Id | AppId | DeploymentId | RecipeId | Scenario | Variables | DownById
    )
}

/// The row of a new instance.
pub fn whole_row(instance: &Instance) -> Model {
    Model {
        variables: instance.origin.sealed_variables.clone(),
        ..changed_row(instance)
    }
}

/// The row of a stored instance. Its variables never change and can be large, so they are left out.
pub fn changed_row(instance: &Instance) -> Model {
    // No `..` here, so that a field which is added and not stored does not compile.
    let Instance {
        id,
        version,
        origin,
        request,
        status,
        job,
        owner,
        attempt,
        failures,
        target,
        reply,
        heartbeat_at,
        up_at,
        expires_at,
        expired_at,
        down_asked_at,
        down_asked_by,
        finished_at,
        leak,
        error,
        up_error,
    } = instance;
    let Request {
        at,
        by,
        snapshot,
        subject,
        test,
        idempotency,
        traceparent,
        ttl,
        embedded,
        pooled,
    } = &**request;
    let place = instance.place_in_queue();
    let stored = |time: &Option<Timestamp>| time.map(Timestamp::as_millis);
    let code = |fault: &Option<Fault>| Some(fault.as_ref()?.code.to_string());
    let message = |fault: &Option<Fault>| fault.as_ref()?.sealed_message.clone();
    Model {
        id: id.key(),
        version: *version,
        app_id: origin.app_id.0,
        deployment_id: origin.deployment_id.0,
        recipe_id: origin.recipe_id.0,
        scenario: origin.scenario.clone(),
        variables: None,
        down_by_id: origin.down_by_id,
        snapshot: snapshot.clone(),
        subject: subject.clone(),
        test: test.clone(),
        idempotency_key: idempotency.as_ref().map(|it| it.key.clone()),
        request_digest: idempotency.as_ref().map(|it| it.digest),
        traceparent: traceparent.clone(),
        requested_at: at.as_millis(),
        requested_by: by.clone(),
        ttl_ms: ttl.map(millis),
        heartbeat_at: stored(heartbeat_at),
        embedded: *embedded,
        pooled: *pooled,
        status: *status as i16,
        job: job.map(|job| job.kind as i16),
        line: place.map(|(queue, _)| queue as i16),
        due_at: place.map(|(_, due_at)| due_at.as_millis()),
        owner: owner.map(|lease| lease.0),
        worker: instance.claimed_by().map(|lease| lease.0),
        attempt: *attempt,
        failures: *failures,
        target: *target,
        reply: reply.map(|reply| reply.call),
        reply_ttl_ms: reply.and_then(|reply| reply.lifetime).map(millis),
        up_at: stored(up_at),
        expires_at: stored(expires_at),
        expired_at: stored(expired_at),
        down_asked_at: stored(down_asked_at),
        down_asked_by: down_asked_by.clone(),
        finished_at: stored(finished_at),
        possible_leak: leak.is_possible,
        leaked_at: stored(&leak.listed_at),
        dismissed_at: stored(&leak.dismissed_at),
        error_code: code(error),
        error_message: message(error),
        up_error_code: code(up_error),
        up_error_message: message(up_error),
    }
}

pub fn from_result(result: &QueryResult) -> Result<Instance> {
    from_row(Model::from_query_result(result, "")?)
}

pub fn from_row(row: Model) -> Result<Instance> {
    let id = InstanceId::from_key(row.id);
    let unknown = |what| corrupt(format!("instance {id} has an unknown {what}"));
    let time = |millis: Option<i64>| millis.map(Timestamp::from_millis);
    let mut job = None;
    if let Some(kind) = row.job {
        let state = match row.worker {
            Some(lease) => JobState::ClaimedBy(LeaseId(lease)),
            None => JobState::DueAt(time(row.due_at).unwrap_or_default()),
        };
        let kind = JobKind::from_repr(kind).ok_or_else(|| unknown("job"))?;
        job = Some(Job { kind, state });
    }
    let idempotency = row.idempotency_key.zip(row.request_digest);
    Ok(Instance {
        id,
        version: row.version,
        origin: Arc::new(Origin {
            app_id: AppId(row.app_id),
            deployment_id: DeploymentId(row.deployment_id),
            recipe_id: RecipeId(row.recipe_id),
            scenario: row.scenario,
            sealed_variables: row.variables,
            down_by_id: row.down_by_id,
        }),
        request: Arc::new(Request {
            at: Timestamp::from_millis(row.requested_at),
            by: row.requested_by,
            snapshot: row.snapshot,
            subject: row.subject,
            test: row.test,
            idempotency: idempotency.map(|(key, digest)| Idempotency { key, digest }),
            traceparent: row.traceparent,
            ttl: row.ttl_ms.map(duration),
            embedded: row.embedded,
            pooled: row.pooled,
        }),
        status: Status::from_repr(row.status).ok_or_else(|| unknown("status"))?,
        job,
        owner: row.owner.map(LeaseId),
        attempt: row.attempt,
        failures: row.failures,
        target: row.target,
        reply: row.reply.map(|call| StoredReply {
            call,
            lifetime: row.reply_ttl_ms.map(duration),
        }),
        heartbeat_at: time(row.heartbeat_at),
        up_at: time(row.up_at),
        expires_at: time(row.expires_at),
        expired_at: time(row.expired_at),
        down_asked_at: time(row.down_asked_at),
        down_asked_by: row.down_asked_by,
        finished_at: time(row.finished_at),
        leak: Leak {
            is_possible: row.possible_leak,
            listed_at: time(row.leaked_at),
            dismissed_at: time(row.dismissed_at),
        },
        error: fault(row.error_code, row.error_message),
        up_error: fault(row.up_error_code, row.up_error_message),
    })
}

fn fault(code: Option<String>, sealed_message: Option<Vec<u8>>) -> Option<Fault> {
    Some(Fault {
        code: code?.parse().unwrap_or(FailureCode::Unknown),
        sealed_message,
    })
}
