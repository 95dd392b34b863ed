//! Data that may be left at an endpoint, with what a person needs to find it.

use axum::Json;
use axum::http::Uri;
use axum::response::Response;
use setpiece_core::InstanceId;
use setpiece_queue::use_cases::instances::Filter;
use setpiece_queue::use_cases::leaks::{self, Leak};
use setpiece_queue::use_cases::view::Instance;

use super::respond;
use crate::access::{AdminToken, AnyToken};
use crate::extract::{Path, Query};
use crate::problem::Result;

/// List possible leaks and failed teardowns, newest first
#[utoipa::path(get, path = "/v1/leaks", tag = "leaks", params(Filter),
    responses((status = 200, description = "One page. A `Link` header points at the next", body = Vec<Leak>)))]
pub async fn list_leaks(
    AnyToken(session): AnyToken,
    uri: Uri,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    let leaks = leaks::list(&session, &filter).await?;
    let next = filter.next_page(leaks.len(), leaks.last().map(|last| last.id));
    Ok(respond::page(&uri, &leaks, next))
}

/// Close a leak whose rows are gone
#[utoipa::path(post, path = "/v1/leaks/{id}/dismiss", tag = "leaks", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The instance", body = Instance)))]
pub async fn dismiss_leak(
    AdminToken(admin): AdminToken,
    Path(id): Path<InstanceId>,
) -> Result<Json<Instance>> {
    Ok(Json(leaks::dismiss(&admin, id).await?))
}
