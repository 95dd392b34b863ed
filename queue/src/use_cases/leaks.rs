//! Data that may be left at an endpoint, with what a person needs to find it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use setpiece_core::lifecycle::{self, Event, Status};
use setpiece_core::offload::offload;
use setpiece_core::sdk::cause_id;
use setpiece_core::{InstanceId, Refusal, Result, endpoint, ids, json};
use setpiece_store::{CallError, Selection};
use utoipa::ToSchema;

use super::audit;
use super::filter::{Filter, Neighbours};
use super::session::{Admin, Session};
use super::view::{Instance, Subject, Time};
use crate::command::Wait;

/// An instance whose data may still be at the endpoint.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Leak {
    /// The instance's id.
    #[schema(value_type = uuid::Uuid)]
    pub id: InstanceId,
    /// The same id, which factories often put into their rows.
    pub test_run_id: String,
    /// Its short form, which recipes often put into names.
    pub test_run_short_id: String,
    /// The app's name.
    pub app: String,
    /// The deployment's name.
    pub deployment: String,
    /// Where `up` went.
    pub url: String,
    /// The scenario's name.
    pub scenario: String,
    /// What the instance was for.
    pub subject: Option<Subject>,
    /// How far the instance has come.
    pub status: Status,
    /// True: no token came back, so the rows must be removed by hand. False: the teardown failed,
    /// and can be tried again.
    pub possible_leak: bool,
    /// Its teardown keeps failing, and is still being tried.
    #[serde(default)]
    pub tearing_down: bool,
    /// When the instance was asked for.
    pub requested_at: Time,
    /// Since when it has been listed.
    pub leaked_at: Option<Time>,
    /// The last thing that went wrong.
    pub last_error: Option<CallError>,
    /// An id that it shares with the leaks that failed alike.
    #[serde(default)]
    pub cause: String,
    /// The models that were asked for.
    pub models: Vec<String>,
    /// The values of the recipe's variables, with credentials masked. The instance's calls show each record.
    /// Empty for a read token.
    pub resolved_variables: Value,
}

/// One page of open leaks, newest first.
pub async fn list(session: &Session, filter: &Filter) -> Result<Vec<Leak>> {
    let mut leaks = Vec::new();
    for instance in filter.page(session, Selection::leaks()).await? {
        leaks.push(describe(session, &instance).await?);
    }
    Ok(leaks)
}

/// The pages beside one that `list` has given.
pub async fn neighbours(session: &Session, filter: &Filter, page: &[Leak]) -> Result<Neighbours> {
    let last = page.last().map(|last| last.id);
    filter
        .neighbours(session, Selection::leaks(), page.len(), last)
        .await
}

/// What is needed to find one instance's data.
pub async fn get(session: &Session, id: InstanceId) -> Result<Leak> {
    let instance = session.store().instance(id, session.scope()).await?;
    describe(session, &instance).await
}

/// Closes a leak whose rows are gone.
pub async fn dismiss(admin: &Admin, id: InstanceId) -> Result<Instance> {
    let instance = admin
        .queue()
        .apply_event(id, None, Event::Dismiss, Wait::NO)
        .await?;
    if instance.leak.dismissed_at.is_none() {
        return Err(Refusal::Conflict.because("not_a_leak", format!("instance {id} is not a leak")));
    }
    let view = Instance::summary(admin.store(), &instance).await?;
    let detail = format!("instance {id} of {}", view.scenario);
    audit::record(admin, "leak.dismiss", Some(&view.app), &detail).await;
    Ok(view)
}

async fn describe(session: &Session, instance: &lifecycle::Instance) -> Result<Leak> {
    let store = session.store();
    let view = Instance::summary(store, instance).await?;
    let deployment = store.current_deployment(instance).await?;
    let recipe = store.recipe(instance.origin.recipe_id).await?;
    let values = store.values(instance, &recipe)?;
    let models = recipe.structure.models.keys().cloned().collect();
    let mut redactor = endpoint::redactor(deployment.endpoint.targets());
    let error = view.last_error.clone();
    let masking = offload(recipe.size(), move || {
        let cause = error.map(|error| cause_id(&error.code, &error.message, &values));
        for password in recipe.passwords(&values) {
            redactor.learn_text(&password);
        }
        redactor.learn(recipe.payload(&values).as_bytes());
        let named = json::lenient(&json::text(&recipe.named(&values)));
        (cause, redactor.json(named.unwrap_or_default()))
    });
    let (cause, mut resolved_variables) = masking.await;
    if session.is_read_only() {
        resolved_variables = serde_json::json!({});
    }
    let test_run_id = instance.id.to_string();
    Ok(Leak {
        id: instance.id,
        test_run_short_id: ids::short_id(&test_run_id),
        test_run_id,
        app: view.app,
        deployment: view.deployment,
        url: endpoint::shown(&deployment.endpoint.target(instance.target).url),
        scenario: view.scenario,
        subject: view.subject,
        status: view.status,
        possible_leak: view.possible_leak,
        tearing_down: view.tearing_down,
        requested_at: view.requested_at,
        leaked_at: view.leaked_at,
        last_error: view.last_error,
        cause: cause.unwrap_or_default(),
        models,
        resolved_variables,
    })
}
