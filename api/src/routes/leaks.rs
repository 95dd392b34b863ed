//! Data that may be left at an endpoint, with what a person needs to find it.

use axum::Json;
use axum::http::Uri;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_core::lifecycle::{self, Event};
use setpiece_core::queue::Wait;
use setpiece_core::store::calls::CallError;
use setpiece_core::store::instances::Selection;
use setpiece_core::{InstanceId, Refusal, endpoint, json};
use utoipa::ToSchema;

use super::instances::Filter;
use crate::access::{Admin, Session};
use crate::extract::{Path, Query};
use crate::problem::Result;
use crate::view::{Instance, Subject, Time};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Leak {
    #[schema(value_type = Uuid)]
    pub id: InstanceId,
    pub test_run_id: String,
    pub test_run_short_id: String,
    pub app: String,
    pub deployment: String,
    /// Where `up` went.
    pub url: String,
    pub scenario: String,
    pub subject: Option<Subject>,
    pub status: lifecycle::Status,
    /// True: no token came back, so the rows must be removed by hand. False: the teardown failed,
    /// and can be tried again.
    pub possible_leak: bool,
    pub requested_at: Time,
    pub leaked_at: Option<Time>,
    pub last_error: Option<CallError>,
    /// The models that were asked for.
    pub models: Vec<String>,
    /// With credentials masked. The instance's calls show each record.
    pub resolved_variables: Value,
}

pub async fn leak(session: &Session, instance: &lifecycle::Instance) -> Result<Leak> {
    let store = session.store();
    let view = Instance::summary(store, instance).await?;
    let deployment = store.current_deployment(instance).await?;
    let recipe = store.recipe(instance.recipe_id).await?;
    let values = store.values(instance, &recipe)?;
    let mut redactor = endpoint::redactor(deployment.endpoint.targets());
    redactor.learn(recipe.payload(&values).as_bytes());
    let test_run_id = instance.id.to_string();
    Ok(Leak {
        id: instance.id,
        test_run_short_id: setpiece_core::ids::short_id(&test_run_id),
        test_run_id,
        app: view.app,
        deployment: view.deployment,
        url: endpoint::shown(&deployment.endpoint.target(instance.target).url),
        scenario: view.scenario,
        subject: view.subject,
        status: view.status,
        possible_leak: view.possible_leak,
        requested_at: view.requested_at,
        leaked_at: view.leaked_at,
        last_error: view.last_error,
        models: recipe.structure.models.keys().cloned().collect(),
        resolved_variables: redactor
            .json(json::lenient(&json::text(&recipe.named(&values))).unwrap_or_default()),
    })
}

pub async fn leaks(session: &Session, filter: &Filter) -> Result<Vec<Leak>> {
    let mut leaks = Vec::new();
    for instance in filter.page(session, Selection::leaks()).await? {
        leaks.push(leak(session, &instance).await?);
    }
    Ok(leaks)
}

/// List possible leaks and failed teardowns, newest first
#[utoipa::path(get, path = "/v1/leaks", tag = "leaks", params(Filter),
    responses((status = 200, description = "One page. A `Link` header points at the next", body = Vec<Leak>)))]
pub async fn list_leaks(
    session: Session,
    uri: Uri,
    Query(filter): Query<Filter>,
) -> Result<Response> {
    let leaks = leaks(&session, &filter).await?;
    filter.respond(&uri, leaks.last().map(|last| last.id), &leaks)
}

/// Close a leak whose rows are gone
#[utoipa::path(post, path = "/v1/leaks/{id}/dismiss", tag = "leaks", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The instance", body = Instance)))]
pub async fn dismiss_leak(
    Admin(session): Admin,
    Path(id): Path<InstanceId>,
) -> Result<Json<Instance>> {
    let instance = session
        .queue()
        .tell(id, None, Event::Dismiss, Wait::NO)
        .await?;
    if instance.dismissed_at.is_none() {
        return Err(Refusal::Conflict
            .because("not_a_leak", format!("instance {id} is not a leak"))
            .into());
    }
    Instance::summary(session.store(), &instance)
        .await
        .map(Json)
}
