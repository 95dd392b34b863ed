//! Asking for instances, looking at them, and tearing them down.

use axum::Json;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use setpiece_core::InstanceId;
use setpiece_queue::Goal;
use setpiece_queue::use_cases::calls::{self, Call};
use setpiece_queue::use_cases::instances::{self, Filter, Lifetime, TakenBy};
use setpiece_queue::use_cases::provision::{InstanceRequest, provision};
use setpiece_queue::use_cases::teardown::{self, Teardown};
use setpiece_queue::use_cases::view::Instance;

use super::respond;
use crate::access::AnyToken;
use crate::extract::{Body, Headers, Path, Query, Waiting};
use crate::problem::Result;

/// Ask for an instance
#[utoipa::path(post, path = "/v1/apps/{app}/instances", tag = "instances", request_body = InstanceRequest,
    params(("app" = String, Path), Waiting, ("Idempotency-Key" = Option<String>, Header), ("traceparent" = Option<String>, Header)),
    responses((status = 200, description = "`up` has ended, well or not", body = Instance), (status = 202, description = "Stored, and still under way", body = Instance)))]
pub async fn create_instance(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Query(waiting): Query<Waiting>,
    Headers(headers): Headers,
    Body(asked): Body<InstanceRequest>,
) -> Result<Response> {
    let wait = waiting.until(Goal::UpEnded)?;
    respond::awaited(provision(&session, &app, &asked, headers, wait).await?)
}

/// Get an instance, with its credentials
#[utoipa::path(get, path = "/v1/instances/{id}", tag = "instances", params(("id" = Uuid, Path), Waiting),
    responses((status = 200, description = "The instance, once no `up` or `down` is pending or the wait is over", body = Instance)))]
pub async fn get_instance(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
    Query(waiting): Query<Waiting>,
) -> Result<Response> {
    let instance = instances::get(&session, id, waiting.until(Goal::Settled)?).await?;
    respond::with_credentials(StatusCode::OK, &instance)
}

/// Tear an instance down, or try a failed teardown again
#[utoipa::path(delete, path = "/v1/instances/{id}", tag = "instances", params(("id" = Uuid, Path), Waiting),
    responses((status = 200, description = "The teardown has ended, well or not", body = Instance), (status = 202, description = "Stored, and still under way", body = Instance)))]
pub async fn delete_instance(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
    Query(waiting): Query<Waiting>,
) -> Result<Response> {
    let wait = waiting.until(Goal::Settled)?;
    respond::awaited(teardown::tear_down(&session, id, wait).await?)
}

/// Say that the run which uses an instance is alive
#[utoipa::path(post, path = "/v1/instances/{id}/heartbeat", tag = "instances", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The instance, without credentials", body = Instance)))]
pub async fn heartbeat(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
) -> Result<Json<Instance>> {
    Ok(Json(instances::heartbeat(&session, id).await?))
}

/// Give an instance that is up a new lifetime
#[utoipa::path(put, path = "/v1/instances/{id}/lifetime", tag = "instances", params(("id" = Uuid, Path)), request_body = Lifetime,
    responses((status = 200, description = "The instance, without credentials", body = Instance)))]
pub async fn set_lifetime(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
    Body(lifetime): Body<Lifetime>,
) -> Result<Json<Instance>> {
    Ok(Json(instances::extend(&session, id, lifetime).await?))
}

/// Say which test has taken an instance
#[utoipa::path(put, path = "/v1/instances/{id}/test", tag = "instances", params(("id" = Uuid, Path)), request_body = TakenBy,
    responses((status = 200, description = "The instance, without credentials", body = Instance)))]
pub async fn name_test(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
    Body(taken): Body<TakenBy>,
) -> Result<Json<Instance>> {
    Ok(Json(instances::name_test(&session, id, taken).await?))
}

/// Get one record: its row, over the values that the recipe sent for it
#[utoipa::path(get, path = "/v1/instances/{id}/records/{alias}", tag = "instances", params(("id" = Uuid, Path), ("alias" = String, Path)),
    responses((status = 200, description = "The record's fields", body = Object)))]
pub async fn get_record(
    AnyToken(session): AnyToken,
    Path((id, alias)): Path<(InstanceId, String)>,
) -> Result<Response> {
    let record = instances::record(&session, id, alias).await?;
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(record)).into_response())
}

/// Find instances by the start of their id, or by their short id
#[utoipa::path(get, path = "/v1/instance-ids/{part}", tag = "instances", params(("part" = String, Path)),
    responses((status = 200, description = "The ids that match, newest first", body = Vec<Uuid>)))]
pub async fn find_ids(
    AnyToken(session): AnyToken,
    Path(part): Path<String>,
) -> Result<Json<Vec<InstanceId>>> {
    Ok(Json(instances::ids_like(&session, &part).await?))
}

/// List instances, newest first
#[utoipa::path(get, path = "/v1/instances", tag = "instances", params(Filter),
    responses((status = 200, description = "One page. A `Link` header points at the next", body = Vec<Instance>)))]
pub async fn list_instances(
    AnyToken(session): AnyToken,
    uri: Uri,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    let instances = instances::list(&session, &filter).await?;
    let next = filter.next_page(instances.len(), instances.last().map(|last| last.id));
    Ok(respond::page(&uri, &instances, next))
}

/// Tear down all instances of a subject or of a deployment
#[utoipa::path(post, path = "/v1/apps/{app}/teardowns", tag = "instances", params(("app" = String, Path), Waiting), request_body = Teardown,
    responses((status = 200, description = "The instances, once their teardowns have ended or the wait is over", body = Vec<Instance>)))]
pub async fn tear_down_many(
    AnyToken(session): AnyToken,
    Path(app): Path<String>,
    Query(waiting): Query<Waiting>,
    Body(which): Body<Teardown>,
) -> Result<Json<Vec<Instance>>> {
    let wait = waiting.until(Goal::Settled)?;
    Ok(Json(
        teardown::tear_down_many(&session, &app, which, wait).await?,
    ))
}

/// List an instance's SDK calls
#[utoipa::path(get, path = "/v1/instances/{id}/calls", tag = "instances", params(("id" = Uuid, Path)),
    responses((status = 200, description = "Its `up` and its last calls, up to 200, oldest first", body = Vec<Call>)))]
pub async fn instance_calls(
    AnyToken(session): AnyToken,
    Path(id): Path<InstanceId>,
) -> Result<Json<Vec<Call>>> {
    Ok(Json(calls::of_instance(&session, id).await?))
}
